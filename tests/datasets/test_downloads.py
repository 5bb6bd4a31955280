"""ImageCLEF's downloads from 2025 on."""

import pytest

from evaluator.errors import InputError
from submission_kit.datasets.opening import open_dataset
from tests.datasets.downloads import lay_out_as_download, unpack


def plain(folder, kind):
    names = {"train": range(12), "val": range(12, 15), "test": range(15, 26)}
    files = {f"images/{n}.jpg": f"{kind} {n}" for n in range(26)}
    files |= {
        f"{split}.tsv": "".join(f"{n}\t{kind} {n}\n" for n in part) for split, part in names.items()
    }
    return unpack(folder, files | {"concepts.tsv": "".join(f"{n}\tC{n}\n" for n in range(15))})


@pytest.fixture
def download(tmp_path):
    for kind in ("real", "synthetic"):
        source = plain(tmp_path / kind, kind)
        lay_out_as_download(source, tmp_path / "clef", synthetic=kind == "synthetic")
    return tmp_path / "clef"


def pictures(studies):
    return [study.images[0].read_text() for study in studies]


TOML_FILES = [
    "",
    'train = { captions = "dev_caption/captions.csv", concepts = "dev_concept/concepts.csv" }',
    """concepts = "dev_concept/concepts.csv"
    train = { captions = "dev_caption/captions.csv", images = "dev_caption/images/" }
    val = { captions = "dev_caption/captions.csv" }
    test = { images = "./test" }""",
]


@pytest.mark.parametrize("toml", TOML_FILES)
def test_the_download_opens_as_unpacked(download, toml):
    dataset = open_dataset(unpack(download, {"dataset.toml": toml} if toml else {}))
    assert (dataset.name, dataset.edition, dataset.metric) == ("clef", 2026, "rouge-1")
    assert [len(part) for part in (dataset.train, dataset.val, dataset.test)] == [12, 3, 11]
    assert pictures(dataset.studies) == [f"real {n}" for n in range(26)]
    assert (dataset.val[0].caption, dataset.val[0].concepts) == ("real 12", ("C12",))
    assert [study.id.rpartition("_")[2] for study in dataset.test] == [str(n) for n in range(11)]
    assert "numbers" in dataset.test_order
    assert any(path.startswith("test_synth") for path in dataset.ignored)


@pytest.mark.parametrize(
    ("choice", "name", "learned", "tested"),
    [
        ({}, "clef", ["real"], "real"),
        ({"test_on": "synthetic"}, "clef-test-synthetic", ["real"], "synthetic"),
        ({"train_on": "synthetic"}, "clef-train-synthetic", ["synthetic"], "real"),
        ({"train_on": "both"}, "clef-train-both", ["real", "synthetic"], "real"),
    ],
)
def test_real_and_synthetic_sets_are_chosen_by_name(download, choice, name, learned, tested):
    dataset = open_dataset(download, **choice)
    assert dataset.name == name
    assert pictures(dataset.train) == [f"{kind} {n}" for kind in learned for n in range(12)]
    assert pictures(dataset.val) == [study.caption for study in dataset.val]
    assert pictures(dataset.test) == [f"{tested} {n}" for n in range(15, 26)]
    assert len({study.id for study in dataset.studies}) == len(dataset.studies)
    assert f"Training on {' and '.join(learned)} images" in dataset.notes[0]


def test_both_test_sets_need_ids_of_their_own(download):
    with pytest.raises(InputError, match="Choose one with --test-on"):
        open_dataset(download, test_on="both")
    for number, image in enumerate(list((download / "test_synth/images").iterdir())):
        image.rename(image.with_stem(f"drawn{number}"))
    assert len(open_dataset(download, test_on="both").test) == 22
    assert open_dataset(download, test_on="synthetic").edition == 2026


def test_a_missing_image_is_not_taken_from_the_other_kind(download):
    next((download / "test_synth/images").iterdir()).rename(download / "test_synth/images/x.jpg")
    for image in download.glob("dev_*_synth/images/*_train_0.jpg"):
        image.unlink()
    assert not open_dataset(download, train_on="synthetic").train[0].images[0].exists()


@pytest.mark.parametrize("choice", [{"train_on": "synthetic"}, {"test_on": "both"}])
def test_an_absent_set_cannot_be_chosen(choice):
    with pytest.raises(InputError, match="no synthetic set"):
        open_dataset("demo", **choice)


def flat(prefix):
    return {
        "train_captions.csv": f"ID,Caption\n{prefix}_train_0,lung\n",
        "valid_captions.csv": f"ID,Caption\n{prefix}_valid_0,cyst\n",
        f"test/{prefix}_test_0.jpg": "",
    }


@pytest.mark.parametrize(
    ("folder", "prefix", "edition"),
    [
        ("data", "ImageCLEFmedical_Caption_2025", 2025),
        ("download-2022-11", "ImageCLEFmedical_Caption_2027", 2027),
        ("data", "ImageCLEFmedCaption_2022", 2022),
        ("clef2027", "figure", None),
        ("2023", "ROCOv2_2023", None),
        ("data", "ImageCLEFmedical_Caption_2099", None),
    ],
)
def test_the_year_in_the_ids_decides_the_edition(tmp_path, folder, prefix, edition):
    dataset = open_dataset(unpack(tmp_path / folder, flat(prefix)))
    assert (dataset.edition, dataset.needs_edition) == (edition, edition is None)
    assert ("--edition" in "".join(dataset.notes)) == (edition is None)
    told = open_dataset(tmp_path / folder, edition=2026)
    assert (told.edition, told.needs_edition) == (2026, False)


def test_the_layout_of_the_organisers_scripts(tmp_path):
    name = "ImageCLEFmedical_Caption_2026"
    files = {
        "train/captions.csv": f"ID,Caption\n{name}_train_0,lung\n",
        "valid/captions.csv": f"ID,Caption\n{name}_valid_0,cyst\n",
        "valid/concepts_manual.csv": f"ID,CUIs\n{name}_valid_0,C1\n",
        "test/ids.csv": f"ID,Caption\n{name}_test_2,\n{name}_test_1,\n",
    }
    dataset = open_dataset(unpack(tmp_path, files))
    assert dataset.val[0].manual_concepts == ("C1",)
    assert [(s.id[-1], s.caption) for s in dataset.test] == [("2", None), ("1", None)]
    assert (dataset.edition, dataset.test_order) == (2026, "as in test/ids.csv")


def test_one_task_of_the_download_is_enough(download):
    assert len(open_dataset(download / "dev_caption").val) == 3
    (download / "dev_caption/captions.csv").unlink()
    dataset = open_dataset(download)
    assert (dataset.val[0].caption, dataset.val[0].concepts) == (None, ("C12",))
