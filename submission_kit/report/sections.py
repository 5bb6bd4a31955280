"""Stored results, grouped into sections whose scores can be compared."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from evaluator.comparison.comparing import Comparison, Row, compare
from evaluator.errors import InputError
from evaluator.formats.caption_files import read_captions
from evaluator.results.record import RECORD_FILE, Result, read_result
from evaluator.scoring import score
from submission_kit.captioners.base import Prediction
from submission_kit.report.charts import Chart, length_chart, line_chart

NEIGHBOURS_SHOWN = 3
RUNS_PLOTTED = 5


@dataclass(frozen=True)
class Section:
    """`ranking` is best first. A control that was not run by name has no result."""

    dataset: str
    notes: list[str]
    comparison: Comparison
    ranking: list[tuple[Row, Result | None]]
    charts: list[Chart]
    browser: dict[str, Any]
    images: dict[str, list[str]]


def find_results(folders: Iterable[Path | str]) -> list[Result]:
    """Every finished run in or below `folders`, trials aside."""
    places = [Path(folder) for folder in folders]
    records = {path.resolve() for place in places for path in place.rglob(RECORD_FILE)}
    found = (read_result(path.parent) for path in sorted(records))
    results = [result for result in found if not result.record.trial]
    if not results:
        raise InputError(
            f"No finished run, other than a trial, is in {', '.join(map(str, places))}. "
            "Make one with `submission-kit run`."
        )
    return results


def sections(results: Sequence[Result]) -> list[Section]:
    """Runs share a section if they share their references and the signature of their scores."""
    groups = defaultdict(list)
    for result in results:
        record = result.record
        split = "test" if "test" in record.scores else record.reported_split
        drawn = () if split == "test" else (record.seed, record.dataset.split)
        groups[split, record.dataset.fingerprint, record.signatures[split], drawn].append(result)
    return [_section(members, split) for (split, *_), members in groups.items()]


def _section(results: list[Result], split: str) -> Section:
    compared = compare([result.folder for result in results], split=split, meteor=False)
    ranking = list(zip(compared.rows, [*results, None], strict=False))
    ranking.sort(key=lambda entry: -entry[0].scores[compared.main].value)
    runs = {row.label: result for row, result in ranking if result}

    first = results[0].folder
    references = read_captions(first / "references" / f"{split}.tsv")
    browsed = {label: _browsed(result, split, references) for label, result in runs.items()}
    plotted = {label: run["texts"] for label, run in list(browsed.items())[:RUNS_PLOTTED]}
    charts = [length_chart({"references": references.values()} | plotted), *_training_charts(runs)]

    shown = set(references)
    shown.update(name for run in browsed.values() for row in run["neighbours"] for name, _ in row)
    paths = json.loads((first / "details" / "images.json").read_bytes())
    captions = {
        name: text
        for table in sorted((first / "references").glob("*.tsv"))
        for name, text in read_captions(table).items()
        if name in shown
    }
    browser = {"ids": list(references), "captions": captions, "runs": list(browsed.items())}
    images = {name: paths[name] for name in sorted(shown)}
    dataset = results[0].record.dataset
    return Section(
        dataset.name, [*dataset.notes, *compared.notes], compared, ranking, charts, browser, images
    )


def _browsed(result: Result, split: str, references: dict[str, str]) -> dict[str, Any]:
    record = result.record
    texts = read_captions(result.folder / f"{split}.tsv")
    scores = score(texts, references, record.metric, record.text, meteor=False).by_id()
    stored = (result.folder / "details" / f"{split}.json").read_bytes()
    details = msgspec.json.decode(stored, type=dict[str, Prediction])

    def closest(prediction: Prediction) -> list[tuple[str, float]]:
        found = {near.id: round(near.similarity, 3) for near in prediction.neighbours}
        return list(found.items())[:NEIGHBOURS_SHOWN]

    return {
        "readable": record.readable,
        "texts": [texts[name] for name in references],
        "scores": [round(100 * (scores[name][record.main_score] or 0), 1) for name in references],
        "neighbours": [closest(details[name]) for name in references],
    }


def _training_charts(runs: dict[str, Result]) -> list[Chart]:
    histories = {
        f"{path.parent.name} in {label}" if path.parent.name != result.record.run else label: (
            json.loads(path.read_bytes())
        )
        for label, result in runs.items()
        for path in sorted(result.folder.glob("model/*/history.json"))
    }
    charts = []
    for key, title in {"loss": "Training loss", "dev_score": "Dev score"}.items():
        series = {
            label: points
            for label, history in histories.items()
            if (points := [(n, row[key]) for n, row in enumerate(history, 1) if key in row])
        }
        charts += [line_chart(title, "epoch", series)] if series else []
    return charts
