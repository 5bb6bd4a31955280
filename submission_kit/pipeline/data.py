"""A data set as runs are planned on it. It is opened and examined only when that is needed."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from evaluator import __version__
from evaluator.collector import collector_paused
from evaluator.errors import first_few
from submission_kit.datasets.dataset import Dataset, Study
from submission_kit.datasets.inventory import Inventory, take_inventory
from submission_kit.datasets.opening import folder_stamp, open_dataset, stamp_covers
from submission_kit.store import keys
from submission_kit.store.file_memo import remembered

# Beyond both of these, unreadable images mean a broken download or a missing decoder.
MOST_UNREADABLE, LARGEST_UNREADABLE_SHARE = 5, 0.05


class Identity(msgspec.Struct, frozen=True):
    """All that it takes to find a stored result."""

    name: str
    metric: str
    edition: int | None
    holds_reports: bool
    fingerprint: str


class Data:
    """`source` is a data set, or else it and `choices` are the arguments of `open_dataset`."""

    def __init__(self, source: Dataset | str | Path, **choices: Any) -> None:
        self.source, self.choices = source, choices

    @cached_property
    def dataset(self) -> Dataset:
        source = self.source
        return source if isinstance(source, Dataset) else open_dataset(source, **self.choices)

    @cached_property
    def identity(self) -> Identity:
        """Remembered while no file of the folder changes, which spares a large set's opening."""
        source = self.source
        if isinstance(source, Dataset):
            return self._identify()

        def if_lasting() -> Identity | None:
            # An unreadable image may become readable without changing, once a decoder is there.
            lasts = not self.inventory.unreadable and stamp_covers(self.dataset)
            return self._identify() if lasts else None

        name = ("identity", ascii(str(source)), ascii(str(Path(source).resolve())), self.choices)
        inputs = (folder_stamp(source), __version__, keys.PIXELS_VERSION)
        kind: Any = Identity | None
        return remembered(name, inputs, kind, if_lasting) or self._identify()

    @cached_property
    def inventory(self) -> Inventory:
        images = (image for study in self.dataset.studies for image in study.images)
        with collector_paused():
            return take_inventory(images, self.dataset.root)

    @cached_property
    def unreadable(self) -> dict[str, str]:
        """The studies that runs go on without, each with the cause."""
        causes = self.inventory.unreadable
        studies = self.dataset.studies if causes and not self._is_broken else ()
        return {s.id: causes[image] for s in studies for image in s.images if image in causes}

    def require_images(self) -> None:
        """A few unreadable images are worked around. A missing one points to a wrong folder."""
        (
            self.inventory if self._is_broken else replace(self.inventory, unreadable={})
        ).require_all()

    def readable(self) -> Dataset:
        """The data set without its unreadable labelled studies. An upload needs every test id.

        Runs that see no image get the same, so that all can be compared.
        """
        dataset, unreadable = self.dataset, self.unreadable
        if not unreadable:
            return dataset
        notes = dataset.notes
        if labelled := [s.id for s in dataset.train + dataset.val if s.id in unreadable]:
            notes += (f"Left out as unreadable ({len(labelled):,}): {first_few(labelled)}.",)
        if test := [study.id for study in dataset.test if study.id in unreadable]:
            notes += (
                f"Unreadable test images, given the constant prediction ({len(test):,}): "
                f"{first_few(test, 20)}.",
            )
        train, val = (
            tuple(study for study in studies if study.id not in unreadable)
            for studies in (dataset.train, dataset.val)
        )
        return replace(dataset, train=train, val=val, notes=notes)

    @property
    def _is_broken(self) -> bool:
        count, readable = len(self.inventory.unreadable), len(self.inventory.digests)
        return count > max(MOST_UNREADABLE, LARGEST_UNREADABLE_SHARE * (count + readable))

    @collector_paused()
    def _identify(self) -> Identity:
        dataset, digests = self.dataset, self.inventory.digests
        sets = [
            [(study.id, study.case, content_of(study, digests)) for study in studies]
            for studies in (dataset.train, dataset.val, dataset.test)
        ]
        manual = [(s.id, s.manual_concepts) for s in dataset.studies if s.manual_concepts]
        fingerprint = keys.fingerprint([*sets, manual] if manual else sets)
        return Identity(
            dataset.name, dataset.metric, dataset.edition, dataset.holds_reports, fingerprint
        )


def content_of(study: Study, digests: Mapping[Path, str]) -> object:
    """What a model can learn from a study."""
    return [digests.get(image) for image in study.images], study.caption, study.concepts
