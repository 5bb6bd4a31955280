"""A kernel or linear head on frozen features, learned from all labelled studies."""

from collections.abc import Sequence
from typing import Annotated, Literal

import msgspec
import numpy as np

from submission_kit.captioners.base import Count, Labelled, Rate, views_of
from submission_kit.captioners.retrieval.fusion import (
    DEFAULT_ENCODERS,
    EncoderNames,
    feature_specs,
    read_centre,
    read_fused,
)
from submission_kit.captioners.retrieval.kernel_ridge import (
    LANDMARKS,
    KernelRidge,
    RidgeProblem,
    kernel,
)
from submission_kit.concepts.base import ConceptDetector, Decoding, DetectorSettings
from submission_kit.concepts.probabilities import (
    Probabilities,
    concept_counts,
    concept_matrix,
    likeliest,
    with_labels,
)
from submission_kit.datasets.dataset import Study, Views
from submission_kit.vision.encoders import FeatureSpec

RIDGES = (0.125, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0)
RIDGE_WITHOUT_DEV = 2.0
STUDIES_TUNED_ON = 4000
STUDIES_PER_BLOCK = 4096


class KernelHeadSettings(DetectorSettings, frozen=True):
    """Kernel ridge regression from fused features to the concepts' presence.

    Attributes:
        encoders: The image encoders whose features are fused.
        kernel: `gaussian`, or `linear` for a linear head.
        sharpness: How fast the Gaussian kernel falls as two studies grow less alike.
        ridge: The penalty that smooths the regression. `tuned` takes the one with the least
            squared error on dev.
        landmarks: How many studies the function is built on. All studies are learned from,
            in time that grows with the square of this number.
        most_concepts: Only so many concepts, the commonest, can be predicted.
    """

    decoding: Decoding = "expected-f1"
    encoders: EncoderNames = DEFAULT_ENCODERS
    kernel: Literal["gaussian", "linear"] = "gaussian"
    sharpness: Rate = 2.0
    ridge: Rate | Literal["tuned"] = "tuned"
    landmarks: Annotated[int, msgspec.Meta(ge=1, le=20_000)] = LANDMARKS
    most_concepts: Count = 4000

    def features(self) -> tuple[FeatureSpec, ...]:
        return feature_specs(self.encoders)


class KernelHead(ConceptDetector[KernelHeadSettings]):
    """The regression, fitted on `train` and tuned on `dev`, then again on all labelled studies."""

    settings_type = KernelHeadSettings
    cached = True

    def learn(self, data: Labelled) -> None:
        train, studies = with_labels(data.train), with_labels(data.everything)
        bank, specs = self.context.bank, self.settings.features()
        centre = read_centre(bank, specs, views_of(train))
        np.save(self.folder / "centre.npy", centre)
        vectors, _ = read_fused(bank, specs, views_of(studies), centre)

        dev = with_labels(data.dev)[:STUDIES_TUNED_ON]
        concepts, problem = self._problem(train, vectors[: len(train)])
        ridge = self.settings.ridge
        if ridge == "tuned":
            dev_vectors = vectors[len(train) : len(train) + len(dev)]
            ridge = _tuned_ridge(problem, dev_vectors, concept_matrix(dev, concepts).toarray())
        self.save("ridge", ridge)
        self._keep("train", concepts, problem.solve(ridge))
        if data.final:
            del problem  # Its matrices need not stay in memory beside the next ones.
            concepts, problem = self._problem(studies, vectors)
            self._keep("final", concepts, problem.solve(ridge))

    def probabilities(self, studies: Sequence[Views], *, final: bool) -> list[Probabilities]:
        stage = "final" if final else "train"
        concepts, centre = self.load(stage, list[str]), np.load(self.folder / "centre.npy")
        with np.load(self.folder / f"{stage}.npz") as arrays:
            model = KernelRidge(**arrays)
        predicted = []
        for start in range(0, len(studies), STUDIES_PER_BLOCK):
            block = studies[start : start + STUDIES_PER_BLOCK]
            vectors, _ = read_fused(self.context.bank, self.settings.features(), block, centre)
            predicted += likeliest(model.predict(vectors).clip(0, 1), concepts)
        return predicted

    def _problem(
        self, studies: Sequence[Study], vectors: np.ndarray
    ) -> tuple[list[str], RidgeProblem]:
        settings = self.settings
        concepts = list(concept_counts(studies))[: settings.most_concepts]
        return concepts, RidgeProblem(
            vectors,
            concept_matrix(studies, concepts),
            sharpness=settings.sharpness if settings.kernel == "gaussian" else 0,
            landmarks=settings.landmarks,
        )

    def _keep(self, stage: str, concepts: list[str], model: KernelRidge) -> None:
        self.save(stage, concepts)
        smaller = model._replace(coefficients=model.coefficients.astype(np.float32))
        np.savez(self.folder / f"{stage}.npz", **smaller._asdict())


def _tuned_ridge(problem: RidgeProblem, vectors: np.ndarray, targets: np.ndarray) -> float:
    """The ridge with the least squared error, which on a small dev is far steadier than F1."""
    if not len(vectors):
        return RIDGE_WITHOUT_DEV
    similar = kernel(vectors, problem.landmarks, problem.sharpness)
    return min(
        RIDGES,
        key=lambda ridge: np.square(similar @ problem.solve(ridge).coefficients - targets).sum(),
    )
