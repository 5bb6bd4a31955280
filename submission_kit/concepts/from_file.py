"""Concepts that another program has predicted, read from its files, as a member of an ensemble."""

from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from evaluator.errors import InputError, first_few
from evaluator.formats.caption_files import read_captions
from evaluator.formats.concept_lists import split_concepts
from evaluator.formats.ids import bare_id
from submission_kit.captioners.base import Labelled
from submission_kit.concepts.base import ConceptDetector, DetectorSettings
from submission_kit.concepts.probabilities import NO_CONCEPT, Probabilities
from submission_kit.datasets.dataset import Views
from submission_kit.store.weights import LocalFile, Source

HELD_OUT_ADVICE = (
    "A run is also tuned and scored on held-out studies. "
    "Add predictions for the validation set, and run with --split given."
)


class ConceptFileSettings(DetectorSettings, frozen=True, kw_only=True):
    """Predictions from outside the kit.

    Attributes:
        file: A file with an id and its concepts in each row, or a list of such files. It must
            cover the held-out and the test studies. `C0040405:0.9` gives a probability, which
            is otherwise 1.
    """

    file: str | tuple[str, ...]

    paths: ClassVar[tuple[str, ...]] = ("file",)

    @property
    def files(self) -> list[Path]:
        names = [self.file] if isinstance(self.file, str) else self.file
        return [Path(name).expanduser() for name in names]

    def sources(self) -> tuple[Source, ...]:
        return tuple(map(LocalFile, self.files))

    def sources_to_predict(self) -> tuple[Source, ...]:
        return ()


class ConceptFile(ConceptDetector[ConceptFileSettings]):
    """Looks up each study's concepts by its id."""

    settings_type = ConceptFileSettings

    def learn(self, data: Labelled) -> None:
        rows: dict[str, Probabilities] = {}
        for path in self.settings.files:
            for name, text in read_captions(path, concepts=True).items():
                concepts = _parsed(text, f"{path}, id {name}")
                if rows.setdefault(bare_id(name), concepts) != concepts:
                    raise InputError(f"{path} gives {name} a second, different row. Keep one.")
        self.save("rows", rows)

    def probabilities(self, studies: Sequence[Views], *, final: bool) -> list[Probabilities]:
        rows, ids = self.load("rows", dict[str, Probabilities]), self.context.ids
        files = ", ".join(path.name for path in self.settings.files)
        if not all(views[0] in ids for views in studies):
            raise InputError(f"This run reads concepts from {files}, so it cannot tag new images.")
        names = [bare_id(ids[views[0]]) for views in studies]
        if missing := [name for name in names if name not in rows]:
            advice = "Add the test studies." if final else HELD_OUT_ADVICE
            raise InputError(
                f"{files} has no row for {len(missing):,} studies: {first_few(missing)}. {advice}"
            )
        return [rows[name] for name in names]


def _parsed(text: str, place: str) -> Probabilities:
    concepts = {}
    for item in split_concepts(text):
        concept, _, given = (part.strip(" '\"") for part in item.partition(":"))
        try:
            concepts[concept] = float(given or 1)
        except ValueError:
            concepts[concept] = -1
        if not 0 <= concepts[concept] <= 1:
            raise InputError(f"{place}: {item!r} needs a probability from 0 to 1 after the colon.")
    return concepts or {NO_CONCEPT: 1.0}
