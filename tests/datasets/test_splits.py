from dataclasses import replace
from pathlib import Path

import pytest

from evaluator.errors import InputError
from submission_kit.datasets.dataset import Dataset, Study
from submission_kit.datasets.splits import partition

STUDIES = tuple(
    Study(f"s{n}", (Path(f"{n}.jpg"),), f"caption {n // 2}", case=f"case{n // 4}")
    for n in range(100)
)
DIGESTS = {study.images[0]: study.id for study in STUDIES}
DATASET = Dataset("toy", Path(), STUDIES[:80], STUDIES[80:])


def parts(dataset, mode, seed=0):
    split = partition(dataset, mode, seed, DIGESTS)
    return [split.train, split.dev, split.val]


def test_by_image_is_seeded_and_ignores_row_order():
    split = parts(DATASET, "image")
    assert [len(part) for part in split] == [60, 20, 20]
    assert split == parts(replace(DATASET, train=STUDIES[:19:-1], val=STUDIES[:20]), "image")
    assert split != parts(DATASET, "image", seed=1)


def test_by_case_keeps_a_case_on_one_side():
    assert sum(len({study.case for study in part}) for part in parts(DATASET, "case")) == 25


def test_without_cases_it_is_by_caption():
    dataset = Dataset("toy", Path(), tuple(replace(study, case=None) for study in STUDIES))
    assert partition(dataset, "case", 0, DIGESTS).description == "60/20/20 by caption"
    assert sum(len({study.caption for study in part}) for part in parts(dataset, "case")) == 50


def test_given_sets():
    assert list(map(set, parts(DATASET, "given"))) == [set(STUDIES[:80]), set(STUDIES[80:]), set()]
    assert list(map(len, parts(replace(DATASET, val=()), "given"))) == [72, 8, 0]


def test_too_few():
    with pytest.raises(InputError, match="3 labelled images are too few"):
        parts(Dataset("toy", Path(), STUDIES[:3]), "image")
