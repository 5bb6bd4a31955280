"""The kernel head, corrected for each common concept by a head that looks at single patches."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import ClassVar

import numpy as np

from submission_kit.captioners.base import Count, Labelled, Rate, Settings, views_of
from submission_kit.captioners.neural.image_input import first_views, patches, view_count
from submission_kit.concepts.base import ConceptDetector
from submission_kit.concepts.kernel_head import KernelHead, KernelHeadSettings
from submission_kit.concepts.patch_scorer import BATCH_SIZE, PatchScorer, fit_patch_scorer
from submission_kit.concepts.probabilities import (
    Probabilities,
    concept_counts,
    concept_matrix,
    ranked,
    with_labels,
)
from submission_kit.datasets.dataset import Study, Views
from submission_kit.progress import note
from submission_kit.store.weights import Source
from submission_kit.vision.encoders import FeatureSpec

# The model behind the encoder `DINOv2`, which itself gives no patches.
DINOV2 = "facebook/dinov2-small"
MOST_VIEWS = 2
# Draws a share towards 0 where the held-out studies say little.
SHARE_PENALTY = 1.0


class PatchHeadSettings(KernelHeadSettings, frozen=True):
    """A kernel head on whole images, and a multiple-instance head on their patches.

    Attributes:
        patch_encoder: The encoder whose patches are scored, or `none`. `auto` is DINOv2 if that
            is among `encoders`, and otherwise none.
        patch_concepts: How many concepts, the commonest, are sought in patches.
        epochs: The patch head's passes over the labelled studies.
        most_gigabytes: If the labelled studies' patches would take more of the cache than this,
            the kernel head answers alone.
    """

    patch_encoder: str = "auto"
    patch_concepts: Count = 32
    epochs: Count = 8
    most_gigabytes: Rate = 4.0

    paths: ClassVar[tuple[str, ...]] = (*Settings.paths, "patch_encoder")

    @property
    def patch_spec(self) -> FeatureSpec | None:
        name = self.patch_encoder
        if name == "auto":
            name = DINOV2 if "DINOv2" in self.encoders else "none"
        return None if name == "none" else FeatureSpec(name, patches=True)

    def sources(self) -> tuple[Source, ...]:
        """Patches are not among `features`, as the data's size decides whether they are read."""
        return (*super().sources(), *([self.patch_spec.source] if self.patch_spec else ()))


class PatchHead(ConceptDetector[PatchHeadSettings]):
    """A concept's probability blends the two heads', in shares that held-out studies decide."""

    settings_type = PatchHeadSettings
    cached = True

    @cached_property
    def kernel_head(self) -> KernelHead:
        own = {name: getattr(self.settings, name) for name in KernelHeadSettings.__struct_fields__}
        return KernelHead(KernelHeadSettings(**own), self.context, self.folder / "kernel", {})

    def learn(self, data: Labelled) -> None:
        self.kernel_head.folder.mkdir(exist_ok=True)
        self.kernel_head.learn(data)
        train, dev, val = map(with_labels, (data.train, data.dev, data.val))
        views = view_count(views_of(train), MOST_VIEWS)
        is_used = bool(dev) and self._has_room(views * len(train + dev + val))
        concepts = list(concept_counts(train))[: self.settings.patch_concepts] if is_used else []
        self.save("patches", (concepts, views))
        if not concepts:
            return
        scorer, held_out = self._fitted(train, concepts, views), dev + val if data.final else dev
        whole = self.kernel_head.probabilities(views_of(held_out), final=False)
        before = np.array([[one.get(name, 0) for name in concepts] for one in whole])
        changes = self._scored(scorer, views_of(held_out), views) - before
        errors = concept_matrix(held_out, concepts).toarray() - before
        shares = best_shares(changes[: len(dev)], errors[: len(dev)])
        np.savez(self.folder / "train.npz", shares=shares, **scorer._asdict())
        if data.final:
            scorer, shares = (
                self._fitted(train + held_out, concepts, views),
                best_shares(changes, errors),
            )
            np.savez(self.folder / "final.npz", shares=shares, **scorer._asdict())

    def probabilities(self, studies: Sequence[Views], *, final: bool) -> list[Probabilities]:
        predicted = self.kernel_head.probabilities(studies, final=final)
        concepts, views = self.load("patches", tuple[list[str], int])
        if not concepts:
            return predicted
        with np.load(self.folder / ("final.npz" if final else "train.npz")) as arrays:
            scorer = PatchScorer(*(arrays[name] for name in PatchScorer._fields))
            shares = arrays["shares"].tolist()
        for one, values in zip(
            predicted, self._scored(scorer, studies, views).tolist(), strict=True
        ):
            for name, share, value in zip(concepts, shares, values, strict=True):
                one[name] = (1 - share) * one.get(name, 0) + share * value
        return list(map(ranked, predicted))

    def _has_room(self, images: int) -> bool:
        if (spec := self.settings.patch_spec) is None:
            return False
        gigabytes = 4 * images * math.prod(self.context.bank.shape(spec)) / 1e9
        if gigabytes > self.settings.most_gigabytes:
            note(f"Patches would take {gigabytes:.1f} GB, over most_gigabytes, and are not used")
        return gigabytes <= self.settings.most_gigabytes

    def _reader(self, studies: Sequence[Views], views: int) -> Callable[[np.ndarray], np.ndarray]:
        """Embeds the studies, and gives a function from some of their positions to their maps."""
        bank, spec = self.context.bank, self.settings.patch_spec
        assert spec is not None
        bank.prepare([spec], first_views(studies, views))
        return lambda rows: patches(bank, spec, [studies[row] for row in rows], views)

    def _fitted(self, studies: Sequence[Study], concepts: list[str], views: int) -> PatchScorer:
        epochs = min(self.settings.epochs, self.context.limits.epochs or self.settings.epochs)
        read, targets = self._reader(views_of(studies), views), concept_matrix(studies, concepts)
        return fit_patch_scorer(read, targets.toarray(), epochs, self.context.seed)

    def _scored(self, scorer: PatchScorer, studies: Sequence[Views], views: int) -> np.ndarray:
        read, count = self._reader(studies, views), len(studies)
        batches = np.split(np.arange(count), range(BATCH_SIZE, count, BATCH_SIZE))
        return np.vstack([scorer.predict(read(rows)) for rows in batches])


def best_shares(changes: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """For each column, how much of a change best mends the errors, by penalised least squares."""
    shares = (changes * errors).sum(axis=0) / (np.square(changes).sum(axis=0) + SHARE_PENALTY)
    return shares.clip(0, 1)
