"""What the sets of a data set share, which would flatter a score on it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import msgspec

from evaluator.errors import InputError
from submission_kit.datasets.dataset import Dataset, Study
from submission_kit.datasets.splits import partition


class SplitOverlap(msgspec.Struct):
    """How many `val` studies of the thesis's split, with seed 0, share something with `train`.

    `same_case` is None where the cases are not known.
    """

    studies: int
    same_case: int | None
    same_image: int
    near_duplicate: int
    any_of_these: int


class Overlap(msgspec.Struct):
    duplicates: list[list[str]]
    near_duplicates: list[list[str]]
    shared_cases: list[str]
    thesis_split: SplitOverlap | None


def find_overlap(dataset: Dataset, digests: Mapping[Path, str]) -> Overlap:
    from submission_kit.datasets.near_duplicates import find_near_duplicates, read_thumbnails

    thumbnails = read_thumbnails(list(digests), dataset.root)
    rows = {image: row for row, image in enumerate(digests)}

    def digests_of(study: Study) -> list[str]:
        return [digests[image] for image in study.images if image in digests]

    def near_pairs(earlier: Sequence[Study], later: Sequence[Study]) -> list[tuple[Study, Study]]:
        """Each later image that is no exact copy, with an earlier one that is all but equal."""
        known = [(s, image) for s in earlier for image in s.images if image in digests]
        copies = {None, *(digests[image] for _, image in known)}
        new = [(s, image) for s in later for image in s.images if digests.get(image) not in copies]
        found = find_near_duplicates(
            *(thumbnails[[rows[image] for _, image in part]] for part in (new, known))
        )
        return [(known[at][0], s) for (s, _), at in zip(new, found, strict=True) if at >= 0]

    def in_thesis_split() -> SplitOverlap | None:
        try:
            parts = partition(dataset, "image", 0, digests)
        except InputError:  # There are too few studies to split.
            return None
        cases = {study.case for study in parts.train if study.case}
        images = {digest for study in parts.train for digest in digests_of(study)}
        groups = (
            {study.id for study in parts.val if study.case in cases},
            {study.id for study in parts.val if not images.isdisjoint(digests_of(study))},
            {study.id for _, study in near_pairs(parts.train, parts.val)},
        )
        same_case, same_image, near = map(len, groups)
        either = len(set().union(*groups))
        return SplitOverlap(len(parts.val), same_case if cases else None, same_image, near, either)

    sets = {"train": dataset.train, "val": dataset.val, "test": dataset.test}
    names = {study.id: f"{name}/{study.id}" for name, part in sets.items() for study in part}
    pairs = near_pairs(dataset.train, dataset.val)
    pairs += near_pairs(dataset.train + dataset.val, dataset.test)
    return Overlap(
        duplicates=list(_across_sets(sets, digests_of).values()),
        near_duplicates=[[names[study.id] for study in pair] for pair in pairs],
        shared_cases=list(_across_sets(sets, lambda study: [study.case] if study.case else [])),
        thesis_split=None if dataset.holds_reports else in_thesis_split(),
    )


def _across_sets(
    sets: Mapping[str, Sequence[Study]], keys_of: Callable[[Study], Iterable[str]]
) -> dict[str, list[str]]:
    """The studies behind each key that occurs in more than one set."""
    holders = defaultdict(list)
    for name, studies in sets.items():
        for study in studies:
            for key in keys_of(study):
                holders[key].append((name, study.id))
    return {
        key: [f"{name}/{study}" for name, study in found]
        for key, found in holders.items()
        if found[0][0] != found[-1][0]
    }
