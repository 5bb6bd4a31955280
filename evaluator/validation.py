"""Reading a submission as an edition's server reads it, which forgives far less than the kit."""

import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from evaluator.editions import ARCHIVE_MEMBER, HEADERS, Edition, find_edition
from evaluator.errors import InputError, first_few
from evaluator.files import StrPath, is_archive, read_bytes, unpack
from evaluator.formats.cells import InvalidRow, Line, csv_rows
from evaluator.formats.concept_lists import lists_cuis
from evaluator.formats.ids import bare_id, describe, repeated
from evaluator.formats.official_ids import Ids, official_ids, order_notes


@dataclass
class Verdict:
    """What a server would make of a file.

    `rejections` are its reasons to refuse it or to fail on it. `losses` are text that it would
    drop or misread without a word.
    `read` is the text that it would score for each id.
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
    verdict = Verdict(notes=rules.caveats(task) + order_notes(ids, official, rules.strict))
    text = _text(Path(path), rules, verdict)
    if text is None:
        return verdict
    loose = task == "concepts" and rules.concepts.loose_rows
    # A loose reader skips any row with `ID` in its first field, so a BOM there does no harm.
    if text.startswith("\ufeff") and not (loose and text.startswith("\ufeffID,")):
        verdict.rejections.append("The file starts with a BOM. Save it as UTF-8 without one.")
    text = text.removeprefix("\ufeff")
    rows = list(_rows(text, rules, verdict))
    if rules.strict:
        _check_lines(text, len(rows), verdict)
    if loose:
        rows = _loose_rows(rows, official, verdict)
    else:
        rows = _without_header(rows, rules, task, official, verdict)
    rows = _two_fields(rows, rules, verdict)
    verdict.read = {cells[0]: cells[1] for _, cells in rows}
    (_check_concepts if task == "concepts" else _check_captions)(rows, rules, verdict)
    _check_ids([cells[0] for _, cells in rows], official, rules, verdict)
    verdict.notes += _wrong_task(verdict.read.values(), task)
    return verdict


def _text(path: Path, rules: Edition, verdict: Verdict) -> str | None:
    content = read_bytes(path)
    if is_archive(content):
        try:
            name, content, litter = unpack(content, path)
        except InputError as error:
            verdict.rejections.append(str(error))
            return None
        if not rules.zipped:
            verdict.rejections.append(f"This edition reads a plain {rules.form} file, not a zip.")
        elif name != ARCHIVE_MEMBER:
            verdict.rejections.append(f"The zip holds {name!r}, but must hold {ARCHIVE_MEMBER}.")
        elif litter:
            verdict.rejections.append(
                f"The zip must hold {ARCHIVE_MEMBER} and nothing else, but also holds "
                f"{first_few(litter)}, as Finder's zips do."
            )
    elif rules.zipped:
        verdict.notes.append(f"Do not upload it bare: zip it, alone, as {ARCHIVE_MEMBER}.")
    try:
        return content.decode("utf-8")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        verdict.rejections.append(f"Line {line} is not UTF-8. Save the file as UTF-8.")
        return None


def _rows(text: str, rules: Edition, verdict: Verdict) -> Iterator[Line]:
    lines = io.StringIO(text, newline=None)
    if not rules.is_csv:
        separator = rules.separator
        if rules.also_takes_tabs and "\t" in text.partition("\n")[0].partition(separator)[0]:
            separator = "\t"
            verdict.notes.append("One copy of this year's evaluator takes tabs; | is safer.")
        for number, line in enumerate(lines, 1):
            yield number, line.removesuffix("\n").split(separator)
        return
    try:
        yield from csv_rows(lines, ",", strict=False)
    except InvalidRow as error:
        _report(verdict.rejections, [error.line], f"not valid CSV ({error}); check its quotes")


def _check_lines(text: str, rows: int, verdict: Verdict) -> None:
    """A strict server also checks the raw lines, which it cuts wherever `splitlines` does."""
    lines = list(enumerate(text.splitlines(), 1))
    blank = [number for number, line in lines if not line.strip()]
    _report(
        verdict.rejections,
        blank,
        "blank, even if inside quotes or after an unseen break such as a form feed; delete it",
    )
    rests = [(number, line.partition(",")[2]) for number, line in lines[1:rows]]
    unquoted = [n for n, rest in rests if "," in rest and not rest[0] == '"' == rest[-1]]
    _report(
        verdict.rejections,
        unquoted,
        "a text with a comma must be quoted, on one line, with no space outside the quotes",
    )


def _loose_rows(rows: list[Line], official: Sequence[str], verdict: Verdict) -> list[Line]:
    """The rows that `ConceptRules.loose_rows` describes, with two fields each."""
    known = set(official)
    rows = [row for row in rows if not row[1] or "ID" not in row[1][0] or row[1][0] in known]
    if rows and rows[0][1][:1] in (["id"], ["Id"]) and rows[0][1][0] not in known:
        _report(verdict.rejections, [rows.pop(0)[0]], "the header must be ID,CUIs")
    long = [number for number, cells in rows if len(cells) > 2]
    _report(verdict.rejections, long, "more than two fields; put ; between concepts")
    return [(number, [*cells, ""][:2] if cells else []) for number, cells in rows]


def _without_header(
    rows: list[Line], rules: Edition, task: str, official: Sequence[str], verdict: Verdict
) -> list[Line]:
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


def _two_fields(rows: Sequence[Line], rules: Edition, verdict: Verdict) -> list[Line]:
    """The rows that have an id and a text."""
    short = {number: "".join(cells).strip() for number, cells in rows if len(cells) < 2}
    if not rules.strict:
        blank = [number for number, text in short.items() if not text]
        _report(verdict.rejections, blank, "blank, which is not allowed even at the end; delete it")
    _report(
        verdict.rejections,
        [number for number, text in short.items() if text],
        f"no {rules.separator!r} after the id; this edition's file is {rules.form}",
    )
    fix = "quote the text" if rules.is_csv else "put a space in its place"
    if rules.strict:
        long = [number for number, cells in rows if len(cells) > 2]
        _report(verdict.rejections, long, f"more than two fields; {fix}")
    else:
        cut = [number for number, cells in rows if "".join(cells[2:]).strip()]
        _report(verdict.losses, cut, f"the text is silently cut at a second separator; {fix}")
    return [row for row in rows if row[0] not in short]


def _check_captions(rows: Sequence[Line], rules: Edition, verdict: Verdict) -> None:
    blank = [number for number, cells in rows if not cells[1].strip()]
    if rules.takes_blanks:
        _report(verdict.notes, blank, "a blank caption, which scores 0")
    else:
        _report(verdict.rejections, blank, "a blank caption, which crashes the scoring; write `.`")


def _check_concepts(rows: Sequence[Line], rules: Edition, verdict: Verdict) -> None:
    faults: dict[str, list[int]] = {}
    joined = []
    for number, (_, concepts, *_) in rows:
        if rules.strict and concepts != concepts.strip():
            faults.setdefault("a space before or after the concepts; delete it", []).append(number)
        elif fault := rules.concepts.fault(concepts):
            faults.setdefault(fault, []).append(number)
        elif rules.concepts.runs_together(concepts):
            joined.append(number)
    for fault, numbers in faults.items():
        _report(verdict.rejections, numbers, fault)
    separator = rules.concepts.separators
    _report(verdict.losses, joined, f"several concepts are read as one; put {separator} between")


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
    kinds = {"concepts" if lists_cuis(text) else "captions" for text in texts if text}
    if not kinds or task in kinds:
        return []
    other = kinds.pop()
    return [f"Every row looks like {other}, not {task}. Did you mean --task {other}?"]


def _report(findings: list[str], lines: Sequence[int], fault: str) -> None:
    if lines:
        findings.append(f"Line{'s' if len(lines) > 1 else ''} {first_few(lines)}: {fault}.")
