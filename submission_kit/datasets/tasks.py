"""A data set as each of a campaign's two tasks needs it: with captions, or with concepts."""

from dataclasses import replace

from evaluator.editions import EDITIONS
from evaluator.errors import InputError
from submission_kit.datasets.dataset import Dataset, Study


def require_captions(dataset: Dataset) -> None:
    if any(study.caption is None for study in dataset.train + dataset.val):
        raise InputError(
            f"{dataset.root} has concepts but no captions. Run `concepts`, or add the captions."
        )
    if dataset.edition and "captions" not in EDITIONS[dataset.edition].tasks:
        raise InputError(
            f"{dataset.root}: ImageCLEF {dataset.edition} had no caption task. "
            "Run `concepts`, or set another edition in dataset.toml."
        )


def require_concepts(dataset: Dataset, run: str) -> None:
    if not any(study.concepts for study in dataset.train):
        raise InputError(
            f"{run} learns from concepts, and the training set of {dataset.root} has none. "
            "Put them in concepts.tsv there, one `id<TAB>C1;C2` to a line."
        )


def for_concepts(dataset: Dataset) -> Dataset:
    """Concepts take the captions' place, so that they are scored and packaged like them."""

    def relabelled(study: Study) -> Study:
        return replace(study, caption=None if study.concepts is None else ";".join(study.concepts))

    train, val = (
        tuple(relabelled(study) for study in studies if study.concepts)
        for studies in (dataset.train, dataset.val)
    )
    lacking = len(dataset.train) + len(dataset.val) - len(train) - len(val)
    notes = [f"{lacking:,} labelled studies have no concepts, and are left out."] if lacking else []
    return replace(
        dataset,
        train=train,
        val=val,
        test=tuple(map(relabelled, dataset.test)),
        metric="concepts",
        text=None,
        notes=(*dataset.notes, *notes),
    )
