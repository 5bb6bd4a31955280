"""Captions in records: COCO's results and annotations, R2Gen's splits, maps and data frames."""

from collections.abc import Iterator, Sequence
from typing import Any

from evaluator.errors import InputError
from evaluator.formats.cells import LINES_TO_SAMPLE
from evaluator.formats.columns import (
    Columns,
    find_columns,
    heading_key,
    id_column,
    refuse_rival_predictions,
    text_columns,
)
from evaluator.formats.reading import Reading, Row
from evaluator.formats.split_names import SPLIT_NAMES, split_name

Record = dict[str, object]


def json_rows(content: object, reading: Reading) -> Iterator[Row]:
    """A row for each record of a JSON value, or for each text if an id may have several."""
    records = [
        (_as_record(record, number, reading), group)
        for number, (record, group) in enumerate(_records(content, reading), 1)
    ]
    known: dict[tuple[str, ...], Columns] = {}
    for number, (record, group) in enumerate(records, 1):
        place, fields = f"{reading.source}, record {number}", tuple(record)
        if fields not in known:
            known[fields] = find_columns(fields, reading, place)
            nearby = records[number - 1 : number + LINES_TO_SAMPLE]
            sample = [list(other.values()) for other, _ in nearby if tuple(other) == fields]
            refuse_rival_predictions(fields, known[fields], sample, reading)
        columns, values = known[fields], list(record.values())
        image = number if columns.id is None else values[columns.id]
        if not isinstance(image, str | int) or not str(image).strip():
            raise InputError(
                f"{place}: the id must be text or a whole number, not {image!r:.60}. "
                + reading.advice("id-column")
            )
        own = None if columns.split is None else str(values[columns.split])
        split = split_of(group, own)
        if columns.text is None or reading.ids_only:
            yield Row(number, str(image).strip(), None, split)
            continue
        for text in _texts(values[columns.text], place, image, reading):
            yield Row(number, str(image).strip(), text, split)


def frame_records(table: Any) -> list[Record]:
    """The rows of a pandas DataFrame or Series. The index is the id, unless a column is."""
    if not hasattr(table, "columns"):
        return [{"id": image, "caption": text} for image, text in table.items()]
    index, headings = str(table.index.name or ""), list(map(str, table.columns))
    rows = zip(table.index.tolist(), table.to_numpy(dtype=object).tolist(), strict=True)
    if len(set(headings)) < len(headings):
        raise InputError("The table has two columns of one name. Keep the one that you mean.")
    if not index and table.index.dtype.kind not in "iu":
        index = "id"  # An index that does not just count the rows names them.
    return [{index: label} | dict(zip(headings, values, strict=True)) for label, values in rows]


def split_of(group: str | None, own: str | None) -> str | None:
    """The split of a record: the key that it stands under, unless only its own field says."""
    name = group if own is None or split_name(group or "") in SPLIT_NAMES else own
    return name and split_name(name)


def _records(content: object, reading: Reading) -> list[tuple[object, str | None]]:
    """Each record, and the key of the list that holds it."""
    match content:
        case list(records) | {"annotations": list(records)}:
            return [(record, None) for record in records]
        case dict() if _is_one_record(content, reading):
            return [(record, None) for record in _transposed(content, reading)]
        case dict() if groups := _groups(content, reading):
            is_split = len(groups) > 1 or split_name(next(iter(groups))) in SPLIT_NAMES
            return [(record, key if is_split else None) for key in groups for record in groups[key]]
        case dict():
            return [
                (_with_id(image, part, reading), None)
                for image, value in content.items()
                for part in (value if value and _is_list_of_records(value) else [value])
            ]
    raise InputError(f'{reading.source}: expected a list of {{"image_id": ..., "caption": ...}}.')


def _groups(content: dict[str, Any], reading: Reading) -> dict[str, list[Record]]:
    """The lists of records that have ids, as in `{"test": [...]}`. Settings may stand beside."""
    lists = {key: value for key, value in content.items() if _is_list_of_records(value)}
    names_split = any(split_name(key) in SPLIT_NAMES for key in lists)
    firsts = [records[0] for records in lists.values() if records]
    have_ids = firsts and all(id_column(list(record), reading) is not None for record in firsts)
    return lists if names_split or have_ids else {}


def _is_list_of_records(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(record, dict) for record in value)


def _is_one_record(content: Record, reading: Reading) -> bool:
    """Whether the keys are headings, as in one record or in what pandas' `to_json` writes."""
    if len(content) > LINES_TO_SAMPLE:
        return False
    ids = id_column(list(content), reading)
    return ids is not None and bool(text_columns(list(content), reading, ids))


def _transposed(content: Record, reading: Reading) -> list[Record]:
    columns: Sequence[Any] = list(content.values())
    if all(isinstance(column, list) for column in columns):
        columns = [dict(enumerate(column)) for column in columns]
    if not all(isinstance(column, dict) for column in columns):
        return [content]
    if any(column.keys() != columns[0].keys() for column in columns):
        raise InputError(f"{reading.source}: its columns do not all have the same rows.")
    return [
        {heading: column[row] for heading, column in zip(content, columns, strict=True)}
        for row in columns[0]
    ]


def _with_id(key: str, value: object, reading: Reading) -> Record:
    """The record for one member of a map. Its key is the id, unless it merely counts records."""
    if not isinstance(value, dict):
        return {"id": key, "caption": value}
    names_id = any(heading_key(field) in ("id", "imageid") for field in value)
    if reading.id_column or (key.isdecimal() and names_id):
        return value
    return {"image_id": key} | {name: part for name, part in value.items() if name != "image_id"}


def _as_record(record: object, number: int, reading: Reading) -> Record:
    if not isinstance(record, dict) and reading.by_position:
        return {"id": number, "caption": record}
    if isinstance(record, str | int):
        return {"id": record}
    if not isinstance(record, dict) or not record:
        raise InputError(
            f'{reading.source}, record {number}: expected {{"image_id": ..., "caption": ...}}.'
        )
    return record


def _texts(value: object, place: str, image: object, reading: Reading) -> list[str]:
    if isinstance(value, str):
        return [value]
    if isinstance(value, list | tuple | set) and all(isinstance(part, str) for part in value):
        if reading.concepts:
            return [";".join(sorted(value) if isinstance(value, set) else value)]
        if len(value) == 1 or (value and reading.several):
            return list(value)
    raise InputError(f"{place}: expected one caption for {image!r:.60}, found {value!r:.60}.")
