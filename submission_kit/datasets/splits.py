"""Dividing labelled studies into those that train, those that tune, and those that report."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from evaluator.errors import InputError
from evaluator.text.preprocessing import umass_tokens
from submission_kit.datasets.dataset import Dataset, SplitMode, Study

MINIMUM_GROUPS = 5
MAX_DRAWN_DEV = 2000
OVERFIT_STUDIES, OVERFIT_WORDS = 10, 145


@dataclass(frozen=True)
class Partition:
    """`train`, `dev` and `val` are in content order, `test` in the organisers' order."""

    description: str
    train: tuple[Study, ...]
    dev: tuple[Study, ...]
    val: tuple[Study, ...]
    test: tuple[Study, ...]

    def held_out(self) -> dict[str, tuple[Study, ...]]:
        parts = {"dev": self.dev, "val": self.val, "test": self.test}
        return {name: studies for name, studies in parts.items() if studies}

    def shrunk(self, size: int) -> "Partition":
        return replace(
            self,
            train=self.train[: 4 * size],
            dev=self.dev[:size],
            val=self.val[:size],
            test=self.test[:size],
        )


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


def case_groups(studies: Sequence[Study]) -> list[int]:
    """Number the cases in order of appearance. Without a case, equal captions form one."""
    numbers: dict[tuple[str, str], int] = {}
    keys = (
        ("case", study.case) if study.case else ("caption", (study.caption or "").casefold())
        for study in studies
    )
    return [numbers.setdefault(key, len(numbers)) for key in keys]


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


def _require_groups(dataset: Dataset, count: int, unit: str) -> None:
    if count < MINIMUM_GROUPS:
        raise InputError(
            f"{dataset.root}: {count} labelled {unit} are too few to split. "
            f"At least {MINIMUM_GROUPS} are needed."
        )
