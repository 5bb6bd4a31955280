"""Predictions and references in, scores and their signature out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import isnan

import numpy as np

from evaluator import __version__
from evaluator.choices import MAIN_SCORES, check_choices
from evaluator.editions import ANY_CONCEPTS, Edition, find_edition
from evaluator.errors import InputError
from evaluator.formats.caption_files import Captions, as_captions, has_split
from evaluator.formats.ids import in_order
from evaluator.metrics.cider import cider_d
from evaluator.metrics.coco_bleu import coco_bleu
from evaluator.metrics.concepts import concept_f1
from evaluator.metrics.imageclef_bleu import imageclef_bleu
from evaluator.metrics.measure import Measure
from evaluator.metrics.meteor import MeteorUnavailable
from evaluator.metrics.meteor import meteor as java_meteor
from evaluator.metrics.ngrams import Tokenizer
from evaluator.metrics.rouge_1 import rouge_1
from evaluator.metrics.rouge_l import rouge_l
from evaluator.text.conventions import Training, apply_convention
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

    notes = _notes(metric, text, rules)
    for texts, name in ((candidates, source), (wanted, authority)):
        if all("\t" in caption for caption in texts):
            notes.append(
                f"Every caption in {name} holds a tab, and was read whole. "
                "If that is another column, add a header that names `id` and `caption`."
            )
    if concepts:
        measures = _concept_measures(candidates, wanted, ids, source, rules)
    elif metric == "coco":
        if training is None:
            training = own_training(references, text)
        candidates, wanted = apply_convention(text, candidates, wanted, training)
        measures = coco_bleu(candidates, wanted)
        if meteor:
            try:
                measures["meteor"] = java_meteor(candidates, wanted)
            except MeteorUnavailable as reason:
                notes.append(f"METEOR is left out: {reason}")
        measures |= {"rouge_l": rouge_l(candidates, wanted), "cider_d": cider_d(candidates, wanted)}
    else:
        compute = rouge_1 if metric == "rouge-1" else imageclef_bleu
        measures = {MAIN_SCORES[metric]: compute(candidates, wanted, TOKENIZERS[metric])}
    return Scores(metric, signature(metric, text, edition), ids, measures, tuple(notes))


def signature(metric: str, text: str | None = None, edition: int | None = None) -> str:
    """Everything besides the data that decides a score."""
    settings = f"text:{text or 'none'}" if metric == "coco" else "text:official"
    if metric == "concepts":
        settings = f"edition:{edition or 'any'}"
    return f"metric:{metric}|{settings}|version:{__version__}"


def own_training(references: Captions, text: str | None) -> Training | None:
    """The references' file, if `text` needs training reports and that file holds them."""
    if text != "r2gen-paper" or isinstance(references, Mapping):
        return None
    return references if has_split(references, "train") else None


def _concept_measures(
    candidates: Sequence[str],
    references: Sequence[str],
    ids: Sequence[str],
    source: str,
    edition: Edition | None,
) -> dict[str, Measure]:
    rules = edition.concepts if edition else ANY_CONCEPTS
    for image, candidate in zip(ids, candidates, strict=True):
        if fault := rules.fault(candidate):
            raise InputError(f"The server would reject {source}, at id {image!r}: {fault}.")
    if not any(map(rules.split, references)):
        raise InputError("No reference has a concept, so this edition's F1 has no image to score.")
    return concept_f1(candidates, references, rules)


def _notes(metric: str, text: str | None, edition: Edition | None) -> list[str]:
    notes = []
    if edition and metric not in (edition.metric, "concepts"):
        notes.append(f"The closest metric to {edition.year}'s is {edition.metric}, not {metric}.")
    if metric == "rouge-1":
        ranking = "BERTScore in 2023 and 2024, and by relevance and factuality from 2025"
        if edition and edition.ranked_by:
            ranking = f"{edition.ranked_by} in {edition.year}"
        notes.append(f"ROUGE-1 is not the ranking score: ImageCLEF ranked by {ranking}.")
    if metric == "coco" and text is None:
        notes.append(
            "The text is scored as it is. Published IU X-Ray tables use --text r2gen-paper."
        )
    return notes
