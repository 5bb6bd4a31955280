"""Files that could be read in two ways give the clean file's result, or name the option."""

import csv
import io
import zipfile

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evaluator import InputError, score
from evaluator.formats.annotation import read_annotation
from evaluator.formats.caption_files import as_captions, read_candidates, read_captions, read_ids
from evaluator.formats.concept_lists import split_concepts
from evaluator.formats.ids import in_order
from evaluator.text.conventions import apply_convention

CLEAN = {"a1": "left cyst", "b2": "lung mass", "k3": "thin tube"}
ROWS = "a1,left cyst\nb2,lung mass\nk3,thin tube\n"
WIDE = "a1,left cyst,a small cyst\nb2,lung mass,a large mass\nk3,thin tube,a long tube\n"
SCORED = "a1\tleft cyst\t0.9\nb2\tlung mass\t0.7\nk3\tthin tube\t0.5\n"
quick = settings(max_examples=100, derandomize=True, deadline=None, database=None)


def predictions(source, **options):
    return as_captions(source, "predictions", **options)[0]


@pytest.mark.parametrize(
    "content",
    [
        "a1,left cyst\nb2,lung mass\nid,caption\nk3,thin tube\n",
        "id,caption\na1,left cyst\nid,caption\nb2,lung mass\nk3,thin tube\n",
        "Results of March, final\nTable 1,\nid,caption\n" + ROWS,
        "images_id,generated_reports\n" + ROWS,
        "Bild,Caption\n" + ROWS,
        "studyID,blip2\n" + ROWS,
        "id,what our model wrote for it\n" + ROWS,
        ",0\n" + ROWS,
        "0,1\n" + ROWS,
        "id,caption,notes\n" + WIDE,
        "id,prediction,teacher\n" + WIDE,
        "id\tcaption\tscore\n" + SCORED,
    ],
)
def test_headers_are_told_from_data(write, content):
    assert predictions(write("a.csv", content)) == CLEAN


@pytest.mark.parametrize(
    ("content", "message", "options"),
    [
        ("id,output,report\n" + WIDE, "'output' and 'report' .* --column", {"column": "Output"}),
        ("id,blip2,report\n" + WIDE, "'blip2' and 'report' .* --column", {"column": "blip2"}),
        ("id,ours,theirs\n" + WIDE, "'ours' and 'theirs' .* --column", {"column": 2}),
        (SCORED, "further columns and no header, so '0.9' .* --column", {"column": "2"}),
        (SCORED.replace("\t", ","), "further columns", {"column": 2}),
        (SCORED.replace("\t", ", "), "further columns", {"column": 2}),
        ("a1\tleft cyst\t\nb2\tlung mass\tCT\nk3\tthin tube\t\n", "further columns", {"column": 2}),
        (
            "Bild,Befund\n" + ROWS,
            "'Bild' could be a heading .* --id-column and --column",
            {"id_column": "bild", "column": "befund"},
        ),
    ],
)
def test_an_option_decides_what_is_ambiguous(write, content, message, options):
    path = write("a.csv", content)
    with pytest.raises(InputError, match=message):
        predictions(path)
    assert predictions(path, **options) == CLEAN


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("first,left cyst\nid,caption\n" + ROWS, {}, "'first' stands above the header"),
        ("CT scan 1,left cyst\nid,caption\n" + ROWS, {}, "stands above the header"),
        ("3f9a,\nid,caption\n" + ROWS, {}, "stands above the header"),
        (ROWS * 2 + 'z1,"cyst, left", CT\n', {}, "line 7: there are further columns"),
        ("Our results,\n" + ROWS, {}, "looks like a title"),
        ("id\tcaption\n" + SCORED, {}, "the header does not name"),
        ("id,caption\n" + ROWS, {"column": "report"}, "no column 'report', only 'id', 'caption'"),
        (ROWS, {"column": "report"}, "no header names a column 'report'"),
        (ROWS, {"column": 3}, "no column 3"),
        ("id,caption,split\na1,x,test\nb2,y,\n", {"split": "test"}, "no split for some rows"),
    ],
)
def test_refusals_name_their_cause(write, content, options, message):
    with pytest.raises(InputError, match=message):
        predictions(write("a.csv", content), **options)


def test_messages_name_the_options_of_the_side_that_they_are_about(write):
    path = write("a.csv", "id,output,report\n" + WIDE)
    with pytest.raises(InputError, match="--reference-column"):
        as_captions(path, "references")
    with pytest.raises(InputError, match="Head the columns"):
        read_captions(path)
    assert read_ids(path) == read_ids(write("b.tsv", SCORED)) == list(CLEAN)


@quick
@given(st.integers(1, 40), st.integers(0, 40), st.sampled_from("\t|,;"), st.booleans())
def test_no_row_is_lost_wherever_the_header_stands(tmp_path_factory, count, at, separator, swap):
    captions = {f"img_{number}": f"cyst, {number} cm" for number in range(count)}
    rows = list(captions.items())
    rows.insert(at, ("ID", "Caption"))
    content = io.StringIO()
    csv.writer(content, delimiter=separator).writerows(row[:: -1 if swap else 1] for row in rows)
    path = tmp_path_factory.getbasetemp() / "sorted.csv"
    path.write_text(content.getvalue(), newline="")
    assert read_captions(path) == captions


@quick
@given(
    st.lists(st.lists(st.sampled_from(["id", "caption", "a1", "", "0", '"', "a b c d", "split"]))),
    st.sampled_from("\t,"),
    st.sampled_from([None, 1, 2, "caption"]),
    st.sampled_from([None, 1, 2, "id"]),
    st.booleans(),
)
def test_any_table_and_options_give_captions_or_a_message(
    tmp_path_factory, rows, separator, column, id_column, by_position
):
    path = tmp_path_factory.getbasetemp() / "any.txt"
    path.write_text("\n".join(map(separator.join, rows)))
    try:
        read = predictions(path, column=column, id_column=id_column, by_position=by_position)
        assert all(image and isinstance(text, str) for image, text in read.items())
    except InputError as error:
        assert path.name in str(error)


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("a.txt", "the lung is clear, as before\nthe heart is small, and round\n", {}),
        ("a.csv", '"the lung is clear, as before"\n"the heart is small, and round"\n\n', {}),
        ("a.csv", 'report\n"the lung is clear, as before"\n"the heart is small, and round"\n', {}),
        ("a.json", ["the lung is clear, as before", "the heart is small, and round"], {}),
        (
            "a.csv",
            'pred,gt\n"the lung is clear, as before",x\n"the heart is small, and round",x\n',
            {"column": "pred"},
        ),
    ],
)
def test_texts_without_ids_are_paired_only_when_asked(write, name, content, options):
    path = write(name, content)
    with pytest.raises(InputError, match="--by-position"):
        predictions(path, **options)
    read = predictions(path, by_position=True, **options)
    assert read == {"1": "the lung is clear, as before", "2": "the heart is small, and round"}
    assert in_order(read, ["x", "y"], "", "", by_position=True) == list(read.values())
    with pytest.raises(InputError, match="equal counts"):
        in_order(read, ["x"], "", "", by_position=True)


def test_by_position_keeps_blank_lines_and_real_ids(write):
    assert list(predictions(write("a", "x y\n\nz\n"), by_position=True).values()) == [
        "x y",
        "",
        "z",
    ]
    assert predictions(write("a", ROWS), by_position=True) == CLEAN


@pytest.mark.parametrize(
    "content",
    [
        {image: {"image_path": ["x.jpg"], "model_prediction": t} for image, t in CLEAN.items()},
        {image: [{"caption": text}] for image, text in CLEAN.items()},
        {str(n): {"id": image, "text": text} for n, (image, text) in enumerate(CLEAN.items())},
        {"results": [{"id": image, "text": text} for image, text in CLEAN.items()], "seed": "1"},
        {"id": list(CLEAN), "caption": list(CLEAN.values())},
        {"id": dict(enumerate(CLEAN)), "caption": dict(enumerate(CLEAN.values()))},
        "".join(f'{{"id": "{image}", "caption": "{text}"}}\n' for image, text in CLEAN.items()),
    ],
)
@pytest.mark.parametrize("name", ["a.json", "a.txt"])
def test_json_records_in_any_arrangement(write, name, content):
    assert predictions(write(name, content), split="test") == CLEAN


def test_an_entrys_own_split_counts_under_an_unknown_key(write):
    entry = {"id": "a", "report": "Clear."}
    content = {"Validation": [entry], "held_out": [entry | {"split": "test"}], "extra": [entry]}
    path = write("annotation.json", content)
    assert list(read_annotation(path)) == ["val", "test", "extra"]
    assert read_captions(path, "test") == {"a": "Clear."}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tsv", "a\tcyst\nb\tmass\na\tleft cyst\n"),
        ("a.json", {"a": ["cyst", "left cyst"], "b": "mass"}),
        ("a.json", [{"id": "a", "captions": ["cyst", "left cyst"]}, {"id": "b", "text": "mass"}]),
    ],
)
def test_several_candidates_for_an_id(write, name, content):
    assert read_candidates(write(name, content)) == {"a": ["cyst", "left cyst"], "b": ["mass"]}


def test_pandas_objects():
    frame = pd.DataFrame({"image_id": list(CLEAN), "caption": list(CLEAN.values())})
    indexed = frame.set_index("image_id")
    for table in (frame, indexed, indexed["caption"], indexed.rename_axis(None), frame[::-1]):
        assert predictions(table) == CLEAN
    assert predictions(pd.Series(["x"], index=[7])) == {"7": "x"}
    assert predictions(frame.assign(report="y"), column="caption") == CLEAN
    for bad, message in (
        (frame.assign(report="y"), "could each be the text"),
        (pd.Series(["x", None], index=["a", "b"]), "expected one caption for 'b'"),
        (pd.Series(["x", "y"], index=["a", "a"]), "1 repeated id"),
        (["x"], "not list"),
    ):
        with pytest.raises(InputError, match=message):
            predictions(bad)


def test_a_zip_made_by_finder(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name in ("run/", "run/a.csv", "run/.DS_Store", "__MACOSX/run/._a.csv"):
            archive.writestr(name, ROWS if name == "run/a.csv" else "")
    assert read_captions(tmp_path / "a.zip") == CLEAN


@pytest.mark.parametrize("text", ["C1;C2", "c1,C2", "\tC1\tC2", "C1 C2", "['C1', 'C2']"])
@pytest.mark.parametrize("edition", [None, 2017, 2025])
def test_concepts_are_parted_however_they_are_listed(write, text, edition):
    assert split_concepts(text) == ("C1", "C2")
    references = write("references.txt", f"p1\t{text}\np2\t{text}\n")
    scores = score({"p1": "C1;C2", "p2": "C1;C2"}, references, "concepts", edition=edition)
    assert scores.values["f1"] == 1


def test_a_line_break_in_a_report_is_a_space():
    reports = ["Lungs are clear.\r\nHeart is\nsmall."]
    cleaned = ["lungs are clear . heart is small ."]
    assert apply_convention("r2gen", reports, reports) == (cleaned, cleaned)
    assert apply_convention("r2gen-paper", reports, reports, reports * 3) == (cleaned, cleaned)


def test_a_concept_may_have_several_words():
    assert split_concepts("pleural effusion; lung") == ("PLEURAL EFFUSION", "LUNG")
    assert split_concepts(" ") == split_concepts("[]") == ()
