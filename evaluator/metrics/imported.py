"""Per-image scores that another program computed, and the means that ImageCLEF takes of them."""

import re
from collections.abc import Mapping, Sequence
from math import isfinite
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from evaluator.errors import InputError
from evaluator.files import StrPath, read_lines
from evaluator.formats.caption_files import Frame
from evaluator.formats.cells import likeliest_separator, split_lines
from evaluator.formats.columns import heading_key, id_column
from evaluator.formats.ids import describe, in_order, repeated
from evaluator.formats.json_records import frame_records
from evaluator.formats.reading import Reading
from evaluator.metrics.measure import mean_of
from evaluator.metrics.scored import Scores, common_ids

# A file or a DataFrame with a column for each score, or each score's mapping from id to value.
ScoreTable = StrPath | Frame | Mapping[str, Mapping[str, float]]

KNOWN_TITLES = {
    "similarity": "Similarity",
    "umls_f1": "UMLS F1",
    "radgraph": "RadGraph",
    "bertscore": "BERTScore",
    "bleurt": "BLEURT",
    "alignscore": "AlignScore",
}
# Similarity is 2.5 times a cosine. The other known scores stay near or below 1.
_LARGEST_KNOWN_SCORE = 2.5

_RELEVANCE = ("bertscore", "rouge_1", "similarity", "bleurt")
_FACTUALITY = ("alignscore", "umls_f1")
_LAST_EDITION_WITHOUT_MEANS = 2024
_EDITION_WITHOUT_BLEURT = 2025


def read_score_table(table: ScoreTable) -> tuple[dict[str, dict[str, float]], str]:
    """Each column's values by id, and what to call the table in a message."""
    source = str(table) if isinstance(table, str | PathLike) else "the table of scores"
    if isinstance(table, Mapping):
        columns: Mapping[str, Mapping[Any, Any]] = table
    elif isinstance(table, str | PathLike):
        lines = read_lines(Path(table))
        cells = split_lines(lines, likeliest_separator(lines[1:] or lines), source)
        columns = _columns([row for _, row in cells if "".join(row).strip()], source)
    else:
        records = frame_records(table if hasattr(table, "columns") else _one_column(table))
        columns = _columns(
            [list(row) for row in (*records[:1], *map(dict.values, records))], source
        )
    if not columns:
        raise InputError(f"{source} holds no scores. Give each score a column beside `id`.")
    return {
        heading: {
            str(image): _number(cell, f"{source}, {heading} of {image!r}")
            for image, cell in column.items()
        }
        for heading, column in columns.items()
    }, source


def imported_scores(
    columns: Mapping[str, Mapping[str, float]], ids: Sequence[str], source: str
) -> list[Scores]:
    """Each column as a metric, whose score is the mean over `ids`."""
    known = {heading_key(key): key for key in KNOWN_TITLES}
    imported = []
    for heading, column in columns.items():
        key = known.get(heading_key(heading)) or re.sub(r"\W+", "_", heading.lower()).strip("_")
        values = np.array(in_order(column, ids, source, "the references"))
        if key in KNOWN_TITLES and abs(values).max() > _LARGEST_KNOWN_SCORE:
            raise InputError(f"{source}: {heading} goes up to {values.max():g}. Divide it by 100.")
        name, titles = key.replace("_", "-"), {key: KNOWN_TITLES.get(key, heading)}
        signature = f"metric:{name}|source:imported"
        imported.append(Scores(name, signature, tuple(ids), {key: mean_of(values)}, titles, key))
    if twice := repeated(scores.metric for scores in imported):
        raise InputError(f"{source} has two columns for {twice[0]}. Keep one.")
    return imported


def campaign_means(several: Sequence[Scores], edition: int | None) -> list[Scores]:
    """Relevance, factuality and their mean, overall: each only if all its parts are there."""
    if edition and edition <= _LAST_EDITION_WITHOUT_MEANS:
        return []
    # Of two scores with one key, that by the official model counts, or else the first.
    ranked = sorted(several, key=lambda scores: scores.stand_in)
    parts = {scores.main_key: scores for scores in reversed(ranked)}
    relevance = _RELEVANCE[:-1] if edition == _EDITION_WITHOUT_BLEURT else _RELEVANCE
    recipes = {
        "relevance": relevance,
        "factuality": _FACTUALITY,
        "overall": ("relevance", "factuality"),
    }
    means = []
    for name, keys in recipes.items():
        if name not in parts and all(key in parts for key in keys):
            parts[name] = _mean(name, [parts[key] for key in keys])
            means.append(parts[name])
    return means


def _mean(name: str, parts: Sequence[Scores]) -> Scores:
    ids = common_ids(parts)
    values = np.mean([part.on(ids).per_image[part.main_key] for part in parts], axis=0)
    stand_in = any(part.stand_in for part in parts)
    titles = {name: name.capitalize() + (" (stand-in)" if stand_in else "")}
    signature = f"metric:{name}|mean:{','.join(part.titles[part.main_key] for part in parts)}"
    return Scores(name, signature, tuple(ids), {name: mean_of(values)}, titles, name, (), stand_in)


def _one_column(series: Any) -> Any:
    if not getattr(series, "name", None):
        raise InputError("Scores from elsewhere must be a file, a DataFrame or a named Series.")
    return series.to_frame()


def _columns(rows: Sequence[Sequence[Any]], source: str) -> dict[str, dict[str, Any]]:
    """The cells under each heading, by id. The header may stand below a title."""
    for at, row in enumerate(rows):
        headings = [str(heading).strip() for heading in row]
        ids = id_column(headings, Reading(source))
        ids = 0 if ids is None and not headings[0] else ids  # pandas saves its index unnamed.
        if ids is not None and any(headings[:ids] + headings[ids + 1 :]):
            body = rows[at + 1 :]
            break
    else:
        raise InputError(f"{source} needs a header: `id`, and then the name of each score.")
    if ragged := [row for row in body if len(row) != len(headings)]:
        raise InputError(f"{source}: the row of {ragged[0][0]!r} does not fit the header.")
    names = [str(row[ids]).strip() for row in body]
    if twice := repeated(names):
        raise InputError(f"{source}: {describe(twice, 'repeated')}. Keep one row for each image.")
    if twice := repeated(filter(None, headings)):
        raise InputError(f"{source} has two columns for {twice[0]}. Keep one.")
    return {
        heading: dict(zip(names, (row[column] for row in body), strict=True))
        for column, heading in enumerate(headings)
        if heading and column != ids
    }


def _number(cell: object, place: str) -> float:
    try:
        value = float(str(cell).replace(",", "."))  # Some spreadsheets write a decimal comma.
    except ValueError:
        value = float("nan")
    if not isfinite(value):
        raise InputError(
            f"{place}: {str(cell)[:40]!r} is no number. Keep only the ids and the scores, and "
            "give every image a score."
        )
    return value
