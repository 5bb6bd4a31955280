"""Which images are present and readable, and the digest of each."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from evaluator.errors import InputError
from evaluator.text.inert import printable
from submission_kit.store.cache import file_digest
from submission_kit.store.file_memo import FileMemo
from submission_kit.store.keys import PIXELS_VERSION

UNREADABLE = "!"
PROBLEMS_LISTED = 50


@dataclass(frozen=True)
class Inventory:
    """The images that are readable, with their digests; missing; or unreadable, with the cause."""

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
    wanted = list(paths)
    if root is None:
        facts = [_examine(path) if path.is_file() else None for path in wanted]
    else:
        # An unreadable image is tried again each time, as a decoder may have been installed.
        group = ("images", PIXELS_VERSION, ascii(root))
        facts = FileMemo(group, _examine, "Checking images", passing=UNREADABLE).facts(wanted)
    digests, missing, unreadable = {}, [], {}
    for path, fact in zip(wanted, facts, strict=True):
        if fact is None:
            missing.append(path)
        elif fact[0] == UNREADABLE:
            unreadable[path] = fact[1:]
        else:
            digests[path] = fact
    return Inventory(digests, list(dict.fromkeys(missing)), unreadable)


def _examine(path: Path) -> str:
    from submission_kit.datasets.images import load_image

    try:
        load_image(path, at_least=1)
    except InputError as error:
        return UNREADABLE + printable(str(error).removeprefix(f"{path}: "))
    return file_digest(path)
