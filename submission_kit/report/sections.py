"""Stored results, grouped into sections whose scores can be compared."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec

from evaluator.comparison.comparing import Comparison, Row, compare
from evaluator.errors import InputError
from evaluator.formats.caption_files import read_captions
from evaluator.results.record import Result
from evaluator.scoring import score
from submission_kit.captioners.base import Prediction
from submission_kit.pipeline.outputs import images_of
from submission_kit.report.charts import Chart, length_chart, line_chart
from submission_kit.report.gathering import Gaps, without_folders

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
    images: dict[str, list[Path]]


def sections(results: Sequence[Result], gaps: Gaps, data: Path | None) -> list[Section]:
    """Runs share a section if they share their references and the signature of their scores."""
    groups = defaultdict(list)
    for result in results:
        record = result.record
        split = "test" if "test" in record.scores else record.reported_split
        drawn = () if split == "test" else (record.seed, record.dataset.split)
        with gaps.left_out_on_error(result.folder):
            _check(result, split)
            key = (split, record.dataset.fingerprint, record.signatures[split], drawn)
            groups[key].append(result)
    made = []
    for (split, *_), members in groups.items():
        with gaps.left_out_on_error(members[0].folder):
            made.append(_section(members, split, data))
    return made


def _check(result: Result, split: str) -> None:
    files = result.files
    images_of(result)
    for path in (files.predictions(split), files.references(split), files.constant(split)):
        if len(read_captions(path)) != result.record.dataset.sizes[split]:
            raise InputError(f"{path} is cut short.")
    msgspec.json.decode(files.details(split).read_bytes(), type=dict[str, Prediction])


def _section(results: list[Result], split: str, data: Path | None) -> Section:
    compared = compare([result.folder for result in results], split=split, meteor=False)
    rows = []
    for row in compared.rows:
        scores = {
            key: replace(of, beats=tuple(map(without_folders, of.beats)))
            for key, of in row.scores.items()
        }
        rows.append(replace(row, label=without_folders(row.label), scores=scores))
    ranking = list(zip(rows, [*results, None], strict=False))
    ranking.sort(key=lambda entry: -entry[0].scores[compared.main].value)
    runs = {row.label: result for row, result in ranking if result}

    first = results[0].folder
    references = read_captions(first / "references" / f"{split}.tsv")
    browsed = {label: _browsed(result, split, references) for label, result in runs.items()}
    plotted = {label: run["texts"] for label, run in list(browsed.items())[:RUNS_PLOTTED]}
    charts = [length_chart({"references": references.values()} | plotted), *_training_charts(runs)]

    shown = set(references)
    shown.update(name for run in browsed.values() for row in run["neighbours"] for name, _ in row)
    paths = images_of(results[0], data)
    captions = {
        name: text
        for table in sorted((first / "references").glob("*.tsv"))
        for name, text in read_captions(table).items()
        if name in shown
    } | references
    browser = {"ids": list(references), "captions": captions, "runs": list(browsed.items())}
    images = {name: paths[name] for name in sorted(shown)}
    dataset = results[0].record.dataset
    notes = list(map(without_folders, [*dataset.notes, *compared.notes]))
    return Section(dataset.name, notes, compared, ranking, charts, browser, images)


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
