import os

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evaluator.errors import InputError
from submission_kit.store.cache import require_space
from submission_kit.store.features import FeatureShards
from submission_kit.store.file_memo import FileMemo
from submission_kit.store.folders import ensure_entry


def test_shards_of_two_writers_add_up(tmp_path):
    FeatureShards(tmp_path, (2,)).add({"a": np.array([1, 2])})
    FeatureShards(tmp_path, (2,)).add({"b": np.array([3, 4])})
    shards = FeatureShards(tmp_path, (2,))
    assert shards.missing("abc") == {"c"}
    assert shards.read("bab").tolist() == [[3, 4], [1, 2], [3, 4]]


@pytest.mark.parametrize(
    ("damage", "lost"),
    [
        (lambda data: data[:-1] + b"\x01", "b"),
        (lambda data: data[:-9], "ab"),
        (lambda _: b"", "ab"),
    ],
)
def test_damaged_features_count_as_missing(tmp_path, damage, lost):
    FeatureShards(tmp_path, (2,)).add({"a": np.ones(2), "b": np.ones(2)})
    (shard,) = tmp_path.iterdir()
    shard.write_bytes(damage(shard.read_bytes()))
    shards = FeatureShards(tmp_path, (2,))
    assert shards.missing("ab") or shards.read("ab") is None
    assert shards.missing("ab") == set(lost)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.integers(0, 10**6), st.integers(1, 255))
def test_no_changed_byte_gives_a_wrong_feature(tmp_path_factory, place, change):
    folder, rows = tmp_path_factory.mktemp("shards"), {"a": [1, 2], "b": [3, 4], "c": [5, 6]}
    FeatureShards(folder, (2,)).add(rows)
    (shard,) = folder.iterdir()
    data = bytearray(shard.read_bytes())
    data[place % len(data)] ^= change
    shard.write_bytes(data)
    shards = FeatureShards(folder, (2,))
    for digest in rows.keys() - shards.missing(rows):
        found = shards.read([digest])
        assert found is None or found.tolist() == [rows[digest]]


def test_a_sound_copy_stands_in_for_a_damaged_row(tmp_path):
    for _ in range(2):
        FeatureShards(tmp_path, (2,)).add({"a": np.ones(2)})
    first = min(tmp_path.iterdir())
    first.write_bytes(first.read_bytes()[:-1] + b"\x01")
    shards = FeatureShards(tmp_path, (2,))
    assert not shards.missing("a")
    assert shards.read("a") is None
    assert not shards.missing("a")
    assert shards.read("a").tolist() == [[1, 1]]


def test_a_damaged_folder_is_written_again(tmp_path):
    entry = ensure_entry(tmp_path / "entry", lambda folder: (folder / "a").write_text("first"))
    ensure_entry(entry, lambda _: pytest.fail("it was intact"))
    (entry / "a").write_text("fir5t")
    ensure_entry(entry, lambda folder: (folder / "a").write_text("second"))
    assert (entry / "a").read_text() == "second"


def test_a_file_is_read_again_only_if_it_changed(tmp_path):
    path, other, reads = tmp_path / "file", tmp_path / "other", []
    path.write_text("one")
    memo = FileMemo(str(tmp_path), lambda file: reads.append(file) or file.read_text(), "Reading")
    assert memo.look_up([path]) == memo.look_up([path]) == {path: "one"}
    other.write_text("two")
    os.utime(other, ns=(0, path.stat().st_mtime_ns))
    other.replace(path)
    assert memo.look_up([path]) == {path: "two"}
    assert len(reads) == 2


def test_free_space_is_checked(tmp_path):
    with pytest.raises(InputError, match="SUBMISSION_KIT_CACHE"):
        require_space(tmp_path, 10**18, "The features")
