"""What people call the columns of a caption table, or the fields of a JSON record."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from evaluator.errors import InputError, first_few
from evaluator.formats.concept_lists import lists_cuis
from evaluator.formats.reading import Reading

_WORD = re.compile(r"[A-Z]+s?(?![a-z])|[^\W_][^\W_A-Z]*")
_LONGEST_HEADING = 40
# What pandas writes above an id and a text that have no names.
NAMELESS = (["", "0"], ["0", "1"])

# Best first: in COCO's annotations `id` numbers the caption, and `image_id` the image.
_ID_NAMES = (
    "imageid", "imgid", "id", "ids", "imageids", "figureid", "dicomid", "studyid", "uid", "rocoid",
    "imagename", "filename", "image", "images", "img", "file", "figure", "name",
)  # fmt: skip
_OTHER_ID_NAME = re.compile(
    r"(image|img|figure|fig|file|dicom|study|sample|scan|accession)s?"
    r"(id|uid|name|path|file|filename|key|number|no)s?|path|key|identifier"
)
_MADE = "generated|gen|predicted|pred|model"
_TEXT = "caption|report|text|prediction|reference|hypothesis|candidate|output|response|generation"
_CAPTION_NAME = re.compile(
    rf"({_MADE}|reference|ref|gold|true|gt|groundtruth|target|image)?({_TEXT})s?"
    r"|(pred|ref|hyp|gt|gen)s?|predicted|generated|groundtruth|gold|hypotheses"
)
_CONCEPT_NAME = re.compile(rf"({_MADE}|true|gt|gold)?(cui|concept|conceptid|tag)s?")
_ENDS_LIKE_CAPTION = re.compile(rf".+({_TEXT})s?")
_OTHER_NAME = re.compile(
    r"(case|caseid|patient|patientid|description|finding|impression|answer|label)s?"
)
_PREDICTION_NAME = re.compile(r".*(generat|pred|output|hyp|response|candidate).*")
_ASIDE_NAME = re.compile(
    r".*(note|comment|remark|title|licen[cs]e|attribution|source|prompt|question|instruction"
    r"|indication|history|name|author|path|file|link|url|date|time)s?|model|system|method|run"
)


class Columns(NamedTuple):
    """Where a row keeps each thing. A list of ids has no `text`, and a list of texts no `id`."""

    id: int | None
    text: int | None
    split: int | None = None


def heading_key(heading: str) -> str:
    """A heading without its letter case and punctuation, so that `Image ID` is `image_id`."""
    return re.sub(r"[\W_]", "", heading.lower()) if len(heading) <= _LONGEST_HEADING else heading


def id_column(headings: Sequence[str], reading: Reading) -> int | None:
    """The column whose heading is the one asked for, or else a usual name for ids."""
    keys = list(map(heading_key, headings))
    if is_heading(reading.id_column):
        return _named(keys, reading.id_column)
    known = [keys.index(name) for name in _ID_NAMES if name in keys]
    known += [column for column, key in enumerate(keys) if _OTHER_ID_NAME.fullmatch(key)]
    known += [column for column, heading in enumerate(headings) if _ends_in_id(heading)]
    return known[0] if known else None


def text_columns(headings: Sequence[str], reading: Reading, besides: int | None) -> list[int]:
    """The column whose heading is the one asked for, or else those with the best usual name."""
    keys = ["" if at == besides else heading_key(name) for at, name in enumerate(headings)]
    if is_heading(reading.column):
        named = _named(keys, reading.column)
        return [] if named is None else [named]
    kinds = [_CAPTION_NAME, _CONCEPT_NAME][:: -1 if reading.concepts else 1]
    for kind in (*kinds, _ENDS_LIKE_CAPTION, _OTHER_NAME):
        matches = [
            at for at, key in enumerate(keys) if kind.fullmatch(key) and is_brief(headings[at])
        ]
        if matches:
            return matches
    return []


def find_columns(headings: Sequence[str], reading: Reading, place: str) -> Columns:
    """The columns to read under `headings`. Where there is a choice, the user must make it."""
    keys = list(map(heading_key, headings))
    listed = first_few([repr(name.strip()[:_LONGEST_HEADING]) for name in headings], 10)
    ids = numbered(reading.id_column, len(keys), place)
    ids = id_column(headings, reading) if ids is None else ids
    text = numbered(reading.column, len(keys), place)
    texts = text_columns(headings, reading, ids) if text is None else [text]
    for choice, found in ((reading.id_column, ids is not None), (reading.column, texts)):
        if is_heading(choice) and not found:
            raise InputError(f"{place}: there is no column {choice!r}, only {listed}.")

    split = keys.index("split") if "split" in keys else None
    others = [at for at, key in enumerate(keys) if key and at not in (ids, split, *texts)]
    if ids is None and (keys in NAMELESS or not (others or keys[0])):
        ids, others = 0, [at for at in others if at]  # pandas gives its index no heading.
    elif ids is None and not reading.by_position:
        if len(others) != 1 or not texts or _CAPTION_NAME.fullmatch(keys[others[0]]):
            raise InputError(
                f"{place}: none of {listed} is known to be the id. "
                f"{reading.advice('id-column')}{reading.advice_without_ids}"
            )
        ids = others.pop()
    texts = texts or (others if len(others) == 1 else [])
    if len(texts) > 1 and not reading.ids_only:
        raise _undecided([headings[at] for at in texts], reading, place)
    if not texts and others and reading.role:
        raise _undecided([headings[at] for at in others], reading, place)
    return Columns(ids, texts[0] if texts else None, split)


def refuse_rival_predictions(
    headings: Sequence[str], columns: Columns, sample: Sequence[Sequence[object]], reading: Reading
) -> None:
    """Stop if a column with an unknown heading could hold the predictions.

    Under `id,blip2,report`, the known heading is that of the references, which would score 100.
    """
    if reading.role in (None, "references") or reading.column or columns.text is None:
        return
    if _PREDICTION_NAME.fullmatch(heading_key(headings[columns.text])):
        return

    def cells(column: int) -> list[str]:
        values = (row[column] for row in sample if column < len(row))
        return [value for value in values if isinstance(value, str)]

    resembles: Callable[[str], bool] = lists_cuis if reading.concepts else _is_prose
    length = sum(map(len, cells(columns.text)))
    rivals = [
        heading
        for at, heading in enumerate(headings)
        if at not in columns
        and not _ASIDE_NAME.fullmatch(heading_key(heading))
        and 2 * sum(map(resembles, cells(at))) > len(sample)
        and 4 * sum(map(len, cells(at))) > length
    ]
    if rivals:
        raise _undecided([*rivals, headings[columns.text]], reading, reading.source)


def is_heading(choice: str | int | None) -> bool:
    """Whether the user chose a column by its heading, and not by its number."""
    return choice is not None and not str(choice).isdecimal()


def is_brief(cell: str) -> bool:
    """Whether `cell` is short enough for a heading."""
    return len(cell) <= _LONGEST_HEADING and len(cell.split()) <= 3


def numbered(choice: str | int | None, width: int, place: str) -> int | None:
    """The index of the column that the user chose by number, if they did."""
    if choice is None or is_heading(choice):
        return None
    if not 1 <= int(choice) <= width:
        raise InputError(f"{place}: there is no column {choice}. They run from 1 to {width}.")
    return int(choice) - 1


def _named(keys: list[str], choice: str | int | None) -> int | None:
    key = heading_key(str(choice))
    return keys.index(key) if key in keys else None


def _ends_in_id(heading: str) -> bool:
    words = _WORD.findall(heading) if is_brief(heading) else []
    return bool(words) and words[-1].lower() in ("id", "ids", "uid")


def _is_prose(cell: str) -> bool:
    return sum(word[0].isalpha() for word in cell.split()) > 1


def _undecided(headings: Sequence[str], reading: Reading, place: str) -> InputError:
    rivals = " and ".join(repr(heading.strip()[:_LONGEST_HEADING]) for heading in headings[:10])
    return InputError(f"{place}: {rivals} could each be the text. {reading.advice('column')}")
