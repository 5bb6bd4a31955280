"""Applying a text convention to both sides before the COCO metrics."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from os import PathLike

from evaluator.errors import InputError
from evaluator.files import StrPath
from evaluator.formats.caption_files import read_captions
from evaluator.text.preprocessing import (
    r2gen_paper_text,
    r2gen_text,
    r2gen_vocabulary,
    visualgpt_text,
)

Training = Iterable[str] | Mapping[str, str] | StrPath
Cleaner = Callable[[str], str]

_CLEANERS: dict[str, Cleaner] = {"none": str, "visualgpt": visualgpt_text, "r2gen": r2gen_text}
_LINE_BREAK = re.compile(r"\r\n|[\r\n]")


def apply_convention(
    text: str | None,
    candidates: Sequence[str],
    references: Sequence[str],
    training: Training | None = None,
) -> tuple[list[str], list[str]]:
    """The candidates and references as the convention called `text` has them scored."""
    if text in ("r2gen", "r2gen-paper"):
        candidates, references = _unbroken(candidates), _unbroken(references)
    if text != "r2gen-paper":
        clean = _CLEANERS[text or "none"]
        return list(map(clean, candidates)), list(map(clean, references))
    if training is None:
        raise InputError(
            "r2gen-paper builds its vocabulary from the training reports. Give R2Gen's "
            "annotation.json as the references, or name the reports with --training."
        )
    vocabulary = set(r2gen_vocabulary(_unbroken(training_reports(training))))
    return (
        list(map(r2gen_text, candidates)),
        [r2gen_paper_text(reference, vocabulary) for reference in references],
    )


def training_reports(training: Training) -> list[str]:
    if isinstance(training, str | PathLike):
        training = read_captions(training, "train")
    return list(training.values() if isinstance(training, Mapping) else training)


def _unbroken(reports: Iterable[str]) -> list[str]:
    """Line breaks as spaces, as R2Gen treats them in MIMIC-CXR. IU X-Ray has none."""
    return [_LINE_BREAK.sub(" ", report) for report in reports]
