"""Captions in JSON: COCO's results and annotations, R2Gen's splits, or a plain id-to-text map."""

from collections.abc import Iterator
from functools import lru_cache

from evaluator.errors import InputError
from evaluator.formats.columns import find_columns
from evaluator.formats.tables import Row

# Thousands of records share one set of field names.
_columns = lru_cache(maxsize=16)(find_columns)


def json_rows(content: object, name: str, concepts: bool = False) -> Iterator[Row]:
    for number, (record, split) in enumerate(_records(content, name), 1):
        place = f"{name}, record {number}"
        if isinstance(record, str | int):
            record = {"id": record}
        columns = _columns(tuple(record), name, concepts) if isinstance(record, dict) else None
        if columns is None or not isinstance(record, dict):
            raise InputError(f'{place}: expected {{"image_id": ..., "caption": ...}}.')
        values = list(record.values())
        image = values[columns.id]
        if not isinstance(image, str | int) or not str(image).strip():
            raise InputError(f"{place}: the id must be text or a whole number, not {image!r}.")
        text = None if columns.text is None else _text(values[columns.text], place, concepts)
        if split is None and columns.split is not None:
            split = str(values[columns.split])
        yield number, str(image).strip(), text, split


def _records(content: object, name: str) -> list[tuple[object, str | None]]:
    match content:
        case list(records) | {"annotations": list(records)}:
            return [(record, None) for record in records]
        case dict() if all(map(_is_split, content.values())):
            return [(record, split) for split, records in content.items() for record in records]
        case dict():
            return [({"id": image, "caption": text}, None) for image, text in content.items()]
    raise InputError(f'{name}: expected a list of {{"image_id": ..., "caption": ...}}.')


def _is_split(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(record, dict) for record in value)


def _text(value: object, place: str, concepts: bool) -> str:
    match value:
        case str(text) | [str(text)]:
            return text
        case list() if concepts and all(isinstance(concept, str) for concept in value):
            return ";".join(value)
    raise InputError(f"{place}: expected one caption as text, found {value!r:.60}.")
