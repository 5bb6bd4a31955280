"""Data sets with one image per id: the plain layout and the campaigns' downloads."""

from collections import defaultdict
from pathlib import Path

from evaluator.editions import EDITIONS
from evaluator.errors import InputError, first_few
from evaluator.formats.caption_files import read_captions, read_captions_or_ids
from evaluator.formats.ids import bare_id, image_files
from submission_kit.datasets.dataset import Dataset, Study
from submission_kit.datasets.layout import Part, find_layout, split_named_by, unclear
from submission_kit.store.cache import file_digest

# Test images in the two editions that the papers scored. A part of a download is another set.
PUBLISHED_TEST_SIZES = {2018: 9938, 2021: 444}


def read_imageclef(root: Path) -> Dataset:
    layout = find_layout(root)
    images = _ImageIndex(root)
    cases = _by_bare_id(root, layout.cases)
    concepts = _by_bare_id(root, layout.concepts)

    sets = {}
    for split, part in layout.parts().items():
        concepts |= _by_bare_id(root, part.concepts)
        sets[split] = tuple(
            Study(
                id=name,
                images=(images.find(name, split, part),),
                caption=caption,
                concepts=_concept_list(concepts.get(bare_id(name))),
                case=cases.get(bare_id(name), "").strip() or None,
            )
            for name, caption in _rows(root, split, part, images).items()
        )
    _refuse_shared_ids(root, sets)

    edition = layout.edition
    is_published = edition and PUBLISHED_TEST_SIZES.get(edition) == len(sets["test"])
    return Dataset(
        name=layout.name or root.name,
        root=root,
        train=sets["train"],
        val=sets["val"],
        test=sets["test"],
        metric=EDITIONS[edition].metric if edition else "imageclef",
        edition=edition,
        published_as=f"ImageCLEF {edition}" if is_published else None,
    )


class _ImageIndex:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._folders: dict[str | None, dict[str, list[Path]]] = {}

    def within(self, part: Part) -> dict[str, list[Path]]:
        if part.images not in self._folders:
            folder = self.root / (part.images or "")
            if not folder.is_dir():
                raise InputError(f"{folder}: no such folder. Correct `images` in dataset.toml.")
            self._folders[part.images] = defaultdict(list)
            for path in image_files(folder):
                self._folders[part.images][bare_id(path.name)].append(path)
        return self._folders[part.images]

    def in_folders_of(self, split: str, paths: list[Path]) -> list[Path]:
        start = len(self.root.parts)
        return [path for path in paths if split_named_by(Path(*path.parts[start:-1])) == split]

    def find(self, name: str, split: str, part: Part) -> Path:
        """The image of an id, or where it should be. A run that needs it reports its absence."""
        paths = self.within(part).get(bare_id(name))
        if not paths:
            return self.root / (part.images or "images") / f"{bare_id(name)}.jpg"
        if len(paths) > 1:
            exact = [path for path in paths if path.name == name]
            paths = self.in_folders_of(split, exact or paths) or exact or paths
        if len(paths) > 1 and len({file_digest(path) for path in paths}) > 1:
            raise unclear(self.root, f"different images have the id {name}: {first_few(paths)}.")
        return paths[0]


def _rows(root: Path, split: str, part: Part, images: _ImageIndex) -> dict[str, str | None]:
    if part.captions and split == "test":
        return read_captions_or_ids(root / part.captions)
    if part.captions:
        return dict(read_captions(root / part.captions))
    if split != "test":  # The concept task's download may hold nothing else.
        return dict.fromkeys(read_captions(root / part.concepts)) if part.concepts else {}
    return {
        name: None
        for name, paths in images.within(part).items()
        if part.images or images.in_folders_of("test", paths)
    }


def _by_bare_id(root: Path, table: str | None) -> dict[str, str]:
    rows = read_captions(root / table, concepts=True) if table else {}
    return {bare_id(name): text for name, text in rows.items()}


def _concept_list(text: str | None) -> tuple[str, ...] | None:
    if text is None:
        return None
    return tuple(dict.fromkeys(text.upper().replace(",", " ").replace(";", " ").split()))


def _refuse_shared_ids(root: Path, sets: dict[str, tuple[Study, ...]]) -> None:
    """An image in two sets would be captioned from its own caption."""
    owner: dict[Path, str] = {}
    for split, studies in sets.items():
        shared = [study for study in studies if study.images[0] in owner]
        if shared:
            raise InputError(
                f"{root}: {len(shared)} ids are in both {owner[shared[0].images[0]]} and {split}: "
                f"{first_few([study.id for study in shared])}. Keep each in one set."
            )
        owner.update((study.images[0], split) for study in studies)
