import os
import posixpath

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evaluator.errors import InputError
from submission_kit.datasets.opening import open_dataset
from tests.datasets.downloads import unpack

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


@pytest.mark.parametrize("edition", LAYOUTS)
def test_downloads_open_as_unpacked(tmp_path, edition):
    year = 2024 if edition == 2024 else None  # These ids have no year.
    dataset = open_dataset(unpack(tmp_path / "data", LAYOUTS[edition]), edition=year)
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
        ({"val.tsv": "b\tx\nc.jpg\ty\n"}, "in both val and test: c.jpg"),
        ({"train.tsv": "a\tx\na.jpg\ty\n"}, "train has 1 repeated id"),
        ({"test.tsv": "Our test images\nc\n"}, "'Our test images' has no image and looks like"),
        ({"images/a.png": "other"}, "different images have the id a"),
        ({"dataset.toml": "editon = 2021"}, "unknown field `editon`"),
        ({"dataset.toml": "edition = 1999"}, "edition 1999 is unknown"),
    ],
)
def test_mistakes_are_named(tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        open_dataset(unpack(tmp_path, LAYOUTS[None] | change))


PLAIN = LAYOUTS[None]


def ids_of(studies):
    return [study.id for study in studies]


def without(files, *names):
    return {name: content for name, content in files.items() if name not in names}


def test_the_files_that_were_read_and_left_are_listed(tmp_path):
    extra = {"val_labels.csv": "x,y\n", "more.xlsx": "", "old/z.jpg": "", "~$train.csv": "\x05me"}
    dataset = open_dataset(unpack(tmp_path, PLAIN | extra | {"out/x/result.json": ""}))
    assert dataset.files == {
        "train captions": "train.tsv",
        "val captions": "val.tsv",
        "test ids": "test.tsv",
        "concepts": "concepts.tsv",
        **{f"{split} images": "images" for split in ("train", "val", "test")},
    }
    assert set(dataset.ignored) == {"val_labels.csv", "more.xlsx", "old", "out/x"}
    assert "Order of test ids: as in test.tsv" in dataset.describe_files()


def test_dev_beside_a_training_set_is_the_validation_set(tmp_path):
    dataset = open_dataset(unpack(tmp_path, without(PLAIN, "val.tsv") | {"dev.tsv": "b\tcyst\n"}))
    assert ids_of(dataset.val) == ["b"]
    assert "dev.tsv" in open_dataset(unpack(tmp_path, PLAIN)).ignored


def test_linked_folders_are_read_once(tmp_path):
    away = unpack(tmp_path / "away", {"valid.tsv": "b\tcyst\n", "b.jpg": ""})
    root = unpack(tmp_path / "data", {"train.tsv": "a\tlung\n", "a.jpg": "", "test/c.jpg": ""})
    for name, target in {"valid": away, "latest": "test", "test/test_up": root}.items():
        (root / name).symlink_to(target)
    dataset = open_dataset(root)
    assert (ids_of(dataset.val), ids_of(dataset.test)) == (["b"], ["c"])
    assert dataset.ignored["latest"] == "another name for test"


def test_a_link_can_name_a_set(tmp_path):
    unpack(tmp_path, {"train.tsv": "a\tlung\n", "a.jpg": "", "batch7/c.jpg": ""})
    (tmp_path / "test").symlink_to("batch7")
    assert ids_of(open_dataset(tmp_path).test) == ["c"]
    (tmp_path / "valid").symlink_to("gone")
    with pytest.raises(InputError, match="valid cannot be read"):
        open_dataset(tmp_path)


@pytest.mark.parametrize("locked", ["test/more", "notes"])
def test_an_unreadable_folder_is_never_passed_over(tmp_path, monkeypatch, locked):
    unpack(tmp_path, {"train.tsv": "a\tlung\n", "test/c.jpg": "", f"{locked}/d.jpg": ""})
    scandir = os.scandir

    def guarded(path):  # Permissions would not stop root.
        if path == tmp_path / locked:
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", guarded)
    if locked == "notes":
        assert open_dataset(tmp_path).ignored == {"notes": "cannot be read (Permission denied)"}
    else:
        with pytest.raises(InputError, match="test/more cannot be read"):
            open_dataset(tmp_path)


def test_two_test_folders_are_not_merged(tmp_path):
    unpack(tmp_path, {"train.tsv": "a\tlung\n", "test/c.jpg": "", "test_old/d.jpg": ""})
    with pytest.raises(InputError, match="could be the test set: test, test_old"):
        open_dataset(tmp_path)


def test_test_images_that_the_list_lacks_are_counted(tmp_path):
    files = {"train.tsv": "a\tlung\n", "test.tsv": "c\n", "test/c.jpg": "", "test/d.jpg": ""}
    assert "1 unlisted id ('d')" in open_dataset(unpack(tmp_path, files)).notes[0]


def test_ids_may_restart_in_each_set(tmp_path):
    files = {}
    for split in ("train", "val", "test"):
        files |= {f"{split}.tsv": f"0\t{split} caption\n", f"{split}/0.png": split}
        files[f"{split}_concepts.tsv"] = f"0\t{split}\n"
    dataset = open_dataset(unpack(tmp_path, files))
    assert ids_of(dataset.studies) == ["train/0", "val/0", "0"]
    for split, study in zip(("train", "val", "test"), dataset.studies, strict=True):
        found = study.images[0].read_text(), study.caption, study.concepts
        assert found == (split, f"{split} caption", (split.upper(),))
    with pytest.raises(InputError, match="in both train and val: 0"):
        open_dataset(unpack(tmp_path, {"val/0.png": "train"}))


@pytest.mark.parametrize("form", ["{}/scan", "{}/scan.png", "images/{}/scan.png", ".\\{}\\scan"])
def test_ids_may_be_paths(tmp_path, form):
    patients = ("p1", "p11")
    files = {f"images/{patient}/scan.png": patient for patient in patients}
    files["train.tsv"] = "".join(f"{form.format(patient)}\tlung\n" for patient in patients)
    dataset = open_dataset(unpack(tmp_path, files))
    assert tuple(study.images[0].read_text() for study in dataset.train) == patients


@pytest.mark.parametrize(
    "content",
    ["{", '{"images": []}', '{"train": [{"id": "x", "report": "y", "image_path": ["x.png"]}]}'],
)
def test_a_stray_annotation_file_is_left(tmp_path, content):
    dataset = open_dataset(unpack(tmp_path, PLAIN | {"annotation.json": content}))
    assert ids_of(dataset.train) == ["a"]
    assert list(dataset.ignored) == ["annotation.json"]


def test_two_data_sets_in_one_folder_are_refused(tmp_path):
    reports = '{"train": [{"id": "x", "report": "y", "image_path": ["a.jpg"]}]}'
    with pytest.raises(InputError, match=r"both annotation\.json and train\.tsv"):
        open_dataset(unpack(tmp_path, PLAIN | {"annotation.json": reports}))
    assert ids_of(open_dataset(tmp_path / "annotation.json").train) == ["x"]


def test_no_concepts_differ_from_no_row(tmp_path):
    dataset = open_dataset(unpack(tmp_path, PLAIN | {"concepts.tsv": "a\tC1\nb\t\nz\tC2\n"}))
    assert [study.concepts for study in dataset.studies] == [("C1",), (), None]
    assert dataset.notes == ("concepts.tsv has 1 unknown id ('z'), left out.",)


def test_manual_concepts_and_names(tmp_path):
    names = {"cui_mapping.csv": 'CUI,Canonical name\nC1,"Tomography, X-Ray"\nC2,Lung\n'}
    dataset = open_dataset(unpack(tmp_path, LAYOUTS[2024] | names))
    assert [study.manual_concepts for study in dataset.studies] == [("C1",), None, None]
    assert dataset.concept_names == {"C1": "Tomography, X-Ray", "C2": "Lung"}


def test_a_row_without_an_image_is_named(tmp_path):
    dataset = open_dataset(unpack(tmp_path, PLAIN | {"test.tsv": "c\nTotal\n"}))
    assert dataset.notes == ("No image was found for 1 test id ('Total').",)


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(
    folders=st.sets(st.sampled_from(["", "train", "dev", "valid", "test", "test_synth", "x/test"])),
    tables=st.sets(st.sampled_from(["captions.csv", "concepts.csv", "ids.txt", "notes.txt"])),
)
def test_every_file_is_read_or_named_or_the_folder_is_refused(tmp_path_factory, folders, tables):
    files = {"train.tsv": "a\tlung\n", "a.jpg": "a"}
    for number, folder in enumerate(sorted(folders)):
        files[posixpath.join(folder, f"i{number}.jpg")] = folder
        files |= {posixpath.join(folder, table): f"i{number},C1\n" for table in tables}
    try:
        dataset = open_dataset(unpack(tmp_path_factory.mktemp("data"), files))
    except InputError:
        assert folders
        return
    ignored = tuple(f"{path}/" for path in dataset.ignored)
    used = {study.images[0].parent for study in dataset.studies}
    for path in files:
        is_read = path in dataset.files.values() or (
            path.endswith(".jpg") and (dataset.root / path).parent in used
        )
        assert is_read or f"{path}/".startswith(ignored)
