"""The campaign's two tasks. Each decides a run's labels, its metric and its answers' form."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

from evaluator.editions import ANY_CONCEPTS, EDITIONS
from evaluator.errors import InputError
from evaluator.formats.caption_files import one_line
from evaluator.formats.concept_lists import split_concepts
from submission_kit.datasets.dataset import Dataset, Study


class Task(ABC):
    """A task under the rules of one edition, or of none."""

    name: ClassVar[str]
    # Whether an empty answer is an answer. A blank caption crashes the organisers' scoring.
    takes_blanks: ClassVar[bool]

    def __init__(self, edition: int | None) -> None:
        self.edition = edition

    @abstractmethod
    def prepared(self, dataset: Dataset) -> Dataset:
        """The studies that have this task's labels, and the metric that selects among runs."""

    @abstractmethod
    def label(self, study: Study) -> str | None:
        """A study's reference as a file holds it, or None where it is withheld."""

    @abstractmethod
    def written(self, answer: str) -> str:
        """A prediction's text as a file holds it. What is scored is what is written."""

    def references(self, studies: Sequence[Study]) -> dict[str, str] | None:
        """The labels by id, or None unless all studies have one: a partial score would mislead."""
        labels = {study.id: label for study in studies if (label := self.label(study)) is not None}
        return labels if len(labels) == len(studies) and any(labels.values()) else None

    def manual_references(self, studies: Sequence[Study]) -> dict[str, str] | None:
        """The labels for the edition's secondary score, where the data set has them."""
        return None


class CaptionTask(Task):
    name = "captions"
    takes_blanks = False

    def prepared(self, dataset: Dataset) -> Dataset:
        if any(study.caption is None for study in dataset.train + dataset.val):
            raise InputError(
                f"{dataset.root} has concepts but no captions. Run `concepts`, or add the captions."
            )
        if self.edition and self.name not in EDITIONS[self.edition].tasks:
            raise InputError(
                f"{dataset.root}: ImageCLEF {self.edition} had no caption task. "
                "Run `concepts`, or give another --edition."
            )
        return dataset

    def label(self, study: Study) -> str | None:
        return study.caption

    def written(self, answer: str) -> str:
        return one_line(answer)


class ConceptTask(Task):
    name = "concepts"
    takes_blanks = True

    def prepared(self, dataset: Dataset) -> Dataset:
        """An empty list of concepts is a label, which the edition's rules then score."""
        train, val = (
            tuple(study for study in studies if study.concepts is not None)
            for studies in (dataset.train, dataset.val)
        )
        notes = dataset.notes
        if lacking := len(dataset.train) + len(dataset.val) - len(train) - len(val):
            notes += (f"{lacking:,} labelled studies have no row of concepts, and are left out.",)
        return replace(dataset, train=train, val=val, metric=self.name, text=None, notes=notes)

    def label(self, study: Study) -> str | None:
        return None if study.concepts is None else self.joined(study.concepts)

    def written(self, answer: str) -> str:
        return self.joined(split_concepts(answer))

    def manual_references(self, studies: Sequence[Study]) -> dict[str, str] | None:
        manual = {study.id: self.joined(study.manual_concepts or ()) for study in studies}
        return manual if any(manual.values()) else None

    def joined(self, concepts: Sequence[str]) -> str:
        rules = EDITIONS[self.edition].concepts if self.edition else ANY_CONCEPTS
        return rules.separators[0].join(concepts)


TASKS: dict[str, type[Task]] = {task.name: task for task in (CaptionTask, ConceptTask)}


def require_concepts(dataset: Dataset, run: str) -> None:
    if not any(study.concepts for study in dataset.train):
        raise InputError(
            f"{run} learns from concepts, and the training set of {dataset.root} has none. "
            "Put them in concepts.tsv there, one `id<TAB>C1;C2` to a line."
        )
