import csv
import io
import zipfile

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from evaluator import InputError, files
from evaluator.formats.annotation import Report, read_annotation
from evaluator.formats.caption_files import (
    LONGEST_CAPTION,
    one_line,
    read_captions,
    read_captions_or_ids,
    read_ids,
    write_captions,
)
from evaluator.formats.ids import bare_id

CLEAN = {"007": "Left cyst, 3 cm", "7": "NA", "c": ""}
ANNOTATION = {
    "train": [{"id": "a", "report": "Clear.", "image_path": ["a/0.png"], "split": "train"}],
    "val": [{"id": "b", "report": "Effusion.", "image_path": ["b/0.png"], "split": "val"}],
}
quick = settings(max_examples=150, derandomize=True, deadline=None, database=None)
awkward_text = st.text('ab "\t|,;\n\r\u2028\0é', max_size=8) | st.text(max_size=20)


@pytest.mark.parametrize(
    "content",
    [
        "007\tLeft cyst, 3 cm\n7\tNA\nc\t",
        "\ufeff007\tLeft cyst, 3 cm\r\n\r\n7\tNA\r\n\t\r\nc\t\r\n\r\n",
        "007|Left cyst, 3 cm\r7|NA\rc|\r",
        "007;Left cyst, 3 cm;;\n7;NA;;\nc;;;\n;;;\n",
        "007, Left cyst, 3 cm\n7, NA\nc,\n",
        '"007","Left cyst, 3 cm"\n"7","NA"\n"c",""\n',
        '007, "Left cyst, 3 cm" \n7, NA\nc,\n',
        'ID\tCaption\n007\t"Left cyst, 3 cm"\n7\tNA\nc\t\n',
        "report,dicom_id\nLeft cyst, 3 cm,007\nNA,7\n,c\n",
        ',Image ID,CAPTION,score\n0,007,"Left cyst, 3 cm",1\n1,7,NA,1\n2,c,,1\n',
        'id,caption,\n007,"Left cyst, 3 cm",checked\n7,NA,\nc,,\n',
        "Images\nMarch, 2021\n\nid;caption\n007;Left cyst, 3 cm\n7;NA\nc;\n",
        "image\tour model\n007\tLeft cyst, 3 cm\n7\tNA\nc\t\n",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_ordinary_variations_read_like_the_clean_file(write, content, encoding):
    content = content.removeprefix("\ufeff") if encoding == "utf-16" else content
    assert list(read_captions(write("a.csv", content, encoding)).items()) == list(CLEAN.items())


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        {image: [caption] for image, caption in CLEAN.items()},
        [{"image_id": image, "caption": caption} for image, caption in CLEAN.items()],
        {
            "images": [],
            "annotations": [
                {"id": number, "image_id": image, "caption": caption}
                for number, (image, caption) in enumerate(CLEAN.items())
            ],
        },
    ],
)
def test_json_forms(write, content):
    assert read_captions(write("a.json", content)) == CLEAN


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('a\t"halo\nb\tcyst\nc\tgap of 5"\n', {"a": '"halo', "b": "cyst", "c": 'gap of 5"'}),
        ('a\t"halo" sign\nb\t"x"\n', {"a": '"halo" sign', "b": '"x"'}),
        ("a\tleft\tlung\nb\tx|y\n", {"a": "left\tlung", "b": "x|y"}),
        ("a|left|lung\nb|x\ty\n", {"a": "left|lung", "b": "x\ty"}),
        ('a,"left\nlung"\n', {"a": "left\nlung"}),
        ("a\tleft\u2028lung\n", {"a": "left\u2028lung"}),
        ("ID,CUIs\na,C1;C2\n", {"a": "C1;C2"}),
        ("image\tCT of the chest\nname\tx\n", {"image": "CT of the chest", "name": "x"}),
    ],
)
def test_quotes_and_separators_inside_captions(write, content, expected):
    assert read_captions(write("a.txt", content)) == expected


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.tsv", "a\tx\nb\n", "line 2: found no caption for 'b'"),
        ("a.tsv", "a\tx\nb\ty\na\tz\n", r"line 3: 1 repeated id \('a'\)"),
        ("a.tsv", "a\tx\n\ty\n", "line 2: the id is empty"),
        ("a.tsv", "\n\n", "has no rows"),
        ("a.csv", 'a,x\nb,"open\nc,y\n', "line 2: the row is not valid CSV"),
        ("a.csv", "id,prediction,reference\na,x,y\n", "'prediction' and 'reference' could each"),
        ("a.csv", "id,caption,score\na,x,y,1\n", "line 2: 4 columns, but the header has 3"),
        ("a.json", '{"a": "x", "a": "y"}', "'a' is repeated"),
        ("a.json", '{"a": ["x", "y"]}', "expected one caption"),
        ("a.json", '[{"id": "a", "caption": null}]', "record 1: expected one caption"),
        ("a.json", "[1,", "cannot be read as JSON"),
        ("a.json", "3", "expected a list"),
        pytest.param("a.tsv", "a\t" + "x" * (LONGEST_CAPTION + 1), "at most", id="too long"),
    ],
)
def test_mistakes_name_their_cause(write, name, content, message):
    with pytest.raises(InputError, match=message):
        read_captions(write(name, content))


def test_a_legacy_encoding_is_not_guessed(write):
    with pytest.raises(InputError, match="Save it as UTF-8"):
        read_captions(write("a.tsv", "a\tcafé\n", "cp1252"))


def test_splits(write):
    path = write("annotation.json", ANNOTATION)
    assert read_captions(path, "Validation") == {"b": "Effusion."}
    assert read_annotation(path)["train"] == [Report("a", "Clear.", ("a/0.png",))]
    for split in (None, "test"):
        with pytest.raises(InputError, match="--split: train, val"):
            read_captions(path, split)
    table = write("all.csv", "id,split,caption\na,train,x\nb,test,y\n")
    assert read_captions(table, "test") == {"b": "y"}


def test_concepts_are_taken_from_their_own_column(write):
    path = write("a.csv", "ID,Caption,CUIs\na,cyst,C1;C2\n")
    assert read_captions(path) == {"a": "cyst"}
    assert read_captions(path, concepts=True) == {"a": "C1;C2"}


def test_ids_from_a_list_a_table_or_a_folder(write, tmp_path):
    assert read_ids(write("ids.txt", "ID\nb\n\na\n")) == ["b", "a"]
    assert read_captions_or_ids(write("test.tsv", "b\na\tcyst\n")) == {"b": None, "a": "cyst"}
    for name in ("b.JPG", "a.dcm.png", "._a.jpg", "Thumbs.db", "__MACOSX/c.jpg", "more/d.v2.jpeg"):
        write(f"images/{name}", "")
    assert read_ids(tmp_path / "images") == ["a", "b", "d.v2"]
    assert bare_id(".png") == ".png"


def test_archives_are_read_up_to_a_limit(tmp_path, monkeypatch):
    path = tmp_path / "submission.zip"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("submission.csv", "ID,Caption\na,cyst\n")
    assert read_captions(path) == {"a": "cyst"}
    monkeypatch.setattr(files, "LARGEST_UNPACKED_FILE", 10)
    with pytest.raises(InputError, match="unpacks to more than"):
        read_captions(path)


def test_a_failed_write_leaves_the_old_file(write):
    path = write("a.tsv", "old")
    with pytest.raises(KeyboardInterrupt), files.atomic_path(path) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]


@quick
@given(
    st.dictionaries(
        st.sampled_from(["id", "image", "a,b", "a|b", "007", "7", "caption", "é"]),
        awkward_text | st.sampled_from(["caption", "id", '"x"', '"', '""']),
        min_size=1,
    )
)
@example({"a": '"left', "b": 'lung"'})
def test_what_is_written_reads_back(tmp_path_factory, captions):
    path = tmp_path_factory.getbasetemp() / "written.tsv"
    write_captions(path, captions)
    assert read_captions(path) == {image: one_line(text) for image, text in captions.items()}


@quick
@given(st.lists(st.text('ab "\t|,;é', max_size=8), min_size=1), st.sampled_from("\t|,;"))
def test_what_a_spreadsheet_saves_reads_back(tmp_path_factory, texts, separator):
    captions = {f"image{number}": text for number, text in enumerate(texts)}
    content = io.StringIO()
    csv.writer(content, delimiter=separator).writerows([("ID", "Caption"), *captions.items()])
    path = tmp_path_factory.getbasetemp() / "saved.csv"
    path.write_bytes(content.getvalue().encode("utf-8-sig"))
    assert read_captions(path) == {image: text.strip() for image, text in captions.items()}


@quick
@given(st.binary(max_size=30) | awkward_text.map(str.encode), st.sampled_from(["csv", "json"]))
def test_any_file_gives_captions_or_a_message(tmp_path_factory, content, suffix):
    path = tmp_path_factory.getbasetemp() / f"any.{suffix}"
    path.write_bytes(content)
    try:
        assert all(isinstance(text, str) for text in read_captions(path).values())
    except InputError as error:
        assert path.name in str(error)
