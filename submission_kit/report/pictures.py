"""The pictures of a report, within a limit on the page's size and on the time to write it."""

import base64
import io
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from joblib import cpu_count

from evaluator.errors import InputError, first_few
from submission_kit.datasets.images import load_image
from submission_kit.pipeline.outputs import images_of
from submission_kit.progress import progress
from submission_kit.report.figures import per_study
from submission_kit.report.gathering import Gaps
from submission_kit.report.runs import Run
from submission_kit.report.sections import Board, Section

# The longest side in pixels: of a study, of a neighbour, and of either once space runs out.
LARGE, MEDIUM, SMALL = 512, 192, 96
MOST_BYTES = 55_000_000
MOST_PICTURES = 22_000
BYTES_OF_A_SMALL_ONE = 1_700
# How many studies lead each order that the page offers.
FIRST_PAGE = 12
LOST = "!"
_BATCH = 128

Images = dict[str, list[Path]]


@dataclass(slots=True)
class _Picture:
    path: Path
    side: int
    dataset: str
    study: str


class Album:
    """Numbers the pictures in the order of their claim to space. Without sections, it is empty.

    `data` is the folder of a data set that has moved.
    """

    def __init__(self, sections: Sequence[Section], gaps: Gaps, data: Path | None = None) -> None:
        self._gaps = gaps
        self._images = _locate([run for of in sections for run in of.runs], gaps, data)
        self._numbers: dict[tuple[str, str], range] = {}
        self._pictures: list[_Picture] = []
        for run, name, side in _by_claim(sections):
            dataset = run.result.record.dataset
            if (dataset.fingerprint, name) not in self._numbers:
                start, views = len(self._pictures), self._images[dataset.fingerprint].get(name, ())
                if start >= MOST_PICTURES:
                    break
                self._pictures += [_Picture(path, side, dataset.name, name) for path in views]
                self._numbers[dataset.fingerprint, name] = range(start, len(self._pictures))

    def numbers(self, run: Run, name: str) -> list[int]:
        """The positions of a study's views in `encoded`. There are none if it is left out."""
        return list(self._numbers.get((run.result.record.dataset.fingerprint, name), ()))

    def encoded(self, room: int) -> tuple[list[str], str | None]:
        """The pictures that fit `room` bytes, and a sentence on what was reduced or left out.

        Each is a JPEG in base 64, or `LOST`.
        """
        pictures, spent, reduced = self._pictures, 0, 0
        jpegs: list[str] = []
        aim = min(MOST_BYTES, 0.9 * room)  # The size of the small ones is only an estimate.
        with (
            ThreadPoolExecutor(cpu_count()) as pool,
            progress("Pictures", len(pictures)) as advance,
        ):
            for start in range(0, len(pictures), _BATCH):
                if spent > room:
                    break
                batch = pictures[start : start + _BATCH]
                if spent + BYTES_OF_A_SMALL_ONE * (len(pictures) - start) > aim:
                    reduced += len(batch)
                    for picture in batch:
                        picture.side = SMALL
                jpegs += pool.map(_encode, batch)
                spent += sum(map(len, jpegs[start:]))
                advance(len(batch))
        self._name_lost([of for of, jpeg in zip(pictures, jpegs, strict=False) if jpeg == LOST])
        is_cut = len(jpegs) < len(pictures) or len(pictures) >= MOST_PICTURES
        return jpegs, _left_out(reduced, len(jpegs), is_cut)

    def _name_lost(self, pictures: Sequence[_Picture]) -> None:
        by_dataset: dict[str, dict[str, None]] = defaultdict(dict)
        for picture in pictures:
            by_dataset[picture.dataset][picture.study] = None
        for dataset, studies in by_dataset.items():
            self._gaps.add(
                f"{dataset}: the images of {first_few(list(studies))} cannot be read. "
                "If the data set has moved, name its folder with --data."
            )


def _left_out(reduced: int, total: int, is_cut: bool) -> str | None:
    if not (reduced or is_cut):
        return None
    rest = ", and any further images are left out" if is_cut else ""
    return (
        f"To keep this page small, {reduced:,} of its {total:,} pictures are reduced to {SMALL} "
        f"pixels{rest}. Each run's best and worst studies are the first to stay large. "
        "Every caption and score is here."
    )


def _encode(picture: _Picture) -> str:
    try:
        image = load_image(picture.path, at_least=picture.side)
    except InputError:
        return LOST
    image.thumbnail((picture.side, picture.side))
    quality = 50 if picture.side == SMALL else 70
    image.save(buffer := io.BytesIO(), "JPEG", quality=quality, optimize=True)
    return base64.b64encode(buffer.getvalue()).decode()


def _locate(runs: Sequence[Run], gaps: Gaps, data: Path | None) -> dict[str, Images]:
    """Each data set's images, by its fingerprint, from the first run that still leads to them."""
    found: dict[str, Images] = defaultdict(dict)
    located: dict[str, Run] = {}
    lost: dict[str, Run] = {}
    for run in runs:
        key = run.result.record.dataset.fingerprint
        if key in lost or key not in found:
            with gaps.left_out_on_error(run.result.files.images):
                found[key], lost[key] = images_of(run.result), run
                if any(path.exists() for views in found[key].values() for path in views):
                    located[key] = lost.pop(key)
    if data:
        # Data sets may name their files alike, and none must get the pictures of another.
        moved = lost or located
        names = {run.result.record.dataset.name for run in moved.values()}
        for key, run in moved.items():
            if len(names) == 1 or run.result.record.dataset.name == data.resolve().name:
                found[key] = images_of(run.result, data)
    return found


def _by_claim(sections: Sequence[Section]) -> Iterator[tuple[Run, str, int]]:
    """The studies that a reader meets first, then all others, and then their neighbours."""
    opening = [section.opening for section in sections]
    others = [board for of in sections for board in of.boards if board not in opening]
    ranked = {board: _first_met(board) for board in [*opening, *others]}
    for board, (first, _) in ranked.items():
        yield from ((board.runs[0], name, LARGE) for name in first)
    later = {name for _, rest in ranked.values() for name in rest}
    for board in opening:
        # One that is a study of another split must not lose its large picture here.
        yield from (of for of in _neighbours(board, ranked[board][0], 1) if of[1] not in later)
    for board, (_, rest) in ranked.items():
        yield from ((board.runs[0], name, LARGE) for name in rest)
    for board, (first, rest) in ranked.items():
        yield from _neighbours(board, [*first, *rest], None)


def _neighbours(
    board: Board, names: Sequence[str], most: int | None
) -> Iterator[tuple[Run, str, int]]:
    for name in names:
        for run in board.runs:
            for near in run.splits[board.split].details[name].neighbours[:most]:
                yield run, near.id, MEDIUM


def _first_met(board: Board) -> tuple[list[str], list[str]]:
    """The studies on the first page of any order, and the rest by their best place in one."""
    places = {name: place for place, name in enumerate(board.ids)}
    if compared := board.comparison:
        row_of = {name: row for row, name in enumerate(compared.ids[compared.main])}
        scored = [name for name in board.ids if name in row_of]
        scores = np.array(list(per_study(compared).values()))[:, [row_of[n] for n in scored]]
        leads = scores[0] - scores[1:2]
        orders = np.vstack([scores, -scores, leads, -leads, -np.ptp(scores, axis=0)])
        best = orders.argsort(kind="stable").argsort().min(axis=0)
        for name, place in zip(scored, best.tolist(), strict=True):
            places[name] = min(places[name], place)
    names = sorted(places, key=places.__getitem__)
    first = sum(place < FIRST_PAGE for place in places.values())
    return names[:first], names[first:]
