"""What is wrong with a data set, and what would flatter a score on it, before any training."""

import statistics
import string
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import msgspec
import numpy as np
from PIL import Image
from scipy.spatial import KDTree

from evaluator.formats.ids import image_files
from evaluator.text.preprocessing import imageclef_words
from submission_kit.datasets.dataset import Dataset, Study, collector_paused
from submission_kit.datasets.images import load_image
from submission_kit.datasets.inventory import take_inventory
from submission_kit.nearest import normalised
from submission_kit.store.file_memo import FileMemo

THUMBNAIL_SIDE = 16
# The correlation of two thumbnails. Rescaled and recompressed copies reach it.
NEAR_DUPLICATE = 0.998
AXES_SEARCHED = 8

BARE = str.maketrans("", "", string.punctuation)

Sets = Mapping[str, Sequence[Study]]


class CaptionStatistics(msgspec.Struct):
    """The figures of the thesis's chapter 4, over the train and validation sets."""

    captions: int
    words_per_caption: dict[str, float]
    distinct_words: int
    words_seen_once: int
    repeated_captions: int
    commonest_words: list[tuple[str, int]]
    commonest_content_words: list[tuple[str, int]]
    commonest_captions: list[tuple[str, int]]


class Audit(msgspec.Struct):
    """Each duplicate is a group of `set/id` names that spans more than one set."""

    dataset: str
    sizes: dict[str, int]
    notes: tuple[str, ...]
    unreadable: list[str]
    missing: list[str]
    unused: list[str]
    empty_captions: list[str]
    duplicates: list[list[str]]
    near_duplicates: list[list[str]]
    shared_cases: list[str]
    statistics: CaptionStatistics


@collector_paused()
def audit(dataset: Dataset) -> Audit:
    sets = {"train": dataset.train, "val": dataset.val, "test": dataset.test}
    images = [image for study in dataset.studies for image in study.images]
    inventory = take_inventory(images, dataset.root)
    digests = inventory.digests
    copies = _across_sets(sets, lambda study: [digests[i] for i in study.images if i in digests])
    return Audit(
        dataset=dataset.name,
        sizes={name: len(studies) for name, studies in sets.items()},
        notes=dataset.notes,
        unreadable=[f"{path}: {cause}" for path, cause in inventory.unreadable.items()],
        missing=list(map(str, inventory.missing)),
        unused=sorted(map(str, set(image_files(dataset.root)) - set(images))),
        empty_captions=[
            study.id
            for study in dataset.studies
            if study.caption is not None and not study.caption.strip()
        ],
        duplicates=list(copies.values()),
        near_duplicates=_near_duplicates(sets, digests, dataset.root),
        shared_cases=list(_across_sets(sets, lambda study: [study.case] if study.case else [])),
        statistics=caption_statistics([s.caption or "" for s in dataset.train + dataset.val]),
    )


def caption_statistics(captions: Sequence[str]) -> CaptionStatistics:
    lengths = [len(caption.split()) for caption in captions]
    words = Counter(word for text in captions for word in text.lower().translate(BARE).split())
    content = Counter(word for caption in captions for word in imageclef_words(caption))
    repeats = Counter(" ".join(caption.lower().split()) for caption in captions)
    return CaptionStatistics(
        captions=len(captions),
        words_per_caption={
            "least": min(lengths),
            "median": statistics.median(lengths),
            "mean": statistics.fmean(lengths),
            "most": max(lengths),
        },
        distinct_words=len(words),
        words_seen_once=sum(count == 1 for count in words.values()),
        repeated_captions=sum(count for count in repeats.values() if count > 1),
        commonest_words=words.most_common(10),
        commonest_content_words=content.most_common(10),
        commonest_captions=repeats.most_common(5),
    )


def _across_sets(sets: Sets, keys_of: Callable[[Study], Iterable[str]]) -> dict[str, list[str]]:
    """The studies behind each key that occurs in more than one set."""
    holders = defaultdict(list)
    for name, studies in sets.items():
        for study in studies:
            for key in keys_of(study):
                holders[key].append((name, study.id))
    return {
        key: [f"{name}/{study}" for name, study in found]
        for key, found in holders.items()
        if len({name for name, _ in found}) > 1
    }


def _near_duplicates(sets: Sets, digests: Mapping[Path, str], root: Path) -> list[list[str]]:
    """Pair each image with its closest one in an earlier set, if they are all but equal."""
    memo = FileMemo(("thumbnails", str(root)), _thumbnail, "Comparing images")
    thumbnails = memo.look_up(digests)
    readable = [
        (name, study.id, image)
        for name, studies in sets.items()
        for study in studies
        for image in study.images
        if image in digests
    ]
    pixels = np.frombuffer(bytes.fromhex("".join(thumbnails[row[2]] for row in readable)), np.uint8)
    vectors = pixels.reshape(-1, THUMBNAIL_SIDE**2).astype(np.float32)
    vectors = normalised(vectors - vectors.mean(axis=1, keepdims=True))

    pairs, start = [], 0
    for size in Counter(name for name, _, _ in readable).values():
        for later, earlier in _all_but_equal(vectors[start : start + size], vectors[:start]):
            first, second = readable[earlier], readable[start + later]
            if digests[first[2]] != digests[second[2]]:
                pairs.append([f"{name}/{study}" for name, study, _ in (first, second)])
        start += size
    return pairs


def _all_but_equal(vectors: np.ndarray, others: np.ndarray) -> Iterator[tuple[int, int]]:
    """Each unit vector's closest among `others`, if it is a near-duplicate.

    A projection only shortens distances, so a tree over the main axes misses no pair.
    """
    if not len(others):
        return
    axes = np.linalg.svd(others[:2000], full_matrices=False)[2][:AXES_SEARCHED].T
    tree, reach = KDTree(others @ axes), 1.01 * (2 - 2 * NEAR_DUPLICATE) ** 0.5
    for row, vector in enumerate(vectors):
        if near := tree.query_ball_point(vector @ axes, reach, return_sorted=True):
            correlations = others[near] @ vector
            if correlations.max() >= NEAR_DUPLICATE:
                yield row, near[correlations.argmax()]


def _thumbnail(path: Path) -> str:
    size = (THUMBNAIL_SIDE, THUMBNAIL_SIDE)
    return load_image(path).convert("L").resize(size, Image.Resampling.BOX).tobytes().hex()
