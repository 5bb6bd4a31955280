"""Which images are present and readable, and the digest of each."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from evaluator.errors import InputError
from submission_kit.store.cache import file_digest
from submission_kit.store.file_memo import FileMemo

UNREADABLE = "!"
PROBLEMS_LISTED = 50


@dataclass(frozen=True)
class Inventory:
    """Each image is in one of three places. An `unreadable` one has the cause, without its path."""

    digests: dict[Path, str]
    missing: list[Path]
    unreadable: dict[Path, str]

    def require_all(self) -> None:
        causes = self.unreadable | dict.fromkeys(self.missing, "not found")
        problems = [f"{path}: {cause}" for path, cause in causes.items()]
        if problems:
            lines = problems[:PROBLEMS_LISTED]
            if len(problems) > len(lines):
                lines.append(f"and {len(problems) - len(lines):,} more")
            raise InputError(
                f"{len(problems):,} of the images cannot be used:\n  "
                + "\n  ".join(lines)
                + "\nReplace these files, or leave them out."
            )


def take_inventory(paths: Iterable[Path], root: Path | None = None) -> Inventory:
    """Examine `paths`. With their data set's `root`, unchanged files are not read again."""
    exists = {path: path.is_file() for path in paths}
    present = [path for path, found in exists.items() if found]
    if root is None:
        facts = {path: _examine(path) for path in present}
    else:
        facts = FileMemo(("images", str(root)), _examine, "Checking images").look_up(present)
    return Inventory(
        digests={path: fact for path, fact in facts.items() if fact[0] != UNREADABLE},
        missing=[path for path, found in exists.items() if not found],
        unreadable={path: fact[1:] for path, fact in facts.items() if fact[0] == UNREADABLE},
    )


def _examine(path: Path) -> str:
    from submission_kit.datasets.images import load_image

    try:
        load_image(path, quick=True)
    except InputError as error:
        return UNREADABLE + str(error).removeprefix(f"{path}: ")
    return file_digest(path)
