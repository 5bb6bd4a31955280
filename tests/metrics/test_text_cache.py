import numpy as np
import pytest

from submission_kit.metrics import text_cache
from submission_kit.metrics.text_cache import TextCache

pytestmark = pytest.mark.usefixtures("empty_cache")
VALUES = np.arange(100, dtype=np.float32)


def test_arrays_come_back_only_for_their_own_model_and_ids():
    TextCache("results", "one").write({(1, 2): VALUES})
    assert list(TextCache("results", "one").read([(1, 2), (12,)])) == [(1, 2)]
    assert not TextCache("results", "another").read([(1, 2)])


def test_the_oldest_make_room(monkeypatch):
    monkeypatch.setitem(text_cache.LIMITS, "vectors", (500_000, 1))
    cache = TextCache("vectors", "model")
    for number in range(30):
        cache.write({number: np.zeros(10_000)})
        assert cache.path.stat().st_size <= 500_000
    kept = list(cache.read(range(30)))
    assert len(kept) > 5
    assert kept == list(range(30 - len(kept), 30))


@pytest.mark.parametrize("damaged", [VALUES[50:54].tobytes(), b"SQLite format 3\0"])
def test_damage_counts_as_missing_and_is_mended(damaged):
    cache = TextCache("results", "model")
    cache.write({1: VALUES})
    cache.path.write_bytes(cache.path.read_bytes().replace(damaged, bytes(16)))
    assert not cache.read([1])
    cache.write({1: VALUES})
    assert cache.read([1])[1].tolist() == VALUES.tolist()


def test_a_cache_that_cannot_be_written_is_done_without(empty_cache):
    empty_cache.write_text("a file, where the folder should be")
    TextCache("results", "model").write({1: VALUES})
    assert not TextCache("results", "model").read([1])
