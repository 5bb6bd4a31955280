"""Charts, laid out for the page to draw."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from math import ceil, floor, log10

import numpy as np

from evaluator.comparison.table import Comparison
from evaluator.formats.concept_lists import split_concepts
from submission_kit.report.gathering import Gaps
from submission_kit.report.runs import Texts, read_stored
from submission_kit.report.sections import Board, System

LENGTH_BINS = 20
TRAINING_CURVES = {"loss": "Training loss", "dev_loss": "Dev loss", "dev_score": "Dev score"}


@dataclass(frozen=True)
class Axis:
    """Round numbers, from the lowest on a chart to the highest."""

    ticks: tuple[float, ...]

    @classmethod
    def over(cls, values: Iterable[float], smallest_step: float = 0) -> Axis:
        values = list(values)
        low, high = min(values), max(values)
        rough = max((high - low) / 5, smallest_step) or 1
        power = 10 ** floor(log10(rough))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
        first = floor(low / step)
        return cls(tuple(n * step for n in range(first, max(ceil(high / step), first + 1) + 1)))

    def percent(self, value: float) -> float:
        return round(100 * (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]), 2)


@dataclass(frozen=True)
class Line:
    """A line on a chart. That of the references has no system."""

    label: str
    system: System | None
    points: Sequence[tuple[float, float]]


@dataclass(frozen=True)
class Chart:
    title: str
    x_label: str
    lines: Sequence[Line]
    x: Axis
    y: Axis


def score_axis(comparison: Comparison) -> Axis:
    """From zero, over every row's interval and shuffled control, on a scale of 0 to 100."""
    main, values = comparison.main, [0.0]
    for row in comparison.rows:
        values += row.scores[main].interval if main in row.scores else ()
        values += [row.shuffled or 0] if comparison.shuffled == main else []
    return Axis.over(100 * value for value in values)


def charts_of(board: Board, gaps: Gaps) -> list[Chart]:
    return [_length_chart(board), *_training_charts(board, gaps)]


def _chart(title: str, x_label: str, lines: Sequence[Line]) -> Chart:
    xs, ys = zip(*(point for line in lines for point in line.points), strict=True)
    return Chart(title, x_label, lines, Axis.over(xs, smallest_step=1), Axis.over(ys))


def _length_chart(board: Board) -> Chart:
    """The share of outputs at each length. The longest hundredth go into the last bin."""
    is_concepts = board.record.task == "concepts"
    split: Callable[[str], Sequence[str]] = split_concepts if is_concepts else str.split
    sources: list[tuple[str, System | None, list[Texts]]] = [
        (of.label, of, board.texts(of)) for of in board.systems if not of.is_control
    ]
    if board.first.references:
        sources.insert(0, ("references", None, [board.first.references]))
    lengths = [[len(split(text)) for of in texts for text in of.values()] for *_, texts in sources]
    longest = int(max((np.percentile(counts, 99) for counts in lengths), default=0))
    step, lines = longest // LENGTH_BINS + 1, []
    for (label, system, _), counts in zip(sources, lengths, strict=True):
        bins = Counter(min(count, longest) // step for count in counts)
        shares = [(n * step, 100 * bins[n] / len(counts)) for n in range(longest // step + 2)]
        lines.append(Line(label, system, shares))
    return _chart("Lengths, % of studies", "concepts" if is_concepts else "words", lines)


def _training_charts(board: Board, gaps: Gaps) -> list[Chart]:
    curves: dict[str, list[Line]] = {key: [] for key in TRAINING_CURVES}
    for system in board.systems:
        for result in (run.result for run in system.runs):
            for step in result.record.definition:
                path, history = result.files.history(step), []
                with gaps.left_out_on_error(result.folder):
                    if path.exists():
                        history = read_stored(result, path, list[dict[str, float | None]])
                label = system.label if step == result.record.run else f"{step} in {system.label}"
                for key, lines in curves.items():
                    values = enumerate((row.get(key) for row in history), 1)
                    points = [(n, y) for n, y in values if y is not None]
                    lines += [Line(label, system, points)] if points else []
    return [_chart(TRAINING_CURVES[key], "epoch", lines) for key, lines in curves.items() if lines]
