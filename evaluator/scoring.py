"""Predictions and references in, scores and their signature out."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from math import isnan

import numpy as np

from evaluator.choices import MAIN_SCORES, check_choices
from evaluator.editions import Edition, find_edition
from evaluator.errors import InputError
from evaluator.formats.caption_files import Captions, as_captions, has_split
from evaluator.formats.ids import in_order
from evaluator.metrics.base import MetricOptions
from evaluator.metrics.measure import Measure
from evaluator.metrics.ngrams import Tokenizer
from evaluator.metrics.registry import find_metric
from evaluator.text.conventions import Training
from evaluator.text.preprocessing import imageclef_tokens, imageclef_words, rouge_tokens

TOKENIZERS: dict[str, Tokenizer] = {
    "imageclef": imageclef_tokens,
    "imageclef-2022": imageclef_words,
    "rouge-1": rouge_tokens,
}


@dataclass(frozen=True)
class Scores:
    """Scores on a 0-1 scale. Two are comparable only if their signatures and references match."""

    metric: str
    signature: str
    ids: tuple[str, ...]
    measures: Mapping[str, Measure]
    notes: tuple[str, ...] = ()

    @cached_property
    def values(self) -> dict[str, float]:
        return {key: measure.value for key, measure in self.measures.items()}

    @cached_property
    def per_image(self) -> dict[str, np.ndarray]:
        """In the order of `ids`. NaN marks an image that the metric leaves out."""
        return {key: measure.per_image for key, measure in self.measures.items()}

    @property
    def main(self) -> float:
        """The score that ranks runs under this metric."""
        return self.values[MAIN_SCORES[self.metric]]

    def by_id(self) -> dict[str, dict[str, float | None]]:
        """Each image's scores as plain numbers, with None where the metric leaves it out."""
        columns = {key: scores.tolist() for key, scores in self.per_image.items()}
        return {
            image: {key: None if isnan(of[row]) else of[row] for key, of in columns.items()}
            for row, image in enumerate(self.ids)
        }


def score(
    predictions: Captions,
    references: Captions,
    metric: str = "imageclef",
    text: str | None = None,
    *,
    split: str | None = None,
    training: Training | None = None,
    meteor: bool = True,
    edition: int | None = None,
) -> Scores:
    """Score one prediction per image against one reference per image.

    Args:
        predictions, references: Mappings from id to text, or caption files.
        metric: `imageclef`, `imageclef-2022`, `rouge-1`, `coco` or `concepts`.
        text: For `coco`: `none` (the default), `visualgpt`, `r2gen` or `r2gen-paper`.
        split: The part to read of a file that has several.
        training: The training reports, for `r2gen-paper`. By default, the references' own.
        meteor: Whether `coco` includes METEOR, which starts Java.
        edition: The year whose rules `concepts` follows.
    """
    check_choices(metric, text)
    concepts = metric == "concepts"
    rules = find_edition(edition, "concepts" if concepts else "captions") if edition else None
    truth, authority = as_captions(references, "references", split, concepts=concepts)
    if not truth:
        raise InputError("There are no references to score against.")
    predicted, source = as_captions(predictions, "predictions", split, concepts=concepts)
    ids, wanted = tuple(truth), list(truth.values())
    candidates = in_order(predicted, ids, source, authority)

    if training is None:
        training = own_training(references, text)
    chosen = find_metric(metric, MetricOptions(edition, text, training, meteor))
    for image, candidate in zip(ids, candidates, strict=True):
        if fault := chosen.fault(candidate):
            raise InputError(f"The server would reject {source}, at id {image!r}: {fault}.")
    measures = chosen.measure(candidates, wanted)
    notes = (*_notes(metric, text, rules), *chosen.notes())
    return Scores(metric, chosen.signature, ids, measures, notes)


def own_training(references: Captions, text: str | None) -> Training | None:
    """The references' file, if `text` needs training reports and that file holds them."""
    if text != "r2gen-paper" or isinstance(references, Mapping):
        return None
    return references if has_split(references, "train") else None


def _notes(metric: str, text: str | None, edition: Edition | None) -> list[str]:
    notes = []
    if edition and metric not in (edition.metric, "concepts"):
        notes.append(f"The closest metric to {edition.year}'s is {edition.metric}, not {metric}.")
    if metric == "rouge-1":
        ranking = "BERTScore in 2023 and 2024, and by relevance and factuality from 2025"
        if edition and edition.ranked_by:
            ranking = f"{edition.ranked_by} in {edition.year}"
        notes.append(f"ROUGE-1 is not the ranking score: ImageCLEF ranked by {ranking}.")
    return notes
