import io
import json
import tarfile

import pytest

from evaluator.errors import InputError
from submission_kit.datasets.coco import export_coco
from submission_kit.datasets.opening import open_dataset

YEAR_2023 = "ImageCLEFmedical_Caption_2023"
LAYOUTS = {
    None: {
        "train.tsv": "a\tleft lung\n",
        "val.tsv": "b\tcyst\n",
        "test.tsv": "c\n",
        "concepts.tsv": "a\tC1;C2\n",
        **dict.fromkeys(["images/a.jpg", "images/b.PNG", "images/c.jpeg", "images/._a.jpg"], ""),
    },
    2018: {
        "CaptionPredictionTraining2018-Captions.csv": "a\tleft lung\n",
        "CaptionPredictionTraining2018-List.txt": "a\n",
        "ConceptDetectionTraining2018-Concepts.csv": "a\tC1;C2\n",
        "CaptionPredictionTesting2018-List.txt": "c\n",
        **dict.fromkeys(["CaptionTraining2018/a.jpg", "CaptionTesting2018/c.jpg"], ""),
    },
    2021: {
        "Training/Training_Set_Caption.csv": "a\tleft lung\n",
        "Training/Training_Set_Concepts.csv": "a\tC1;C2\n",
        "Validation/Validation_Set_Caption.csv": "b\tcyst\n",
        "Training/Training-Images/a.jpg": "",
        "Validation/Validation-Images/b.jpg": "",
        "ImageCLEF2021_CaptionConceptsTasks_TestSet_444_Images/c.jpg": "",
        "__MACOSX/Training/._Training_Set_Caption.csv": "",
    },
    2023: {
        f"{YEAR_2023}_caption_prediction_train_labels.csv": "ID\tcaption\r\na\tleft lung\r\n",
        f"{YEAR_2023}_caption_prediction_valid_labels.csv": "ID\tcaption\r\nb\tcyst\r\n",
        f"{YEAR_2023}_concept_detection_train_labels.csv": "ID\tcuis\r\na\tC1;C2\r\n",
        **dict.fromkeys(["train/a.jpg", "valid/b.jpg", "test/c.jpg", "test/Thumbs.db"], ""),
    },
    2024: {
        "train_captions.csv": 'ID,Caption\na,"left lung"\n',
        "valid_captions.csv": "ID,Caption\nb,cyst\n",
        "train_concepts.csv": "ID,CUIs\na,C1;C2\n",
        "train_concepts_manual.csv": "ID,CUIs\na,C1\n",
        **dict.fromkeys(["train_images/train/a.jpg", "valid/b.jpg", "test_images/test/c.jpg"], ""),
    },
}


def unpack(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode())
    return folder


@pytest.mark.parametrize("edition", LAYOUTS)
def test_downloads_open_as_unpacked(tmp_path, edition):
    dataset = open_dataset(unpack(tmp_path / "data", LAYOUTS[edition]))
    (train,), (test,) = dataset.train, dataset.test
    assert (train.id, train.caption, train.concepts) == ("a", "left lung", ("C1", "C2"))
    assert (test.id, test.caption) == ("c", None)
    assert [study.caption for study in dataset.val] == ([] if edition == 2018 else ["cyst"])
    assert all(study.images[0].exists() for study in dataset.studies)
    assert (dataset.edition, dataset.published_as) == (edition, None)


def test_an_ambiguous_folder_is_settled_by_dataset_toml(tmp_path):
    unpack(tmp_path, LAYOUTS[None] | {"train_captions.csv": "a\tright lung\n"})
    with pytest.raises(InputError, match=r"(?s)train\.tsv, train_captions\.csv.*dataset\.toml"):
        open_dataset(tmp_path)
    unpack(tmp_path, {"dataset.toml": 'edition = 2026\n[train]\ncaptions = "train_captions.csv"'})
    dataset = open_dataset(tmp_path)
    assert (dataset.train[0].caption, dataset.edition) == ("right lung", 2026)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"test.tsv": "a\nc\n"}, "in both train and test: a"),
        ({"images/a.png": "other"}, "different images have the id a"),
        ({"dataset.toml": "editon = 2021"}, "unknown field `editon`"),
        ({"dataset.toml": "edition = 1999"}, "edition 1999 is unknown"),
    ],
)
def test_mistakes_are_named(tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        open_dataset(unpack(tmp_path, LAYOUTS[None] | change))


REPORTS = [(number, f"Finding {number}.", 2) for number in range(1, 9)]
REPORTS += [(9, "One view.", 1), (10, "Three views.", 3), (11, "", 2), (12, "No image.", 0)]


def kaggle(folder):
    reports = "".join(f"{uid},{text}\n" for uid, text, _ in REPORTS)
    views = "".join(
        f"{uid},{uid}_{view}.dcm.png,{'Frontal' if view == count - 1 else 'Lateral'}\n"
        for uid, _, count in REPORTS
        for view in range(count)
    )
    files = {
        "indiana_reports.csv": f"uid,findings\n{reports}",
        "indiana_projections.csv": f"uid,filename,projection\n{views}",
    }
    return unpack(folder, files)


def open_i(folder):
    with tarfile.open(folder / "NLMCXR_reports.tgz", "w:gz") as archive:
        for uid, text, count in REPORTS:
            views = "".join(f'<parentImage id="CXR{uid}_{view}"/>' for view in range(count))
            findings = f'<Abstract><AbstractText Label="FINDINGS">{text}</AbstractText></Abstract>'
            content = f'<eCitation><uId id="CXR{uid}"/>{findings}{views}</eCitation>'.encode()
            member = tarfile.TarInfo(f"ecgen-radiology/{uid}.xml")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return folder


@pytest.mark.parametrize("form", [kaggle, open_i])
def test_iu_xray_studies_are_used_or_counted(tmp_path, form):
    dataset = open_dataset(form(tmp_path))
    assert [len(part) for part in (dataset.train, dataset.val, dataset.test)] == [7, 1, 2]
    found = {study.id: (study.caption, len(study.images)) for study in dataset.studies}
    assert found == {f"CXR{uid}": (text, count) for uid, text, count in REPORTS[:10]}
    assert "not comparable" in dataset.notes[0]
    assert [note.rpartition(": ")[2] for note in dataset.notes[1:]] == ["no findings.", "no image."]


def test_kaggle_puts_the_frontal_view_first(tmp_path):
    studies = {study.id: study for study in open_dataset(kaggle(tmp_path)).studies}
    assert [image.name for image in studies["CXR1"].images] == ["1_1.dcm.png", "1_0.dcm.png"]


def test_coco_export(tmp_path):
    dataset = open_dataset("demo-two-view")
    train, _, _ = export_coco(dataset, tmp_path)
    content = json.loads(train.read_text())
    assert [row["caption"] for row in content["annotations"]] == [s.caption for s in dataset.train]
    assert content["images"][0]["views"] == ["images/demo000/0.jpg", "images/demo000/1.jpg"]
    with pytest.raises(InputError, match="exists already"):
        export_coco(dataset, tmp_path)
