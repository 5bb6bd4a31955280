"""A user's own predictions, as a member of a reranker."""

from collections.abc import Mapping, Sequence
from pathlib import Path, PureWindowsPath

from evaluator.errors import InputError, first_few
from evaluator.formats.caption_files import read_candidates
from evaluator.formats.ids import bare_id
from submission_kit.captioners.base import Prediction
from submission_kit.datasets.dataset import Views


def file_candidates(
    path: Path, studies: Sequence[Views], ids: Mapping[Path, str], *, final: bool
) -> list[list[Prediction]]:
    """Each study's texts in the file's order, which is taken to have the best first."""
    texts: dict[str, list[str]] = {}
    for name, found in read_candidates(path, "test" if final else "val").items():
        texts.setdefault(_bare(name), []).extend(found)
    wanted = [_bare(ids[views[0]]) for views in studies]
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


def _bare(name: str) -> str:
    """An id without its folders, under either kind of slash, and without an image's ending."""
    return bare_id(PureWindowsPath(name).name)
