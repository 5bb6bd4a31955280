"""The unit of data, and a collection of them."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from evaluator.errors import first_few

ImageKind = Literal["real", "synthetic", "both"]

Views = tuple[Path, ...]
"""The images of one study. This is all that a captioner learns about a study to caption."""


@dataclass(frozen=True, slots=True)
class Study:
    """One or more images and their labels.

    `concepts` is None where no file has a row for the study, and empty where its row is.
    `manual_concepts` are those that the organisers assigned by hand, and score separately.
    """

    id: str
    images: Views
    caption: str | None = None
    concepts: tuple[str, ...] | None = None
    case: str | None = None
    manual_concepts: tuple[str, ...] | None = None


@dataclass(frozen=True)
class Dataset:
    """Studies in the sets that their publisher gave them.

    Attributes:
        metric, text: how this data set's field scores captions.
        edition: the ImageCLEF year whose submission file a run should write.
        needs_edition: it is a campaign's download of an unknown year, so no upload can be written.
        holds_reports: it is for report generation, which has no campaign and no upload.
        published_as: its name in the papers, if it is the very set that they scored.
        notes: what a reader of results should know, such as studies left out and why.
        files: the file or folder that served each purpose, such as `train captions`.
        ignored: each file or folder that might have held data and was not used, with the reason.
            Paths here and in `files` are relative to `root`.
        test_order: where the order of the test ids came from.
        concept_names: the name of each concept, where the data set gives it.
    """

    name: str
    root: Path
    train: tuple[Study, ...]
    val: tuple[Study, ...] = ()
    test: tuple[Study, ...] = ()
    metric: str = "imageclef"
    text: str | None = None
    edition: int | None = None
    published_as: str | None = None
    notes: tuple[str, ...] = ()
    files: Mapping[str, str] = field(default_factory=dict)
    ignored: Mapping[str, str] = field(default_factory=dict)
    test_order: str | None = None
    concept_names: Mapping[str, str] = field(default_factory=dict)
    needs_edition: bool = False
    holds_reports: bool = False

    @property
    def studies(self) -> tuple[Study, ...]:
        return self.train + self.val + self.test

    def describe_files(self) -> list[str]:
        """Lines that say what was read, in which order the test ids are, and what was left."""
        return describe_files(self.files, self.test_order, self.ignored)


def describe_files(
    files: Mapping[str, str], test_order: str | None, ignored: Mapping[str, str]
) -> list[str]:
    purposes = defaultdict(list)
    for purpose, path in files.items():
        purposes[path].append(purpose)
    lines = [f"Read {path}: {', '.join(served)}" for path, served in purposes.items()]
    if test_order:
        lines.append(f"Order of test ids: {test_order}")
    paths = defaultdict(list)
    for path, reason in ignored.items():
        paths[reason].append(path)
    return lines + [f"Ignored {first_few(left)}: {reason}" for reason, left in paths.items()]
