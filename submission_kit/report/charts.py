"""Line charts, laid out for the page's inline SVG."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

WIDTH, HEIGHT = 380, 150
LENGTH_BINS = 20

Points = Sequence[tuple[float, float]]


@dataclass(frozen=True)
class Chart:
    """`lines` holds each label's SVG points. The ticks are positions with their text."""

    title: str
    x_label: str
    lines: dict[str, str]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


def line_chart(title: str, x_label: str, series: Mapping[str, Points]) -> Chart:
    xs, ys = np.array([point for points in series.values() for point in points]).T
    left, span, top = xs.min(), np.ptp(xs) or 1, ys.max() or 1

    def across(x: float) -> float:
        return round(WIDTH * (x - left) / span, 1)

    def down(y: float) -> float:
        return round(HEIGHT * (1 - y / top), 1)

    return Chart(
        title,
        x_label,
        {
            label: " ".join(f"{across(x)},{down(y)}" for x, y in points)
            for label, points in series.items()
        },
        [(across(x), str(x)) for x in np.unique(np.linspace(left, xs.max(), 5).astype(int))],
        [(down(y), f"{y:.3g}") for y in np.linspace(0, top, 3)],
    )


def length_chart(captions: Mapping[str, Iterable[str]]) -> Chart:
    """The share of captions at each length. The longest hundredth go into the last bin."""
    lengths = {label: [len(text.split()) for text in texts] for label, texts in captions.items()}
    longest = int(max(np.percentile(counts, 99) for counts in lengths.values()))
    step = longest // LENGTH_BINS + 1
    series = {}
    for label, counts in lengths.items():
        bins = Counter(min(count, longest) // step for count in counts)
        series[label] = [
            (n * step, 100 * bins[n] / len(counts)) for n in range(longest // step + 2)
        ]
    return line_chart("Caption lengths, % of captions", "words", series)
