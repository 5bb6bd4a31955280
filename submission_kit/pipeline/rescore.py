"""Adding metrics to finished runs."""

from collections.abc import Iterable, Iterator, Mapping
from os import PathLike
from pathlib import Path

from evaluator.errors import InputError
from evaluator.files import StrPath
from evaluator.formats.ids import bare_id
from evaluator.metrics.choosing import Asked, Models
from evaluator.metrics.imported import ScoreTable, imported_scores, read_score_table
from evaluator.results.record import Result, read_result, write_record
from evaluator.results.recording import Report, Reported
from evaluator.results.scores import scored_splits
from submission_kit.pipeline.assessment import Reporting
from submission_kit.pipeline.publish import claimed


def rescore(
    folder: StrPath | Result,
    metric: Asked = None,
    *,
    models: Models | None = None,
    layer: int | None = None,
    precision: str = "float32",
    edition: int | None = None,
    scores: ScoreTable | None = None,
    data: StrPath | None = None,
) -> Result:
    """Score a finished run by more metrics, on all its images, and store them in its folder.

    Args:
        metric, models, layer, precision, edition: As for `evaluator.score`. By default, the
            metrics and rules of the data set's edition.
        scores: Per-image scores from elsewhere, for all the images of one split or of several.
        data: The data set's folder, if a metric needs the images and they have moved.
    """
    reporting = Reporting(metric, models, layer, precision, edition, sampled=False)
    (result,) = rescore_all([folder], reporting, scores, data)
    return result


def rescore_all(
    folders: Iterable[StrPath | Result],
    reporting: Reporting,
    scores: ScoreTable | None = None,
    data: StrPath | None = None,
) -> Iterator[Result]:
    """Yield each run when it is done. A metric that could not be had is an error at the end."""
    paths = [Path(one) if isinstance(one, str | PathLike) else one.folder for one in folders]
    records = [read_result(path).record for path in paths]
    if scores is not None and len(paths) > 1:
        raise InputError("A table of scores belongs to one run. Rescore one folder with each.")
    if scores is not None and reporting.is_default:
        reporting.metric = records[0].metric  # Nothing costly is started unasked.
    for path in paths:
        with claimed(path):
            result = read_result(path)
            imported = [] if scores is None else _import(result, scores)
            record = reporting.assess(result, Path(data) if data else None, imported)
            write_record(result.files.record, record)
        yield Result(result.folder, record)
    if reporting.failures:
        raise InputError("\n".join(reporting.failures))


def _import(result: Result, table: ScoreTable) -> list[Report]:
    """Store the table's scores for each split that it has images of."""
    columns, source = read_score_table(table)
    splits = scored_splits(result)
    split_of = {bare_id(image): name for name, split in splits.items() for image in split.pairs.ids}
    parts: dict[str, dict[str, dict[str, float]]] = {}
    for heading, column in columns.items():
        for image, value in column.items():
            name = _split_of(image, split_of, source, list(splits))
            parts.setdefault(name, {}).setdefault(heading, {})[image] = value
    found = [
        (name, scores)
        for name, part in parts.items()
        for scores in imported_scores(part, splits[name].pairs.ids, source)
    ]
    for name, scores in found:
        splits[name].store.write(scores, splits[name].pairs)
    return [{name: Reported(scores)} for name, scores in found]


def _split_of(image: str, split_of: Mapping[str, str], source: str, splits: list[str]) -> str:
    if name := split_of.get(bare_id(image)) or split_of.get(bare_id(Path(image).name)):
        return name
    raise InputError(
        f"{source} has {image!r}, which is in no split that the run can score "
        f"({', '.join(splits)}). Keep only the rows of those."
    )
