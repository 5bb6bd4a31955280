"""The test ids that a submission must hold, and where their order comes from."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path

from evaluator.errors import InputError
from evaluator.files import StrPath
from evaluator.formats.caption_files import read_ids
from evaluator.formats.ids import describe, numeric_order, repeated

Ids = Iterable[str] | StrPath


def official_ids(ids: Ids, split: str | None = None) -> list[str]:
    """The ids in a sequence, a file or a folder of images."""
    official = read_ids(ids, split) if isinstance(ids, str | PathLike) else list(map(str, ids))
    if not official:
        raise InputError("The list of ids is empty.")
    if twice := repeated(official):
        raise InputError(f"The list of ids has {describe(twice, 'repeated')}. List each once.")
    return official


def order_notes(ids: Ids, official: list[str], is_checked: bool) -> list[str]:
    """Where the order of `official` came from. `is_checked` says that the server insists on one."""
    is_path = isinstance(ids, str | PathLike)
    if isinstance(ids, str | PathLike) and Path(ids).is_dir():
        doubt = " If you have the organisers' list, give that instead." if is_checked else ""
        return [f"The ids are in numeric order, from the names of the images in {ids}.{doubt}"]
    if not is_checked:
        return []
    origin = f"The ids are in the order of {ids if is_path else 'the list given'}"
    if official != sorted(official, key=numeric_order):
        return [f"{origin}, which is not numeric, though the server's is thought to be."]
    return [f"{origin}."] if is_path else []
