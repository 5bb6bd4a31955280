"""What the page's script needs to show a board study by study, and to score any subset of it."""

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from evaluator.comparison.table import Comparison
from evaluator.formats.concept_lists import split_concepts
from evaluator.metrics.measure import Measure
from evaluator.metrics.registry import BUILT_IN
from evaluator.results.scores import FORMULAS, selection_metric
from evaluator.text.inert import printable
from submission_kit.report.concepts import by_concept
from submission_kit.report.figures import TIE
from submission_kit.report.pictures import Album
from submission_kit.report.runs import Run
from submission_kit.report.sections import Board, System

DECIMALS = 10


class _Pool[Value: Hashable](dict[Value, int]):
    """Numbers each distinct value, so that the page holds it once."""

    def __missing__(self, value: Value) -> int:
        self[value] = number = len(self)
        return number


def browsing_data(board: Board, album: Album, colour: Callable[[System], str]) -> dict[str, Any]:
    """A board's data for the script. Lists by study follow `ids`, and a text is an index."""
    ids, references = board.ids, board.first.references
    is_concepts = board.record.task == "concepts"
    texts: _Pool[str] = _Pool()
    neighbours = _Neighbours()

    def seeds(system: System) -> Iterable[dict[str, Any]]:
        for run, made in zip(system.runs or [None], board.texts(system), strict=True):
            details = [run.splits[board.split].details[name] for name in ids] if run else []
            yield {
                "seed": run and run.result.record.seed,
                "texts": [texts[made[name]] for name in ids],
                "fallbacks": [row for row, of in enumerate(details) if of.fallback],
                "neighbours": [
                    [(neighbours.number(run, n.id), round(n.similarity, 2)) for n in of.neighbours]
                    for of in details
                    if run
                ],
            }

    def pictures(run: Run, name: str, is_test: bool) -> list[int]:
        return album.numbers(run, name) if is_test or name not in run.reused_ids else []

    data = {
        "split": board.split,
        "ids": list(map(printable, ids)),
        "pictures": [pictures(board.runs[0], name, board.split == "test") for name in ids],
        "references": references and [texts[references[name]] for name in ids],
        "shared": [row for row, name in enumerate(ids) if name in (board.shared or ())],
        "repeated": [row for row, name in enumerate(ids) if name in board.repeated],
        "systems": [
            {
                "label": printable(system.label),
                "colour": colour(system),
                "readable": system.readable,
                "seeds": list(seeds(system)),
            }
            for system in board.systems
        ],
        "concepts": by_concept(board) if is_concepts else None,
        "tokens": {} if is_concepts or not references else _tokens(board, texts),
        **_scores(board),
    }
    data["neighbours"] = [
        (printable(name), texts[run.label_of(name)], pictures(run, name, is_test=False)[:1])
        for run, name in neighbours.studies
    ]
    tidy = (";".join(split_concepts(text)) for text in texts) if is_concepts else texts
    return data | {"texts": list(map(printable, tidy))}


class _Neighbours:
    """The training studies that predictions were made from. An id holds within one data set."""

    def __init__(self) -> None:
        self.studies: list[tuple[Run, str]] = []
        self._numbers: _Pool[tuple[str, str]] = _Pool()

    def number(self, run: Run, name: str) -> int:
        number = self._numbers[run.result.record.dataset.fingerprint, name]
        if number == len(self.studies):
            self.studies.append((run, name))
        return number


def _tokens(board: Board, texts: Iterable[str]) -> dict[str, str]:
    """What the runs' metric counts each word as, wherever that is not the word itself."""
    is_known = board.record.metric in BUILT_IN
    tokenize = (selection_metric(board.record).tokenize if is_known else None) or _plain_words
    words = {word for text in texts for word in text.split()}
    counted = ((word, " ".join(tokenize(word))) for word in sorted(words))
    return {word: tokens for word, tokens in counted if tokens != word}


def _plain_words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def _scores(board: Board) -> dict[str, Any]:
    """Each score as the name of its formula, and per-image statistics for every seed."""
    compared = board.comparison
    if compared is None:
        return {"scores": [], "statistics": []}
    formulas = {formula: name for name, formula in FORMULAS.items()}
    statistics: list[list[list[float]]] = []
    numbers: _Pool[tuple[tuple[int, ...], bytes]] = _Pool()

    def stored(measure: Measure) -> dict[str, Any]:
        # BLEU-1 to BLEU-4 share their statistics.
        number = numbers[measure.statistics.shape, measure.statistics.tobytes()]
        if number == len(statistics):
            statistics.append(list(map(_short_numbers, measure.statistics.T)))
        return {"statistics": number, "exceptions": _exceptions(measure)}

    scores = []
    for key in _keys(compared):
        column, position = compared.columns[key], {n: at for at, n in enumerate(compared.ids[key])}
        scores.append(
            {
                "key": key,
                "title": printable(compared.titles[key]),
                "formula": formulas[next(iter(column.values()))[0].formula],
                "positions": [position.get(name, -1) for name in board.ids],
                "systems": [list(map(stored, column.get(of.label, ()))) for of in board.systems],
            }
        )
    return {"scores": scores, "statistics": statistics, "main": compared.main, "tie": TIE}


def _keys(compared: Comparison) -> Sequence[str]:
    return [key for key in compared.titles if compared.columns.get(key)]


def _short_numbers(column: np.ndarray) -> list[float]:
    are_counts = np.array_equal(column, column.round())
    return (column.astype(int) if are_counts else column.round(DECIMALS)).tolist()


def _exceptions(measure: Measure) -> dict[int, float]:
    """The images whose own score is not the formula's. NaN, written as null, leaves one out."""
    rows = np.flatnonzero(measure.per_image != measure.formula(measure.statistics))
    return dict(zip(rows.tolist(), measure.per_image[rows].tolist(), strict=True))
