"""Finding the runs for a report, and naming what cannot be shown."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import msgspec

from evaluator.comparison.entries import without_folders
from evaluator.errors import InputError
from evaluator.results.folder import RECORD, RunFiles
from evaluator.results.record import Result, read_result
from evaluator.text.inert import printable
from submission_kit.progress import note


class Gaps:
    """What a report lacks. The terminal is told whole paths, and the page only their ends."""

    def __init__(self, places: Sequence[Path]) -> None:
        self.lines: list[str] = []
        parents = [re.escape(str(place.parent)) for place in places if place.parent.name]
        parents.sort(key=len, reverse=True)
        self._above_places = re.compile(rf"(?:{'|'.join(parents) or '(?!)'})[/\\]")

    def add(self, message: str) -> None:
        line = without_folders(self._above_places.sub("", message))
        if line not in self.lines:
            note(printable(message))
            self.lines.append(line)

    @contextmanager
    def left_out_on_error(self, what: object) -> Iterator[None]:
        """Name `what` as left out if the block cannot read it, and go on after the block."""
        try:
            yield
        except (InputError, OSError, msgspec.DecodeError) as error:
            self.add(
                f"Left out: {error}" if str(what) in str(error) else f"Left out: {what}: {error}"
            )


def find_results(places: Sequence[Path], gaps: Gaps) -> list[Result]:
    """Every finished run in or below `places`. Trials are passed over, unless one is named."""
    results: dict[Path, Result] = {}
    for place in places:
        place = place.parent if place.name == RECORD else place
        folders = sorted(set(map(_run_folder, _records(place, gaps)))) if place.is_dir() else []
        if not folders:
            cause = "holds no finished run" if place.is_dir() else "is not a folder"
            gaps.add(f"Left out: {place} {cause if place.exists() else 'does not exist'}.")
        trials = 0
        for folder in folders:
            with gaps.left_out_on_error(folder):
                result = read_result(folder)
                if result.record.trial:
                    trials += 1
                else:
                    results.setdefault(folder.resolve(), result)
        if trials and trials == len(folders):
            gaps.add(f"Left out: {place} holds only trials, whose scores mean nothing.")
    return list(results.values())


def _records(place: Path, gaps: Gaps) -> Iterator[Path]:
    """Links to folders are followed, each once."""

    def name_unreadable(error: OSError) -> None:
        gaps.add(f"Left out: {error.filename} cannot be read: {error.strerror}.")

    visited = set()
    for folder, subfolders, names in os.walk(place, onerror=name_unreadable, followlinks=True):
        if (real := os.path.realpath(folder)) in visited:
            subfolders.clear()
        elif RECORD in names:
            yield Path(folder, RECORD)
        visited.add(real)


def _run_folder(record: Path) -> Path:
    """A record may stand one folder down, where a kill interrupted its move into place."""
    above = RunFiles(record.parent.parent)
    return above.path if record.parent == above.incoming else record.parent
