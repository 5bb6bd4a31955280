"""Train the full-size R2Gen and M2T on IU X-Ray's reports, without their images.

    python -m benchmarks.image_blind annotation.json [--only iu-r2gen] [--patches blank]

Every study is two patches that say nothing of it: its own seeded noise, or zeros. The test BLEU-4
is therefore an image-blind figure, and no reproduction of a published one. Both networks learn
R2Gen's text by cross-entropy, and keep their best epoch on validation. A killed training resumes.
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np

from evaluator.choices import TEXT_CONVENTIONS
from evaluator.metrics.base import MetricOptions
from evaluator.metrics.registry import find_metric
from evaluator.scoring import score
from submission_kit.captioners.base import Context, Labelled, captions_of, views_of
from submission_kit.datasets.opening import open_dataset
from submission_kit.definitions.graph import resolve_graph
from submission_kit.vision.encoders import FeatureSpec
from submission_kit.vision.feature_bank import FeatureBank

BLIND = {"fine_tune_cnn": False, "self_critical": False, "text": "r2gen", "patience": 51}
RUNS = {"iu-r2gen": BLIND, "iu-m2t-tuned": BLIND | {"batch_size": 16}}
STRENGTHS = {"noise": 1.0, "blank": 0.0}


class Uninformative(FeatureBank):
    """An image's name is the seed of its noise."""

    def __init__(self, strength: float) -> None:
        super().__init__({}, {})
        self.strength = strength

    def shape(self, spec: FeatureSpec) -> tuple[int, ...]:
        return (2, spec.architecture.width)

    def read(self, spec: FeatureSpec, images: Sequence[Path]) -> np.ndarray:
        draws = (np.random.default_rng(int(image.name)) for image in images)
        return self.strength * np.stack([draw.random(self.shape(spec), "f") for draw in draws])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("annotation", type=Path)
    parser.add_argument("--only", choices=RUNS, nargs="+", default=list(RUNS))
    parser.add_argument("--epochs", type=int, default=8)
    parser.add_argument("--patches", choices=STRENGTHS, default="noise")
    parser.add_argument("--out", type=Path, default=Path("out/image-blind"))
    options = parser.parse_args()

    dataset, seeds = open_dataset(options.annotation), count()
    train, dev, test = (
        [replace(study, images=(Path(str(next(seeds))),)) for study in studies]
        for studies in (dataset.train, dataset.val, dataset.test)
    )
    references = {study.id: study.caption or "" for study in test}
    bank = Uninformative(STRENGTHS[options.patches])
    context = Context(
        bank=bank, weights={}, selection=find_metric("coco", MetricOptions(text="r2gen"))
    )
    folder = options.out / f"{options.patches}-{options.epochs}"
    runs = {"constant": {}} | {run: RUNS[run] | {"epochs": options.epochs} for run in options.only}
    for run, settings in runs.items():
        node = resolve_graph(run, settings).root
        captioner = node.kind(node.settings, context, folder / run, {})
        context.fit(captioner, Labelled(train, dev, ()))
        texts = [prediction.text for prediction in captioner.predict(views_of(test), final=True)]
        predicted = dict(zip(references, texts, strict=True))
        print(f"{run}, image-blind: {len(set(texts))} different reports, such as: {texts[0]}")
        for text in TEXT_CONVENTIONS:
            found = score(
                predicted, references, "coco", text, training=captions_of(train), meteor=False
            )
            print(f"  test BLEU-4, text {text:<12}{found.values['bleu_4']:.3f}", flush=True)


if __name__ == "__main__":
    main()
