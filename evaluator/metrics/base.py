"""The protocol between a metric and everything that scores, selects or compares by it."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from evaluator import __version__
from evaluator.errors import InputError
from evaluator.metrics.measure import Measure
from evaluator.metrics.ngrams import Tokenizer
from evaluator.text.conventions import Training

Images = Sequence[Sequence[Path]]


@dataclass(frozen=True)
class MetricOptions:
    """What a user may choose about scoring. Each metric reads the options that concern it.

    Attributes:
        edition: The ImageCLEF year whose rules to follow.
        text: The text convention of the COCO metrics.
        training: The training reports, for the convention `r2gen-paper`.
        meteor: Whether the COCO metrics include METEOR, which starts Java.
        model: A hub name or folder, in place of the metric's official model.
        layer: The block of that model whose output is compared.
        precision: `float32` or `bfloat16`, for a metric that runs a model.
    """

    edition: int | None = None
    text: str | None = None
    training: Training | None = None
    meteor: bool = True
    model: str | None = None
    layer: int | None = None
    precision: str = "float32"


class MetricUnavailable(InputError):
    """A metric cannot be computed on this machine. A run goes on without it, and says so."""


class Metric(ABC):
    """A way to score texts against their references. Making one is cheap, and loads no model.

    Attributes:
        titles: Each score's key and its column's title. The first is the main score.
        task: `captions` or `concepts`.
        costly: Scoring takes long, so a run scores a sample and is never selected by it.
        seconds_per_pair: What a costly metric takes, roughly. It sets the size of that sample.
        needs_images: `measure` must be given the images of each pair.
        conventions: The text conventions that it can be computed under, if it offers a choice.
        tokenize: For a metric that counts shared tokens, what splits a text into them.
        orders: The longest run of tokens that it counts.
        stemmed: The tokens are stems, and not words that could be written as they are.
        stand_in: The model that was chosen in place of the metric's own.
        code: A digest of the file that defines a user's metric.
    """

    name: ClassVar[str]
    titles: Mapping[str, str]
    task: ClassVar[str] = "captions"
    costly: ClassVar[bool] = False
    seconds_per_pair: ClassVar[float] = 0.2
    needs_images: ClassVar[bool] = False
    conventions: ClassVar[tuple[str, ...]] = ()
    tokenize: Tokenizer | None = None
    orders: ClassVar[int] = 1
    stemmed: ClassVar[bool] = False
    stand_in: str | None = None
    code: str | None = None

    def __init__(self, options: MetricOptions | None = None) -> None:
        self.options = options or MetricOptions()
        self.stand_in = self.options.model and Path(self.options.model).name

    @property
    def main(self) -> str:
        """The key of the score that ranks runs."""
        return next(iter(self.titles))

    @property
    def signature(self) -> str:
        """Everything besides the data that decides a score."""
        code = {"code": self.code} if self.code else {}
        parts = {"metric": self.name, **self.settings(), **code, "version": __version__}
        return "|".join(f"{key}:{value}" for key, value in parts.items())

    def with_options(self, **changes: Any) -> Self:
        """The same metric with some of its options changed."""
        changed = type(self)(replace(self.options, **changes))
        changed.code = self.code
        return changed

    def trained_on(self, training: Training | None) -> Self:
        """This metric with the training reports, if a convention may need them and it has none."""
        lacks_them = self.conventions and self.options.training is None
        return self.with_options(training=training) if lacks_them else self

    def settings(self) -> Mapping[str, object]:
        """The options that change this metric's scores, for its signature."""
        options = self.options
        chosen = {
            "model": self.stand_in,
            "layer": options.layer,
            "precision": None if options.precision == "float32" else options.precision,
        }
        return {name: value for name, value in chosen.items() if value is not None}

    def notes(self) -> Sequence[str]:
        """What a reader should know about the scores that `measure` last gave."""
        return ()

    def fault(self, candidate: str) -> str | None:
        """Why the organisers' server would refuse to score `candidate`, if it would."""
        return None

    @abstractmethod
    def measure(
        self, candidates: Sequence[str], references: Sequence[str], images: Images | None = None
    ) -> Mapping[str, Measure]:
        """Score each candidate against the reference at its position, under each key."""

    def measure_main(
        self, candidates: Sequence[str], references: Sequence[str], images: Images | None = None
    ) -> Measure:
        """The main score alone, which can be quicker than all of them."""
        return self.measure(candidates, references, images)[self.main]

    def measure_manual(
        self, candidates: Sequence[str], manual: Sequence[str]
    ) -> Mapping[str, Measure]:
        """The scores that are taken against the organisers' manual labels, where those exist."""
        return {}

    def is_complete(self, keys: Collection[str]) -> bool:
        """Whether stored scores with these keys are all that `measure` would give."""
        return True

    def within(self, references: Sequence[str]) -> Metric:
        """This metric for scoring a sample of `references`, as the whole set would score it."""
        return self

    def affordable(self, references: Sequence[str], seconds: float) -> int:
        """How many pairs, from the first on, fit the time. No clock decides, so all runs agree."""
        return min(len(references), int(seconds / self.seconds_per_pair))

    def pairwise(self, candidates: Sequence[str], references: Sequence[str]) -> np.ndarray:
        """The main score of each candidate (a row) against each reference (a column)."""
        repeated = [candidate for candidate in candidates for _ in references]
        scores = self.measure_main(repeated, list(references) * len(candidates)).per_image
        return scores.reshape(len(candidates), len(references))

    def constant_scores(self, candidates: Sequence[str], references: Sequence[str]) -> np.ndarray:
        """The main score that each candidate gets if it is submitted for every reference."""
        everywhere = ([candidate] * len(references) for candidate in candidates)
        return np.array([self.measure_main(texts, references).value for texts in everywhere])
