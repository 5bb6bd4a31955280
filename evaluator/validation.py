"""Reading a submission as an edition's server reads it, which forgives far less than the kit."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

from evaluator.editions import ARCHIVE_MEMBER, HEADERS, Edition, find_edition
from evaluator.errors import InputError, first_few
from evaluator.files import StrPath, is_archive, read_bytes, unpack
from evaluator.formats.caption_files import read_ids
from evaluator.formats.ids import bare_id, describe, repeated

Ids = Sequence[str] | StrPath

_CONCEPT_LIST = re.compile(r"(C\d+[;, ]*)+", re.IGNORECASE)


@dataclass
class Verdict:
    """What a server would make of a file.

    `rejections` are its reasons to refuse it. `losses` are text that it would drop without a
    word. `read` is the text that it would score for each id.
    """

    rejections: list[str] = field(default_factory=list)
    losses: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    read: dict[str, str] = field(default_factory=dict)

    @property
    def accepted(self) -> bool:
        return not self.rejections

    @property
    def problems(self) -> list[str]:
        return self.rejections + self.losses


def validate(
    path: StrPath, ids: Ids, edition: int, task: str = "captions", split: str | None = None
) -> Verdict:
    """Check a submission against the official `ids`: a sequence, a file or a folder of images."""
    rules = find_edition(edition, task)
    official = official_ids(ids, split)
    verdict = Verdict(notes=rules.caveats(task))
    text = _text(Path(path), rules, verdict)
    if text is not None:
        rows = _without_header(_rows(text, rules, verdict), rules, task, official, verdict)
        submitted = _read_rows(rows, rules, task, verdict)
        _check_ids(submitted, official, rules, verdict)
        verdict.notes += _wrong_task(verdict.read.values(), task)
    return verdict


def official_ids(ids: Ids, split: str | None = None) -> list[str]:
    official = read_ids(ids, split) if isinstance(ids, str | PathLike) else list(ids)
    if not official:
        raise InputError("The list of ids is empty.")
    if twice := repeated(official):
        raise InputError(f"The list of ids has {describe(twice, 'repeated')}. List each once.")
    return official


def _text(path: Path, rules: Edition, verdict: Verdict) -> str | None:
    content = read_bytes(path)
    if is_archive(content):
        try:
            name, content = unpack(content, path)
        except InputError as error:
            verdict.rejections.append(str(error))
            return None
        if not rules.zipped:
            verdict.rejections.append(f"This edition reads a plain {rules.form} file, not a zip.")
        elif name != ARCHIVE_MEMBER:
            verdict.rejections.append(f"The zip holds {name!r}, but must hold {ARCHIVE_MEMBER}.")
    elif rules.zipped:
        verdict.notes.append(f"Do not upload it bare: zip it, alone, as {ARCHIVE_MEMBER}.")
    try:
        text = content.decode("utf-8")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        verdict.rejections.append(f"Line {line} is not UTF-8. Save the file as UTF-8.")
        return None
    if text.startswith("\ufeff"):
        verdict.rejections.append("The file starts with a BOM. Save it as UTF-8 without one.")
    return text.removeprefix("\ufeff")


def _rows(text: str, rules: Edition, verdict: Verdict) -> Iterator[tuple[int, list[str]]]:
    lines = io.StringIO(text, newline=None)
    if not rules.is_csv:
        separator = rules.separator
        if rules.also_takes_tabs and "\t" in text.partition("\n")[0].partition(separator)[0]:
            separator = "\t"
            verdict.notes.append("One copy of this year's evaluator takes tabs; | is safer.")
        for number, line in enumerate(lines, 1):
            yield number, line.removesuffix("\n").split(separator)
        return
    if rules.strict:
        unquoted = [n for n, line in enumerate(text.splitlines(), 1) if _has_bare_comma(line)]
        _report(verdict.rejections, unquoted, "a text with a comma must be quoted, on one line")
    reader = csv.reader(lines)
    number = 1
    try:
        for cells in reader:
            yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        _report(verdict.rejections, [number], f"not valid CSV ({error}); check its quotes")


def _has_bare_comma(line: str) -> bool:
    text = line.partition(",")[2].strip()
    return "," in text and not (text.startswith('"') and text.endswith('"'))


def _without_header(
    numbered: Iterator[tuple[int, list[str]]],
    rules: Edition,
    task: str,
    official: Sequence[str],
    verdict: Verdict,
) -> list[tuple[int, list[str]]]:
    rows = list(numbered)
    first = rows[0][1] if rows else []
    expected = list(HEADERS[task])
    has_header = bool(first) and first[0].lower() == "id" and first[0] not in official
    if rules.header == "required":
        same_letters = [cell.lower() for cell in first] == [cell.lower() for cell in expected]
        has_header = has_header or same_letters
        if not (first == expected if rules.strict else same_letters):
            _report(verdict.rejections, [1], f"the header must be {','.join(expected)}")
    elif has_header and rules.header == "none":
        _report(verdict.rejections, [1], "this edition takes no header; delete it")
    return rows[1:] if has_header else rows


def _read_rows(
    rows: Sequence[tuple[int, list[str]]], rules: Edition, task: str, verdict: Verdict
) -> list[str]:
    """Fill in what the server reads, and return the ids in the order given."""
    submitted, cut = [], []
    blank: list[int] = []
    unseparated: list[int] = []
    faults: dict[str, list[int]] = {}
    for number, cells in rows:
        if len(cells) < 2:
            (unseparated if "".join(cells).strip() else blank).append(number)
            continue
        submitted.append(cells[0])
        verdict.read[cells[0]] = cells[1]
        if len(cells) > 2 and (rules.strict or "".join(cells[2:]).strip()):
            cut.append(number)
        if task == "concepts" and (fault := rules.concepts.fault(cells[1])):
            faults.setdefault(fault, []).append(number)
    faults["blank, which is not allowed even at the end; delete it"] = blank
    faults[f"no {rules.separator!r} after the id; this edition's file is {rules.form}"] = (
        unseparated
    )
    for fault, numbers in faults.items():
        _report(verdict.rejections, numbers, fault)
    fix = "quote the text" if rules.is_csv else "put a space in its place"
    if rules.strict:
        _report(verdict.rejections, cut, f"more than two fields; {fix}")
    else:
        _report(verdict.losses, cut, f"the text is silently cut at a second separator; {fix}")
    return submitted


def _check_ids(submitted: list[str], official: list[str], rules: Edition, verdict: Verdict) -> None:
    known = set(official)
    unknown = [name for name in verdict.read if name not in known]
    faults = {
        "missing": [name for name in official if name not in verdict.read],
        "unknown": unknown,
        "repeated": repeated(submitted),
    }
    verdict.rejections += [f"{describe(names, fault)}." for fault, names in faults.items() if names]
    if any(bare_id(name.strip(' "')) in known for name in unknown):
        verdict.rejections.append("Ids must match exactly: no file ending, quotes or spaces.")
    if rules.strict and not any(faults.values()) and submitted != official:
        found, wanted = next(p for p in zip(submitted, official, strict=True) if p[0] != p[1])
        verdict.rejections.append(
            f"Ids must follow the official order, but {found!r} stands where {wanted!r} belongs."
        )


def _wrong_task(texts: Iterable[str], task: str) -> list[str]:
    kinds = {"concepts" if _CONCEPT_LIST.fullmatch(text) else "captions" for text in texts if text}
    if not kinds or task in kinds:
        return []
    other = kinds.pop()
    return [f"Every row looks like {other}, not {task}. Did you mean --task {other}?"]


def _report(findings: list[str], lines: Sequence[int], fault: str) -> None:
    if lines:
        findings.append(f"Line{'s' if len(lines) > 1 else ''} {first_few(lines)}: {fault}.")
