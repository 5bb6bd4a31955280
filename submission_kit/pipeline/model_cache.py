"""Fitted models, shared between runs through the cache."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from submission_kit.captioners.base import Captioner, Labelled, fit_here
from submission_kit.networks import devices
from submission_kit.store.cache import section
from submission_kit.store.folders import copy_contents, ensure_entry, is_intact, remove_leftovers


@dataclass
class ModelCache:
    """With `refresh`, what other runs left is fitted again and replaced."""

    refresh: bool = False
    _fresh: set[Path] = field(default_factory=set)

    def fit(self, captioner: Captioner, data: Labelled) -> None:
        """Fit, unless the cache holds what that would leave in the captioner's folder."""
        if not captioner.cached:
            fit_uncached(captioner, data)
            return
        entry = section("models") / f"{type(captioner).__name__}-{captioner.key(data)}"
        stale = self.refresh and entry not in self._fresh
        if devices.all_agree(not stale and is_intact(entry)):
            copy_contents(entry, captioner.folder)
            remove_leftovers(captioner.folder)
        else:
            fit_uncached(captioner, data)
            ensure_entry(entry, partial(copy_contents, captioner.folder), replace=stale)
            self._fresh.add(entry)


def fit_uncached(captioner: Captioner, data: Labelled) -> None:
    fit_here(captioner, data)
    remove_leftovers(captioner.folder)
