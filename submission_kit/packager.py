"""Predictions in, a file that the edition's server accepts out."""

import filecmp
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from evaluator.editions import (
    ARCHIVE_MEMBER,
    EDITIONS,
    HEADERS,
    Edition,
    find_edition,
    years_in_ids,
)
from evaluator.errors import InputError, first_few
from evaluator.files import StrPath, atomic_path
from evaluator.formats.caption_files import Captions, as_captions, one_line
from evaluator.formats.concept_lists import split_concepts
from evaluator.formats.ids import IMAGE_SUFFIXES, in_order
from evaluator.formats.official_ids import Ids, official_ids, order_notes
from evaluator.validation import validate

# With no edition named, the file is TSV, checked by the one TSV server whose code is known.
_DEFAULT_EDITION = 2018
# A blank caption crashes the scoring since 2025. The text metrics take this one for blank.
_PLACEHOLDER = "."


@dataclass(frozen=True)
class Packaged:
    """A submission that was written and validated, and what its sender should know."""

    path: Path
    images: int
    notes: tuple[str, ...]


def package(
    predictions: Captions,
    ids: Ids,
    path: StrPath,
    edition: int | None = None,
    task: str = "captions",
    *,
    split: str | None = None,
    column: str | int | None = None,
    id_column: str | int | None = None,
    by_position: bool = False,
    force: bool = False,
) -> Packaged:
    """Write `predictions` to `path`, with the ids spelled and ordered as `ids` has them.

    Args:
        predictions: A mapping from id to text, a caption file, or a pandas Series or DataFrame.
        ids: The official test ids: a sequence, a file or a folder of images.
        edition: The year whose format to write. By default it is the year in the ids, unless
            `path` ends in `.tsv`; without a year the file is TSV.
        task: `captions` or `concepts`.
        split: The part to read of a file that has several.
        column, id_column, by_position: How to read `predictions`, as for `read_captions`.
        force: Replace a file at `path` that is not an earlier submission for these ids.
    """
    path = Path(path)
    official = official_ids(ids, split)
    years = years_in_ids(official)
    if edition is None and len(years) == 1 and path.suffix.lower() != ".tsv":
        edition = min(years)
    rules = find_edition(edition or _DEFAULT_EDITION, task)
    _check_destination(path, rules, inputs=(predictions, ids))
    predicted, source = as_captions(
        predictions,
        "predictions",
        split,
        concepts=task == "concepts",
        column=column,
        id_column=id_column,
        by_position=by_position,
    )
    texts = in_order(predicted, official, source, "the official list", by_position=by_position)
    clean = _concept_field if task == "concepts" else _caption_field
    fields = {image: clean(text, rules) for image, text in zip(official, texts, strict=True)}
    empty = [image for image, text in fields.items() if not text]
    if task == "captions":
        fields |= dict.fromkeys(empty, _PLACEHOLDER)

    with atomic_path(path) as temporary:
        _write(temporary, fields, rules, task)
        verdict = validate(temporary, official, rules.year, task)
        if verdict.problems or verdict.read != fields:
            problems = " ".join(verdict.problems) or "It would not read the text back whole."
            raise InputError(
                f"Nothing was written: the {rules.year} server would not take {source}. {problems}"
            )
        if not force and not _may_replace(path, temporary, official, rules, task):
            raise InputError(
                f"{path} exists, and may be something other than an earlier submission for these "
                "ids. Write to another file, or pass --force to replace it."
            )

    unsourced = order_notes(official, official, rules.strict)
    notes = [_audience(rules, task, named=edition is not None)]
    notes += [note for note in verdict.notes if note not in unsourced]
    notes += order_notes(ids, official, rules.strict)
    if years and rules.year not in years:
        notes.append(f"The ids are of ImageCLEF {max(years)}: for that server, give that edition.")
    if empty:
        written = f" Each has the caption {_PLACEHOLDER!r}." if task == "captions" else ""
        notes.append(f"Images with no {task}: {first_few(empty)}.{written}")
    if any(image.lower().endswith(IMAGE_SUFFIXES) for image in official):
        notes.append("The ids keep the list's file endings, though servers expect none.")
    return Packaged(path, len(fields), tuple(notes))


def _may_replace(path: Path, new: Path, official: list[str], rules: Edition, task: str) -> bool:
    """Whether writing `path` loses nothing but an earlier submission for the same ids."""
    if not path.exists() or not path.stat().st_size or filecmp.cmp(path, new, shallow=False):
        return True
    # A plain submission looks just like references, so only its name tells them apart.
    is_upload = zipfile.is_zipfile(path) or path.name.lower().startswith("submission")
    return is_upload and validate(path, official, rules.year, task).accepted


def _check_destination(path: Path, rules: Edition, inputs: tuple[object, ...]) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name the file, such as {path / rules.file_name}.")
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not an ordinary file. Name one, such as {rules.file_name}.")
    for given in inputs:
        if isinstance(given, str | PathLike) and _same_file(path, Path(given)):
            raise InputError(f"{path} is one of the inputs. Write the submission to another file.")
    misleading = (".csv", ".tsv", ".txt") if rules.zipped else (".zip",)
    if path.suffix.lower() in misleading:
        raise InputError(
            f"This submission is {rules.form}, which {path.name} would hide. "
            f"Call it {rules.file_name}, or choose another --edition."
        )


def _same_file(first: Path, second: Path) -> bool:
    return first.exists() and second.exists() and first.samefile(second)


def _caption_field(caption: str, rules: Edition) -> str:
    # Tab and pipe files have no quoting: a second separator would cut the caption short.
    return one_line(caption if rules.is_csv else caption.replace(rules.separator, " "))


def _concept_field(concepts: str, rules: Edition) -> str:
    return rules.concepts.separators.join(map(one_line, split_concepts(concepts)))


def _write(path: Path, fields: Mapping[str, str], rules: Edition, task: str) -> None:
    lines = [rules.separator.join(HEADERS[task])] if rules.is_csv else []
    for image, text in fields.items():
        if rules.is_csv and task == "captions":
            text = _quoted(text)
        if rules.is_csv and ("," in image or '"' in image):
            image = _quoted(image)
        lines.append(f"{image}{rules.separator}{text}")
    content = "".join(f"{line}\n" for line in lines).encode(errors="replace")
    if not rules.zipped:
        path.write_bytes(content)
        return
    # A bare ZipInfo has a fixed date, so the same predictions give the same bytes.
    member = zipfile.ZipInfo(ARCHIVE_MEMBER)
    member.external_attr = 0o644 << 16
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(member, content, zipfile.ZIP_DEFLATED)


def _quoted(field: str) -> str:
    return '"' + field.replace('"', '""') + '"'


def _audience(rules: Edition, task: str, named: bool) -> str:
    """Which editions take this file."""
    if named:
        return f"The file is {rules.form}, for ImageCLEF {rules.year}."
    years = [
        f"{other.year} (inferred)" if task in other.inferred else str(other.year)
        for other in EDITIONS.values()
        if task in other.tasks
        and other.separator == rules.separator
        and (task == "captions" or other.concepts.separators == rules.concepts.separators)
    ]
    return (
        f"The file is {rules.form}, the form of ImageCLEF {', '.join(years)}. "
        "For another year, package it with --edition."
    )
