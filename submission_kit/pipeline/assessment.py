"""Scoring a run's predictions, with the controls that say what the scores are worth."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from evaluator.choices import TEXT_CONVENTIONS
from evaluator.comparison.controls import shuffled_score, verbatim_share
from evaluator.results.record import Controls, ConventionRecord
from evaluator.scoring import Scores, score
from submission_kit.captioners.base import captions_of
from submission_kit.datasets.dataset import Study
from submission_kit.pipeline.planning import Plan

Texts = Mapping[str, str]


@dataclass
class Assessment:
    reported_split: str
    scores: dict[str, dict[str, float]] = field(default_factory=dict)
    signatures: dict[str, str] = field(default_factory=dict)
    controls: dict[str, Controls] = field(default_factory=dict)
    conventions: dict[str, ConventionRecord] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def references_of(studies: Sequence[Study]) -> dict[str, str] | None:
    """None where the captions are withheld, as a campaign's test captions are."""
    captions = [study.caption for study in studies]
    if None in captions or not any(captions):
        return None
    return {study.id: study.caption or "" for study in studies}


def assess(plan: Plan, predicted: Mapping[str, Texts], constant: Mapping[str, Texts]) -> Assessment:
    metric, text, parts = plan.dataset.metric, plan.dataset.text, plan.partition
    known = {
        split: references
        for split, studies in parts.held_out().items()
        if (references := references_of(studies))
    }
    result = Assessment(next((split for split in ("val", "test") if split in known), "dev"))
    training = captions_of(parts.train)

    def scored(texts: Mapping[str, Texts], split: str, convention: str | None) -> Scores:
        # METEOR takes seconds to start, so it is kept for the figures that go into a paper.
        meteor = texts is predicted and split == result.reported_split and not plan.options.trial
        return score(
            texts[split], known[split], metric, convention, training=training, meteor=meteor
        )

    for split, references in known.items():
        own, blind = scored(predicted, split, text), scored(constant, split, text)
        result.scores[split], result.signatures[split] = dict(own.values), own.signature
        result.notes += [note for note in own.notes if note not in result.notes]
        # A test caption may be retrieved from any labelled study, the others from `train` alone.
        seen = captions_of(parts.train + parts.dev + parts.val) if split == "test" else training
        result.controls[split] = Controls(
            constant=blind.values,
            shuffled=shuffled_score(predicted[split], references, metric, text),
            references_in_training=verbatim_share(list(references.values()), seen),
        )
        if metric == "coco" and split == result.reported_split:
            for name in TEXT_CONVENTIONS:
                under = own if name == text else scored(predicted, split, name)
                result.conventions[name] = ConventionRecord(
                    under.values, scored(constant, split, name).values, under.signature
                )
    return result
