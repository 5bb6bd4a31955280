"""Reading text files, and writing files so that nobody ever sees half of one."""

import io
import json
import os
import secrets
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from evaluator.errors import InputError, first_few

StrPath = str | os.PathLike[str]

LARGEST_FILE = 2 * 1024**3
LARGEST_UNPACKED_FILE = 256 * 1024**2


@contextmanager
def atomic_path(path: StrPath) -> Iterator[Path]:
    """Yield a temporary sibling of `path`, which replaces `path` if the block succeeds."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.stem}.{secrets.token_hex(6)}{path.suffix}")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def read_bytes(path: Path) -> bytes:
    """The content of a file that the user named."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name the file in it that you mean.")
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    if path.stat().st_size > LARGEST_FILE:
        raise InputError(f"{path} is larger than {LARGEST_FILE >> 30} GB, the limit for captions.")
    return path.read_bytes()


def is_litter(name: str) -> bool:
    """Whether a file or folder of this name is hidden, or was left by Finder or Office."""
    return name.startswith((".", "~$")) or name == "__MACOSX"


def is_archive(content: bytes) -> bool:
    return content.startswith((b"PK\x03\x04", b"PK\x05\x06"))


def unpack(content: bytes, path: Path) -> tuple[str, bytes, list[str]]:
    """The name and content of the only file in a zip, and the litter and folders beside it."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            names = archive.namelist()
            if "[Content_Types].xml" in names or "mimetype" in names:
                raise InputError(f"{path} is a workbook or document. Save it as CSV UTF-8.")
            litter = [
                name
                for name in names
                if name.endswith("/") or any(map(is_litter, PurePosixPath(name).parts))
            ]
            names = list((Counter(names) - Counter(litter)).elements())
            if len(names) != 1:
                raise InputError(
                    f"{path} must hold one file and nothing else, "
                    f"but holds {first_few(names) or 'nothing'}."
                )
            if archive.getinfo(names[0]).file_size > LARGEST_UNPACKED_FILE:
                raise InputError(
                    f"{path} unpacks to more than {LARGEST_UNPACKED_FILE >> 20} MB, the limit."
                )
            return names[0], archive.read(names[0]), litter
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
        raise InputError(f"{path} cannot be unpacked ({error}). Zip it again.") from error


def read_lines(path: Path) -> list[str]:
    """The lines of a Unicode text file or of a zip that holds one, each with its line end."""
    content = read_bytes(path)
    if is_archive(content):
        content = unpack(content, path)[1]
    try:
        return list(io.TextIOWrapper(io.BytesIO(content), json.detect_encoding(content)))
    except UnicodeError as error:
        raise InputError(f"{path} is not Unicode text. Save it as UTF-8.") from error


def read_json(path: Path) -> object:
    """The value in a JSON file; for JSON Lines, the list of its values."""
    return parse_json(read_lines(path), path)


def parse_json(lines: Sequence[str], path: Path) -> object:
    """`read_json` for lines that are read already."""
    parse = json.JSONDecoder(object_pairs_hook=_without_repeats).decode
    try:
        if path.suffix.lower() == ".jsonl" or [line[0] for line in lines[:2]] == ["{", "{"]:
            return [parse(line) for line in lines if line.strip()]
        return parse("".join(lines))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} cannot be read as JSON: {error}.") from error


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    # Left alone, `json` keeps the last of two captions for one id without a word.
    members: dict[str, object] = {}
    for key, value in pairs:
        if key in members:
            raise ValueError(f"the key {key!r} is repeated")
        members[key] = value
    return members
