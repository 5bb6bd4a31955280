import zipfile

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from evaluator import EDITIONS, InputError, read_captions, validate
from submission_kit.cli.package import package as package_command
from submission_kit.packager import package

CAPTION_YEARS = [year for year, edition in EDITIONS.items() if "captions" in edition.tasks]
AWKWARD = 'ab "\t|,;\n\r\x0b\x1c\x85\u2028\ufeffé'


@pytest.mark.parametrize(
    ("year", "expected"),
    [
        (None, 'b\trib\na\tleft|"upper", lung  x\n'),
        (2022, 'b|rib\na|left "upper", lung  x\n'),
        (2026, 'ID,Caption\nb,"rib"\na,"left|""upper"", lung  x"\n'),
    ],
)
def test_the_exact_file(tmp_path, year, expected):
    predictions = {"a.jpg": 'left|"upper", lung\t\r\nx', "b.jpg": "rib"}
    path = package(predictions, ["b", "a"], tmp_path / "submission", year).path
    written = zipfile.Path(path, "submission.csv") if year == 2026 else path
    assert written.read_bytes() == expected.encode()


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.text(AWKWARD, max_size=10) | st.text(max_size=20), min_size=1, max_size=4),
    st.sampled_from(CAPTION_YEARS),
)
def test_any_captions_are_accepted_and_read_uncut(tmp_path_factory, texts, year):
    captions = {f"image{number}": text for number, text in enumerate(texts)}
    edition = EDITIONS[year]
    path = tmp_path_factory.getbasetemp() / edition.file_name
    package(captions, list(captions), path, year, force=True)
    verdict = validate(path, list(captions), year)
    assert verdict.problems == []
    for image, text in captions.items():
        spaced = text if edition.is_csv else text.replace(edition.separator, " ")
        assert verdict.read[image].split() == (spaced.replace("\0", " ").split() or ["."])


@pytest.mark.parametrize("year", EDITIONS)
def test_concepts_are_tidied_for_every_edition(tmp_path, year):
    path = tmp_path / EDITIONS[year].file_name
    package({"a": "c1; C2;C1;", "b": ""}, ["a", "b"], path, year, "concepts")
    assert read_captions(path) == {"a": "C1,C2" if year == 2017 else "C1;C2", "b": ""}


def test_notes_say_who_takes_the_file_and_what_is_inferred(tmp_path):
    assert "2017 (inferred), 2018" in package({"a": "x"}, ["a"], tmp_path / "a.tsv").notes[0]
    assert "inferred" in package({"a": "x"}, ["a"], tmp_path / "a.txt", 2021).notes[1]


@pytest.mark.parametrize(
    ("predictions", "name", "options", "message"),
    [
        ({"b": "x"}, "a.tsv", (), "1 missing id"),
        ({"a": "x"}, "a.csv", (2025,), "Call it submission.zip"),
        ({"a": "x"}, "a.tsv", (2020,), "no caption task"),
        ({"a": "x"}, "a.tsv", (2016,), "no edition 2016"),
        ({"a": "lung"}, "a.zip", (2026, "concepts"), "is no concept"),
        ({"a": ";".join(f"C{n}" for n in range(101))}, "a", (2022, "concepts"), "limit is 100"),
    ],
)
def test_a_refusal_writes_nothing(tmp_path, predictions, name, options, message):
    with pytest.raises(InputError, match=message):
        package(predictions, ["a"], tmp_path / name, *options)
    assert list(tmp_path.iterdir()) == []


def test_an_input_is_never_overwritten(tmp_path):
    path = tmp_path / "test.tsv"
    path.write_text("a\tx\n")
    for predictions, ids in ((path, ["a"]), ({"a": "y"}, str(path))):
        with pytest.raises(InputError, match="one of the inputs"):
            package(predictions, ids, path)


def test_the_command_writes_the_same_bytes_each_time(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "test.tsv").write_text("a\tx\n")
    for name in ("one.zip", "two.zip"):
        arguments = f"test.tsv --ids test.tsv --edition 2025 -o {name}"
        assert "Wrote and validated" in CliRunner().invoke(package_command, arguments).stdout
    assert (tmp_path / "one.zip").read_bytes() == (tmp_path / "two.zip").read_bytes()


@pytest.mark.parametrize(
    ("name", "content"),
    [("train.tsv", "b\tcyst\n"), ("test.tsv", "a\tthe reference\n"), ("submission.tsv", "b\tx\n")],
)
def test_a_foreign_file_is_replaced_only_by_force(tmp_path, name, content):
    path = tmp_path / name
    path.write_text(content)
    with pytest.raises(InputError, match="--force"):
        package({"a": "x"}, ["a"], path)
    assert [file.read_text() for file in tmp_path.iterdir()] == [content]
    assert package({"a": "x"}, ["a"], path, force=True).path.read_text() == "a\tx\n"


@pytest.mark.parametrize(("name", "year"), [("submission.tsv", None), ("run3.zip", 2026)])
def test_an_earlier_submission_is_replaced(tmp_path, name, year):
    for text in ("old", "new"):
        package({"a": text}, ["a"], tmp_path / name, year)
    assert read_captions(tmp_path / name) == {"a": "new"}


def test_a_blank_caption_becomes_a_full_stop_and_is_named(tmp_path):
    packaged = package({"a": " ", "b": "x"}, ["a", "b"], tmp_path / "a.zip", 2026)
    assert read_captions(packaged.path) == {"a": ".", "b": "x"}
    assert "no captions: a." in packaged.notes[-1]


def test_a_folder_gives_the_year_and_numeric_order(tmp_path):
    ids = [f"ImageCLEFmedical_Caption_2027_test_{number}" for number in (1, 2, 10)]
    for image in ids:
        (tmp_path / f"{image}.jpg").touch()
    packaged = package(dict.fromkeys(sorted(ids), "x"), tmp_path, tmp_path / "submission.zip")
    assert list(read_captions(packaged.path)) == ids
    notes = " ".join(packaged.notes)
    assert all(words in notes for words in ("ImageCLEF 2027", "provisional", "numeric order"))


def test_further_columns_never_reach_the_upload(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "p.tsv").write_text("a,1\tcyst\tpatient-1\nb\tmass\tpatient-2\n")
    with pytest.raises(InputError, match="further columns"):
        package("p.tsv", "p.tsv", "s.csv", 2024)
    CliRunner().invoke(package_command, "p.tsv --ids p.tsv --edition 2024 --column 2 -o s.csv")
    assert (tmp_path / "s.csv").read_text() == 'ID,Caption\n"a,1","cyst"\nb,"mass"\n'
