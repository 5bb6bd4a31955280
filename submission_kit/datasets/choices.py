"""What a download leaves open: its real or its synthetic sets, and its edition."""

from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath

from evaluator.editions import EDITIONS, years_in_ids
from evaluator.errors import InputError
from submission_kit.datasets.dataset import ImageKind
from submission_kit.datasets.file_names import KINDS, Kind, words_in

ASK_FOR_EDITION = "For a file to upload, give the year with --edition."


def choose_kinds(
    wanted: ImageKind | None, present: Sequence[Kind], option: str, root: Path
) -> list[Kind]:
    """The kinds of image to use: those `wanted`, or else the real ones if there are any."""
    if wanted is None:
        return list(present[:1])
    if wanted not in (*KINDS, "both"):
        raise InputError(f"{option} takes real, synthetic or both, not {wanted!r}.")
    kinds = [kind for kind in KINDS if wanted in (kind, "both")]
    if absent := [kind for kind in kinds if kind not in present]:
        raise InputError(
            f"{root} has no {absent[0]} set for {option} {wanted}. A synthetic set has `synth` in "
            "its path, and a dataset.toml that names a set's files leaves no choice."
        )
    return kinds


def describe_kinds(train: Sequence[Kind], test: Sequence[Kind]) -> tuple[str, str]:
    """What the choice adds to a data set's name, and the note that states it."""
    chosen = {"train": train, "test": test}
    suffix = "".join(
        f"-{split}-{'both' if len(kinds) > 1 else kinds[0]}"
        for split, kinds in chosen.items()
        if "synthetic" in kinds
    )
    tested = f", and testing on {' and '.join(test)} ones (--test-on)" if test else ""
    return suffix, f"Training on {' and '.join(train)} images (--train-on){tested}."


def check_edition(year: int | None, place: object) -> None:
    if year is not None and year not in EDITIONS:
        raise InputError(
            f"{place}: edition {year} is unknown. Use one from {min(EDITIONS)} to {max(EDITIONS)}."
        )


def decide_edition(
    given: int | None, ids: Iterable[Iterable[str]], labels: str
) -> tuple[int | None, str | None]:
    """The edition, and a note if the ids speak against it or leave it open.

    The first group of `ids` that has a year decides. The early campaigns' ids have none, and are
    known by the name of their training `labels`. A folder's name never counts.
    """
    years = next(filter(None, map(years_in_ids, ids)), set())
    listed = " and ".join(map(str, sorted(years)))
    if given:
        differs = years and given not in years
        return given, f"The ids are of {listed}, but {given} was asked for." if differs else None
    if len(years) == 1 and years <= EDITIONS.keys():
        return years.pop(), None
    if years:
        return None, f"The ids are of {listed}, which is not one known edition. {ASK_FOR_EDITION}"
    return _edition_of_labels(labels), None


def _edition_of_labels(table: str) -> int | None:
    words = words_in(PurePosixPath(table).stem)
    if {"training", "set"} <= words and words & {"caption", "concepts"}:
        return 2021
    years = {int(word) for word in words if word.isdigit()} & EDITIONS.keys()
    is_official = {"caption", "prediction"} <= words or {"concept", "detection"} <= words
    return years.pop() if is_official and len(years) == 1 else None
