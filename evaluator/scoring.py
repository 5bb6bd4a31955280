"""Predictions and references in, scores and their signature out."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

from evaluator.errors import InputError
from evaluator.files import StrPath
from evaluator.formats.caption_files import Captions, as_captions, has_split
from evaluator.formats.ids import bare_id, describe, image_files, in_order
from evaluator.metrics.base import Images, Metric, MetricOptions
from evaluator.metrics.choosing import (
    Asked,
    Models,
    cheap_metric,
    check_together,
    choose_metrics,
    edition_notes,
    listed,
)
from evaluator.metrics.scored import Pairs, joined, score_pairs
from evaluator.metrics.scored import Scores as Scores
from evaluator.text.conventions import Training

Column = str | int | None
# A folder of images that are named by their ids, or each id's file or files.
ImageSource = StrPath | Mapping[str, StrPath | Sequence[StrPath]]


def score(
    predictions: Captions,
    references: Captions,
    metric: Asked = None,
    text: str | None = None,
    *,
    split: str | None = None,
    training: Training | None = None,
    meteor: bool = True,
    edition: int | None = None,
    models: Models | None = None,
    layer: int | None = None,
    precision: str = "float32",
    images: ImageSource | None = None,
    column: Column = None,
    id_column: Column = None,
    reference_column: Column = None,
    reference_id_column: Column = None,
    by_position: bool = False,
) -> Scores:
    """Score one prediction per image against one reference per image.

    Args:
        predictions, references: Mappings from id to text, caption files, or pandas objects.
        metric: A name such as `rouge-1`, `bertscore` or `mine.py:Class`, a `Metric`, or a list of
            them. The default is the edition's cheap metric, or `imageclef`.
        text: For `coco`: `none` (the default), `visualgpt`, `r2gen` or `r2gen-paper`.
        split: The part to read of a file that has several.
        training: The training reports, for `r2gen-paper`. By default, the references' own.
        meteor: Whether `coco` includes METEOR, which starts Java.
        edition: The ImageCLEF year whose rules to follow.
        models: A hub name or folder for each metric whose own model it should replace.
        layer, precision: Which block of a model is compared, and how it is computed.
        images: For a metric that needs them: a folder, or a mapping from id to files.
        column, id_column, reference_column, reference_id_column: Where a table has the texts and
            the ids, by heading or by number from 1.
        by_position: Pair the texts by their order, and not by id.
    """
    training = own_training(references, text) if training is None else training
    options = MetricOptions(edition, text, training, meteor, layer=layer, precision=precision)
    metrics = choose_metrics(listed(metric) or cheap_metric(edition), options, models)
    check_together(metrics, options)

    task = metrics[0].task
    truth, authority = as_captions(
        references,
        "references",
        split,
        concepts=task == "concepts",
        column=reference_column,
        id_column=reference_id_column,
        by_position=by_position,
    )
    pairs = paired(predictions, truth, authority, metrics, split, column, id_column, by_position)
    if images is not None:
        pairs = replace(pairs, images=find_images(images, pairs.ids))
    scores = joined([score_pairs(chosen, pairs) for chosen in metrics])
    notes = edition_notes([chosen.name for chosen in metrics], edition, task)
    return replace(scores, notes=(*notes, *scores.notes))


def paired(
    predictions: Captions,
    references: Mapping[str, str],
    authority: str,
    metrics: Sequence[Metric],
    split: str | None,
    column: Column,
    id_column: Column,
    by_position: bool,
) -> Pairs:
    """Read `predictions`, and put each beside its reference."""
    if not references:
        raise InputError("There are no references to score against.")
    predicted, source = as_captions(
        predictions,
        "predictions",
        split,
        concepts=metrics[0].task == "concepts",
        column=column,
        id_column=id_column,
        by_position=by_position,
    )
    ids = tuple(references)
    candidates = in_order(predicted, ids, source, authority, by_position=by_position)
    for metric in metrics:
        for image, fault in zip(ids, map(metric.fault, candidates), strict=True):
            if fault:
                raise InputError(f"The server would reject {source}, at id {image!r}: {fault}.")
    return Pairs(ids, candidates, list(references.values()))


def find_images(source: ImageSource, ids: Sequence[str]) -> Images:
    """The files of each id. In a folder, an image goes by its name or by its path there."""
    files: dict[str, list[Path]] = defaultdict(list)
    if isinstance(source, Mapping):
        for name, given in source.items():
            views = [given] if isinstance(given, str | PathLike) else given
            files[bare_id(name)] = list(map(Path, views))
    else:
        for path in image_files(source):
            for name in {path.name, path.relative_to(source).as_posix()}:
                files[bare_id(name)].append(path)
    found = [files[bare_id(name)] for name in ids]
    if missing := [name for name, views in zip(ids, found, strict=True) if not views]:
        raise InputError(f"The images lack some of the references: {describe(missing, 'missing')}.")
    if not isinstance(source, Mapping) and (twice := next((v for v in found if v[1:]), None)):
        raise InputError(f"{twice[0]} and {twice[1]} have one id. Name the folder of one split.")
    return found


def own_training(references: Captions | None, text: str | None) -> Training | None:
    """The references' file, if `text` needs training reports and that file holds them."""
    if text != "r2gen-paper" or not isinstance(references, str | PathLike):
        return None
    return references if has_split(references, "train") else None
