import os
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evaluator import InputError
from evaluator.formats.ids import folder_ids, image_files, in_order, numeric_order
from evaluator.text.inert import printable, spreadsheet_cell


@settings(max_examples=50, derandomize=True, deadline=None, database=None)
@given(st.lists(st.integers(0, 10**30), unique=True))
def test_ids_sort_by_their_numbers(numbers):
    ids = sorted((f"2026_test_{number}" for number in numbers), key=numeric_order)
    assert ids == [f"2026_test_{number}" for number in sorted(numbers)]


def test_ids_match_without_their_leading_folders_where_that_is_unambiguous():
    assert in_order({"data/a.jpg": "x", "data\\b.jpg": "y"}, ["b", "a"], "", "") == ["y", "x"]
    assert in_order({"p1/x": "1", "p2/x": "2"}, ["/d/p2/x.png", "p1/x"], "", "") == ["2", "1"]
    for captions, ids in (({"p1/x": ""}, ["p2/x"]), ({"x": ""}, ["p1/x", "p2/x"])):
        with pytest.raises(InputError, match="do not match"):
            in_order(captions, ids, "", "")


def test_images_of_one_name_are_known_by_their_paths(write, tmp_path):
    write("p10/x.jpg", "")
    write("p2/x.jpg", "")
    assert folder_ids(tmp_path) == ["p2/x", "p10/x"]


def test_an_alias_does_not_hide_a_folder_and_a_link_is_followed(write, tmp_path):
    real, linked = write("data/test/a.png", ""), write("away/b.png", "")
    (tmp_path / "data/latest").symlink_to("test")
    (tmp_path / "data/valid").symlink_to(linked.parent)
    (tmp_path / "data/test/loop").symlink_to("..")
    assert image_files(tmp_path / "data") == [real, tmp_path / "data/valid/b.png"]


def test_an_unreadable_folder_is_named(write, tmp_path, monkeypatch):
    locked = write("locked/a.png", "").parent
    scandir = os.scandir

    def refusing(path):  # Permissions would not stop root.
        if path == str(locked):
            raise PermissionError(13, "Permission denied", path)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)
    with pytest.raises(InputError, match=r"locked cannot be read \(Permission denied\)"):
        image_files(tmp_path)


def test_dicom_needs_no_ending(write, tmp_path):
    for name in ("IM000042", "1.2.840.7", "DICOMDIR"):
        write(name, "\0" * 128 + "DICM")
    write("README", "text")
    assert folder_ids(tmp_path) == ["1.2.840.7", "IM000042"]


def test_a_name_with_an_accent_under_an_ascii_locale(write, tmp_path):
    write("images/cafe\u0301.png", "")
    write("upload.tsv", "café\tcyst\n")
    command = ["-m", "evaluator", "validate", "upload.tsv", "--ids", "images", "--edition", "2018"]
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = subprocess.run(
        [sys.executable, *command], cwd=tmp_path, env=os.environ | locale, capture_output=True
    )
    assert b"is valid" in done.stdout, done.stderr


def test_users_text_is_inert():
    assert printable("é\t\x1b[2J\r\x9b\u202e\udcc3\n") == "é\t\\x1b[2J\\r\\x9b\\u202e\\udcc3\n"
    cells = ["=1", " @a", "-x", "+1", "\tx", "a=1", ""]
    assert list(map(spreadsheet_cell, cells)) == ["'=1", "' @a", "'-x", "'+1", "'\tx", "a=1", ""]
