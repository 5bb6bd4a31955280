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
    digests: dict[Path, str]
    missing: list[Path]
    unreadable: list[str]

    def require_all(self) -> None:
        problems = self.unreadable + [f"{path}: not found" for path in self.missing]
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
        unreadable=[fact[1:] for fact in facts.values() if fact[0] == UNREADABLE],
    )


def _examine(path: Path) -> str:
    from submission_kit.datasets.images import load_image

    try:
        load_image(path, quick=True)
    except InputError as error:
        return f"{UNREADABLE}{error}"
    return file_digest(path)
