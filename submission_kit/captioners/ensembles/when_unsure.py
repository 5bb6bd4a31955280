"""One run's caption where it is confident, and another's where it is not."""

from collections.abc import Sequence

import msgspec

from evaluator.errors import InputError
from submission_kit.captioners.base import Captioner, Labelled, Prediction, Settings
from submission_kit.datasets.dataset import Views


class WhenUnsureSettings(Settings, frozen=True):
    """One run's caption, unless that run is unsure of it.

    Attributes:
        first: The run that is asked first.
        fallback: The run that answers where the first is unsure.
        threshold: The least confidence at which the first run's caption stands.
    """

    first: str = "iu-r2gen"
    fallback: str = "iu-1nn-stacked"
    threshold: float = 0.955

    def parents(self) -> tuple[str, ...]:
        return (self.first, self.fallback)


class WhenUnsure(Captioner[WhenUnsureSettings]):
    """Falls back on a second run where the first one's confidence is below a threshold."""

    settings_type = WhenUnsureSettings

    def fit(self, data: Labelled) -> None:
        """The parents have learnt all that there is to learn."""

    def predict(self, studies: Sequence[Views], *, final: bool) -> list[Prediction]:
        both = (
            self.parents[name].predict(studies, final=final) for name in self.settings.parents()
        )
        return [self._choose(*pair) for pair in zip(*both, strict=True)]

    def _choose(self, first: Prediction, fallback: Prediction) -> Prediction:
        if first.confidence is None:
            raise InputError(
                f"{self.settings.first} gives no confidence. Set `first` to a network or a search."
            )
        if first.confidence >= self.settings.threshold:
            return first
        return msgspec.structs.replace(fallback, fallback=True)
