"""Dividing labelled studies into those that train, those that tune, and those that report."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from evaluator.errors import InputError
from evaluator.text.preprocessing import umass_tokens
from submission_kit.datasets.dataset import Dataset, Study

SplitMode = Literal["official", "given", "image", "case", "overfit"]

MINIMUM_GROUPS = 5
MAX_DRAWN_DEV = 2000
OVERFIT_STUDIES, OVERFIT_WORDS = 10, 145


@dataclass(frozen=True)
class Partition:
    """A run's four sets. `test` is in the organisers' order, and the others in a seeded one."""

    description: str
    train: tuple[Study, ...]
    dev: tuple[Study, ...]
    val: tuple[Study, ...]
    test: tuple[Study, ...]

    def held_out(self) -> dict[str, tuple[Study, ...]]:
        parts = {"dev": self.dev, "val": self.val, "test": self.test}
        return {name: studies for name, studies in parts.items() if studies}

    def learnable(self, split: str) -> tuple[Study, ...]:
        """The studies whose labels a run may use for its predictions on `split`."""
        return self.train + self.dev + self.val if split == "test" else self.train


def usual_split(holds_reports: bool) -> SplitMode:
    """The split of a run that names none. Papers on reports tune on validation, and report test."""
    return "given" if holds_reports else "official"


def partition(
    dataset: Dataset, mode: SplitMode, seed: int, digests: Mapping[Path, str]
) -> Partition:
    """Split by content and seed alone, so that ids, file names and row order change nothing."""

    def shuffled(studies: Sequence[Study]) -> tuple[Study, ...]:
        def rank(study: Study) -> bytes:
            content = (seed, [digests.get(path) for path in study.images], study.caption)
            return hashlib.sha256(ascii(content).encode()).digest()

        return tuple(sorted(studies, key=rank))

    if mode == "overfit":
        longest = _longest(shuffled(dataset.train), dataset)
        return Partition("the longest captions, scored on themselves", longest, longest, (), ())

    if mode == "official":
        train, dev = with_dev_drawn(shuffled(dataset.train), dataset)
        description = "the given sets; dev is drawn from train"
        return Partition(description, train, dev, shuffled(dataset.val), dataset.test)

    if mode == "given":
        train, dev = shuffled(dataset.train), shuffled(dataset.val)
        if dev:
            return Partition("given sets", train, dev, (), dataset.test)
        _require_groups(dataset, len(train), "studies")
        drawn = min(MAX_DRAWN_DEV, max(1, len(train) // 10))
        description = "given sets, with dev drawn from train"
        return Partition(description, train[drawn:], train[:drawn], (), dataset.test)

    labelled = shuffled(dataset.train + dataset.val)
    if mode == "image":
        unit, groups = "image", list(range(len(labelled)))
    else:
        unit = "case" if any(study.case for study in labelled) else "caption"
        groups = case_groups(labelled)
    _require_groups(dataset, len(set(groups)), f"{unit}s")
    train, dev, val = _deal(labelled, groups, (0.6, 0.2, 0.2))
    return Partition(f"60/20/20 by {unit}", train, dev, val, dataset.test)


def with_dev_drawn(
    studies: Sequence[Study], dataset: Dataset
) -> tuple[tuple[Study, ...], tuple[Study, ...]]:
    """Training studies, and a tenth of them for dev. A case stays whole if there are enough."""
    _require_groups(dataset, len(studies), "studies")
    groups = case_groups(studies)
    if len(set(groups)) < MINIMUM_GROUPS:
        groups = list(range(len(studies)))
    share = min(0.1, MAX_DRAWN_DEV / len(studies))
    train, dev = _deal(studies, groups, (1 - share, share))
    return train, dev


def folds(studies: Sequence[Study], count: int, dataset: Dataset) -> list[tuple[Study, ...]]:
    """`count` parts of like size, with each case in one of them."""
    groups = case_groups(studies)
    _require_groups(dataset, len(set(groups)), "cases", least=max(count, MINIMUM_GROUPS))
    return _deal(studies, groups, [1 / count] * count)


def shared_with(
    studies: Sequence[Study], others: Sequence[Study], digests: Mapping[Path, str]
) -> list[str]:
    """The ids of the studies whose case, or one of whose very images, is among `others`."""
    cases = {study.case for study in others} - {None}
    images = {digests.get(image) for study in others for image in study.images} - {None}
    return [
        study.id
        for study in studies
        if study.case in cases or any(digests.get(image) in images for image in study.images)
    ]


def case_groups(studies: Sequence[Study]) -> list[int]:
    """Number the cases in order of appearance. Without a case, equal captions form one."""
    numbers: dict[tuple[str, str], int] = {}

    def key(study: Study) -> tuple[str, str]:
        if study.case:
            return "case", study.case
        return (
            ("study", study.id) if study.caption is None else ("caption", study.caption.casefold())
        )

    return [numbers.setdefault(key(study), len(numbers)) for study in studies]


def _longest(studies: Sequence[Study], dataset: Dataset) -> tuple[Study, ...]:
    """UMass's test of a network's capacity: can it learn a few long captions by heart?"""
    lengths = {study: len(umass_tokens(study.caption or "")) for study in studies}
    allowed = [study for study in studies if lengths[study] <= OVERFIT_WORDS]
    _require_groups(dataset, len(allowed), f"captions of at most {OVERFIT_WORDS} words")
    return tuple(sorted(allowed, key=lambda study: -lengths[study])[:OVERFIT_STUDIES])


def _deal(
    studies: Sequence[Study], groups: Sequence[int], shares: Sequence[float]
) -> list[tuple[Study, ...]]:
    """Give each group in turn to the part that has the least of its share."""
    sizes = [0] * len(shares)
    part_of = {}
    for group, size in Counter(groups).items():
        part_of[group] = min(range(len(shares)), key=lambda part: sizes[part] / shares[part])
        sizes[part_of[group]] += size
    return [
        tuple(study for study, group in zip(studies, groups, strict=True) if part_of[group] == part)
        for part in range(len(shares))
    ]


def _require_groups(dataset: Dataset, count: int, unit: str, least: int = MINIMUM_GROUPS) -> None:
    if count < least:
        raise InputError(
            f"{dataset.root}: {count} labelled {unit} are too few to split. "
            f"At least {least} are needed."
        )
