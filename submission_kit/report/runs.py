"""Finished runs, with everything that the report reads from their folders."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import msgspec

from evaluator.results.folder import SPLITS, checksum
from evaluator.results.record import Result
from evaluator.results.scores import is_scored, read_labels
from submission_kit.captioners.base import Neighbour
from submission_kit.pipeline.outputs import concept_names
from submission_kit.report.gathering import Gaps

NEIGHBOURS_SHOWN = 3

Texts = dict[str, str]


class Details(msgspec.Struct, gc=False):
    """What the page shows of a prediction, besides its text."""

    neighbours: tuple[Neighbour, ...] = ()
    fallback: bool = False


@dataclass(frozen=True)
class Predicted:
    """A run's output for one split.

    Attributes:
        details: In the data set's order.
        references: None where the labels are withheld.
        shared: The ids whose case or very image the run learnt from. Format 1 does not tell.
    """

    texts: Texts
    constant: Texts
    details: dict[str, Details]
    references: Texts | None
    shared: frozenset[str] | None


@dataclass(frozen=True, eq=False)
class Run:
    """A run that could be read. `labels` has the references by split, `train` among them."""

    result: Result
    splits: dict[str, Predicted]
    labels: dict[str, Texts]
    concept_names: Texts

    @cached_property
    def reused_ids(self) -> set[str]:
        """Ids of both a test and a labelled study. Format 1 kept only the test study's images."""
        test = self.splits["test"].texts if "test" in self.splits else {}
        others = (labels for split, labels in self.labels.items() if split != "test")
        return {name for labels in others for name in labels.keys() & test.keys()}

    def label_of(self, name: str) -> str:
        return next((labels[name] for labels in self.labels.values() if name in labels), "")


def read_runs(results: Iterable[Result], gaps: Gaps) -> list[Run]:
    reader, runs = _Reader(), []
    for result in results:
        with gaps.left_out_on_error(result.folder):
            runs.append(reader.run(result))
    return runs


def read_stored[Content](result: Result, path: Path, kind: type[Content]) -> Content:
    """One of a run's JSON files."""
    result.require_unchanged(path)
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except msgspec.DecodeError as error:
        raise _damage(result, path) from error


class _Reader:
    """Reads runs. Those on one data set store the same references, which are parsed once."""

    def __init__(self) -> None:
        self._texts: dict[tuple[str, str], Texts] = {}

    def run(self, result: Result) -> Run:
        files, record = result.files, result.record
        labelled = [split for split in SPLITS if is_scored(result, split)]
        labels = {split: self._shared_texts(result, files.references(split)) for split in labelled}
        shared = None
        if result.has(files.shared):
            shared = read_stored(result, files.shared, dict[str, frozenset[str]])
        splits = {}
        for split in record.outputs:
            texts = read_labels(result, files.predictions(split))
            details = read_stored(result, files.details(split), dict[str, Details])
            if not texts.keys() == details.keys() == labels.get(split, texts).keys():
                raise _damage(result, files.predictions(split))
            for each in details.values():
                nearest = {near.id: near for near in each.neighbours[: 4 * NEIGHBOURS_SHOWN]}
                each.neighbours = tuple(nearest.values())[:NEIGHBOURS_SHOWN]
            constant = self._shared_texts(result, files.constant(split))
            known = None if shared is None else shared[split]
            splits[split] = Predicted(texts, constant, details, labels.get(split), known)
        return Run(result, splits, labels, concept_names(result))

    def _shared_texts(self, result: Result, path: Path) -> Texts:
        result.require_unchanged(path)
        key = checksum(path), result.record.task
        if key not in self._texts:
            self._texts[key] = read_labels(result, path)
        return self._texts[key]


def _damage(result: Result, path: Path) -> Exception:
    return result.damage([path.relative_to(result.folder).as_posix()])
