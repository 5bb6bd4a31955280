"""What is wrong with a data set, and what would flatter a score on it, before any training."""

import statistics
import string
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import msgspec

from evaluator.collector import collector_paused
from evaluator.formats.ids import numeric_order
from evaluator.text.preprocessing import imageclef_words
from submission_kit.datasets.dataset import Dataset
from submission_kit.datasets.inventory import take_inventory
from submission_kit.datasets.listing import list_folder
from submission_kit.datasets.overlap import Overlap, SplitOverlap, find_overlap
from submission_kit.store.file_memo import remembered
from submission_kit.store.keys import PIXELS_VERSION

# Raise this when the overlap or the statistics are computed differently.
FINDINGS_VERSION = 2
BARE = str.maketrans("", "", string.punctuation)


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
    """The findings of `check`.

    Each duplicate is a group of `set/id` names that spans more than one of the given sets.

    `files`, `ignored` and `test_order` are the data set's. `statistics` is None without captions.
    """

    dataset: str
    sizes: dict[str, int]
    edition: int | None
    notes: tuple[str, ...]
    files: dict[str, str]
    ignored: dict[str, str]
    test_order: str | None
    unreadable: list[str]
    missing: list[str]
    unused: list[str]
    empty_captions: list[str]
    duplicates: list[list[str]]
    near_duplicates: list[list[str]]
    shared_cases: list[str]
    thesis_split: SplitOverlap | None
    statistics: CaptionStatistics | None


class _Findings(msgspec.Struct):
    """The slow part of an audit, which is kept until the data change."""

    overlap: Overlap
    statistics: CaptionStatistics | None


@collector_paused()
def audit(dataset: Dataset) -> Audit:
    studies, sets = (
        dataset.studies,
        {"train": dataset.train, "val": dataset.val, "test": dataset.test},
    )
    sizes = {name: len(part) for name, part in sets.items()}
    images = [image for study in studies for image in study.images]
    inventory = take_inventory(images, dataset.root)

    def work_out() -> _Findings:
        captions = [s.caption for s in dataset.train + dataset.val if s.caption is not None]
        overlap = find_overlap(dataset, inventory.digests)
        return _Findings(overlap, caption_statistics(captions) if captions else None)

    content = (
        (FINDINGS_VERSION, PIXELS_VERSION, sizes, dataset.holds_reports),
        [(study.id, study.caption, study.case, len(study.images)) for study in studies],
        list(map(inventory.digests.get, images)),
    )
    findings = remembered(
        ("audit", ascii((dataset.root, dataset.name))), content, _Findings, work_out
    )
    return Audit(
        dataset=dataset.name,
        sizes=sizes,
        edition=dataset.edition,
        notes=dataset.notes,
        files=dict(dataset.files),
        ignored=dict(dataset.ignored),
        test_order=dataset.test_order,
        unreadable=[f"{path}: {cause}" for path, cause in inventory.unreadable.items()],
        missing=list(map(str, inventory.missing)),
        unused=sorted(_images_on_disk(dataset).difference(map(str, images)), key=numeric_order),
        empty_captions=[s.id for s in studies if s.caption is not None and not s.caption.strip()],
        **msgspec.structs.asdict(findings.overlap),
        statistics=findings.statistics,
    )


def _images_on_disk(dataset: Dataset) -> set[str]:
    """Every image in the data set's folder, except in the folders that it names as ignored."""
    listing, ignored = list_folder(dataset.root), tuple(f"{path}/" for path in dataset.ignored)
    kept = {at: names for at, names in listing.images.items() if not f"{at}/".startswith(ignored)}
    return set(replace(listing, images=kept).image_paths())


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
