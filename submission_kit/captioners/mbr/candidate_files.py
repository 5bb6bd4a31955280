"""A user's own predictions, as a member of a reranker."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from evaluator.errors import InputError, first_few
from evaluator.formats.caption_files import read_candidates
from evaluator.formats.ids import bare_id
from submission_kit.captioners.base import Prediction
from submission_kit.datasets.dataset import Views


def file_candidates(
    path: Path, studies: Sequence[Views], ids: Mapping[Path, str], *, final: bool
) -> list[list[Prediction]]:
    """Each study's texts in the file's order, which is taken to have the best first."""
    rows = read_candidates(path, "test" if final else "val")
    names = _matched(list(rows), list(set(ids.values())))
    texts: dict[str, list[str]] = {}
    for name, found in rows.items():
        texts.setdefault(names[name], []).extend(found)
    wanted = [_plain(ids[views[0]]) for views in studies]
    if missing := [name for name in wanted if name not in texts]:
        advice = (
            "The second of a pair of `files` must cover every image to be captioned."
            if final
            else "The first of a pair of `files` must cover the data set's validation images, "
            'and the run needs split = "given".'
        )
        raise InputError(
            f"{path} has no text for {len(missing):,} of {len(wanted):,} images: "
            f"{first_few(missing)}. {advice}"
        )
    return [[Prediction(text) for text in texts[name] if text.strip()] for name in wanted]


def _matched(names: Sequence[str], ids: Sequence[str]) -> dict[str, str]:
    """The id that each name means. Folders may differ only where no two names differ by them."""
    known = set(map(_plain, ids))
    ours, theirs = (Counter(map(_last, plain)) for plain in (known, set(map(_plain, names))))
    by_last = {_last(name): name for name in known if ours[_last(name)] == theirs[_last(name)] == 1}
    plain = {name: _plain(name) for name in names}
    return {name: p if p in known else by_last.get(_last(p), p) for name, p in plain.items()}


def _plain(name: str) -> str:
    """An id with forward slashes, without an ending or the `val/` that marks one used twice."""
    return bare_id(name.replace("\\", "/")).removeprefix("val/")


def _last(name: str) -> str:
    return name.rpartition("/")[2]
