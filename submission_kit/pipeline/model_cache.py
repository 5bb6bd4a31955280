"""Fitted models, shared between runs through the cache."""

from dataclasses import dataclass
from functools import partial

from evaluator.results.folder import RunFiles
from submission_kit.captioners.base import Captioner, Labelled, fit_here
from submission_kit.networks import devices
from submission_kit.store.cache import section
from submission_kit.store.folders import copy_contents, ensure_entry, is_intact, remove_leftovers


@dataclass(frozen=True)
class ModelCache:
    """With `refresh`, each model is fitted again and replaced, but not twice after a kill."""

    draft: RunFiles
    refresh: bool = False

    def fit(self, captioner: Captioner, data: Labelled) -> None:
        """Fit, unless the cache holds what that would leave in the captioner's folder."""
        if not captioner.cached:
            fit_uncached(captioner, data)
            return
        entry = section("models") / f"{type(captioner).__name__}-{captioner.key(data)}"
        refitted = self.draft.refitted(entry.name)
        stale = self.refresh and not refitted.exists()
        if devices.all_agree(not stale and is_intact(entry)):
            copy_contents(entry, captioner.folder)
        else:
            fit_here(captioner, data)
            ensure_entry(entry, partial(copy_contents, captioner.folder), replace=stale)
            refitted.touch()
        remove_leftovers(captioner.folder)  # Checkpoints go only once the cache has the model.


def fit_uncached(captioner: Captioner, data: Labelled) -> None:
    fit_here(captioner, data)
    remove_leftovers(captioner.folder)
