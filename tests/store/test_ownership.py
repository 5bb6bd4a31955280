"""The cache deletes and replaces only what the kit wrote."""

import hashlib
import json

import numpy as np
import pytest

from submission_kit.metrics.text_cache import TextCache
from submission_kit.store.cache import SECTIONS, content_key, section
from submission_kit.store.features import FeatureShards
from submission_kit.store.file_memo import FileMemo
from submission_kit.store.folders import ensure_entry, is_intact

KEY = content_key("anything")


def write(path, text="mine"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def files(folder):
    return {path for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def entry(empty_cache):
    return ensure_entry(
        section("models") / f"Net-{KEY}", lambda folder: write(folder / "logs/a", "first")
    )


def test_clearing_removes_all_that_the_kit_wrote(cli, empty_cache, entry):
    FeatureShards(section("features") / f"DINOv2-{KEY}", (2,)).add({"a": np.ones(2)})
    FileMemo("group", str, "Reading").look_up([entry / "logs/a"])
    TextCache("vectors", "model").write({"a text": np.ones(2)})
    write(section("models") / f".Net-{KEY}.k1ll_ed.draft/entry/half")
    printed = cli("cache", "--clear").output
    assert {path.name for path in empty_cache.rglob("*")} <= set(SECTIONS)
    assert "Left" not in printed


def test_an_entry_of_release_0_1_0_is_cleared(cli, empty_cache):
    old = write(section("demo") / "demo-0123456789ab/train.tsv").parent
    write(old / "checksums.json", f'{{"train.tsv":"{hashlib.sha256(b"mine").hexdigest()}"}}')
    write(old.with_suffix(".lock"), "")
    cli("cache", "--clear", "demo")
    assert not list(section("demo").iterdir())


def test_clearing_leaves_and_names_the_users_files(cli, empty_cache, entry, tmp_path):
    checksums = json.dumps({"net.h5": hashlib.sha256(b"mine").hexdigest()}, separators=(",", ":"))
    mine = {write(section(name) / "thesis.txt") for name in SECTIONS} | {
        write(entry / "notes.txt"),
        write(entry / "logs/a", "edited"),
        write(section("models") / "best/net.h5"),
        write(section("models") / "best/checksums.json", checksums),
        write(section("files") / f"{KEY}.json.zlib"),
        write(section("texts") / "results.sqlite"),
        write(section("models") / "poetry.lock", ""),
    }
    mine.add(array := write(section("features") / f"run-{KEY}/{KEY}.npy"))
    np.save(array, np.ones(3))
    elsewhere = ensure_entry(tmp_path / "elsewhere", lambda folder: write(folder / "a"))
    (section("encoders") / f"link-{KEY}").symlink_to(elsewhere)

    printed = cli("cache", "--clear").output
    assert files(empty_cache) == mine
    assert is_intact(elsewhere)
    assert "'models/best'" in printed
    assert "'demo/thesis.txt'" in printed


def test_replacing_an_entry_leaves_nothing_of_the_old_one(entry):
    ensure_entry(entry, lambda folder: write(folder / "b"), replace=True)
    assert {path.name for path in entry.iterdir()} == {"b", "checksums.json"}
    assert [path for path in entry.parent.iterdir() if path.is_dir()] == [entry]


def test_a_replacement_that_fails_keeps_the_old_entry(entry):
    with pytest.raises(ZeroDivisionError):
        ensure_entry(entry, lambda _: 1 / 0, replace=True)
    assert is_intact(entry)


@pytest.mark.parametrize("has_manifest", [True, False])
def test_replacing_an_entry_moves_the_users_files_aside(entry, capsys, has_manifest):
    write(entry / "notes.txt")
    if not has_manifest:
        (entry / "checksums.json").unlink()
    ensure_entry(entry, lambda folder: write(folder / "b"), replace=True)
    (kept,) = entry.parent.glob("*.kept")
    assert (kept / "notes.txt").read_text() == "mine"
    assert str(kept) in capsys.readouterr().err
