"""Data sets with one image per id: the plain layout and the campaigns' downloads."""

from dataclasses import replace
from itertools import chain
from pathlib import Path

from evaluator.editions import EDITIONS
from evaluator.errors import InputError, first_few
from submission_kit.datasets.choices import (
    ASK_FOR_EDITION,
    check_edition,
    choose_kinds,
    decide_edition,
    describe_kinds,
)
from submission_kit.datasets.dataset import Dataset, ImageKind, Study
from submission_kit.datasets.file_names import KINDS, Kind, kind_of, role_of, topic_of
from submission_kit.datasets.image_index import same_content
from submission_kit.datasets.labels import read_concept_names
from submission_kit.datasets.layout import (
    LAYOUT_FILE,
    Layout,
    complete_layout,
    declared_layout,
    unclear,
)
from submission_kit.datasets.leftovers import ignored_files
from submission_kit.datasets.listing import Listing
from submission_kit.datasets.reading import Account, SetReader, folders_named_test

# Test images in the two editions that the papers scored. A part of a download is another set.
PUBLISHED_TEST_SIZES = {2018: 9938, 2021: 444}
SPLITS = ("train", "val", "test")

Sets = dict[tuple[str, Kind], list[Study]]


def read_imageclef(
    listing: Listing, train_on: ImageKind | None, test_on: ImageKind | None, edition: int | None
) -> Dataset:
    root, declared, account = listing.root, declared_layout(listing.root), Account()
    check_edition(declared.edition, root / LAYOUT_FILE)
    layouts = {kind: complete_layout(declared, listing, kind) for kind in KINDS}
    labelled, tests = _kinds_present(declared, layouts, listing)
    train_kinds = choose_kinds(train_on, labelled, "--train-on", root)
    test_kinds = choose_kinds(test_on, tests, "--test-on", root)

    sets: Sets = {}
    for kind, layout in layouts.items():
        if kind in train_kinds + test_kinds:
            reader = SetReader(listing, layout, kind, account)
            read = reader.read(labelled=kind in train_kinds, test=kind in test_kinds)
            sets |= {(split, kind): studies for split, studies in read.items()}
    _keep_apart(root, sets, account)
    train, val, test = (
        tuple(chain.from_iterable(sets.get((split, kind), ()) for kind in KINDS))
        for split in SPLITS
    )

    suffix, choice = describe_kinds(train_kinds, test_kinds)
    labels = layouts[train_kinds[0]].train.labels or ""
    # The upload is for the test set, so its ids come first. Synthetic ids may have no year.
    ids = [(study.id for study in test), (study.id for study in train)]
    edition, doubt = decide_edition(
        edition or declared.edition,
        [*ids, chain(*listing.images.values()) if suffix else ()],
        labels,
    )
    is_download = doubt or (topic_of(labels) and not declared.train.captions)
    if is_download and not edition and not doubt:
        doubt = f"The ids do not say which edition of ImageCLEF this is. {ASK_FOR_EDITION}"
    concept_names = _concept_names(declared, listing, account)
    is_published = edition and PUBLISHED_TEST_SIZES.get(edition) == len(test)
    return Dataset(
        name=(declared.name or root.name) + suffix,
        root=root,
        train=train,
        val=val,
        test=test,
        metric=EDITIONS[edition or max(EDITIONS)].metric if edition or is_download else "imageclef",
        edition=edition,
        needs_edition=bool(is_download and not edition),
        published_as=f"ImageCLEF {edition}" if is_published else None,
        notes=(
            *([choice] if "synthetic" in labelled + tests else []),
            *([doubt] if doubt else []),
            *account.notes,
        ),
        files=account.files,
        ignored=ignored_files(
            listing, account, declared, {*labelled} - {*train_kinds}, {*tests} - {*test_kinds}
        ),
        test_order=", then ".join(account.test_order) or None,
        concept_names=concept_names,
    )


def _kinds_present(
    declared: Layout, layouts: dict[Kind, Layout], listing: Listing
) -> tuple[list[Kind], list[Kind]]:
    """The kinds of image that have a labelled set, and those that have a test set."""
    labelled = [kind for kind in KINDS if layouts[kind].train.labels]
    if not labelled:
        seen = first_few(listing.tables, 10) or "no .tsv, .csv or .txt file"
        raise unclear(listing.root, f"no training captions, such as train.tsv. Found: {seen}.")
    if declared.train.labels:
        labelled = [kind_of(declared.train.labels)]
    if named := declared.test.captions or declared.test.images:
        return labelled, [kind_of(named)]
    return labelled, [
        kind for kind in KINDS if layouts[kind].test.captions or folders_named_test(listing, kind)
    ]


def _keep_apart(root: Path, sets: Sets, account: Account) -> None:
    """Give each study an id and an image of its own. Test ids, then validation ids, stay."""
    earlier: dict[str, tuple[dict[str, Study], set[Path]]] = {}
    for split, kind in sorted(sets, key=lambda key: (-SPLITS.index(key[0]), key[1])):
        studies, name = sets[split, kind], split if kind == "real" else f"{kind}-{split}"
        by_id, images = {s.id: s for s in studies}, {s.images[0] for s in studies}
        taken: set[str] = set()
        for other, (other_ids, other_images) in earlier.items():
            both, common = by_id.keys() & other_ids.keys(), images & other_images
            shared = [n for n in both if same_content(by_id[n].images[0], other_ids[n].images[0])]
            if common or shared:  # Such an image would be captioned from its own caption.
                shared = sorted({*shared, *(s.id for s in studies if s.images[0] in common)})
                raise InputError(
                    f"{root}: {len(shared):,} ids are in both {name} and {other}: "
                    f"{first_few(shared)}. Keep each in one set."
                )
            taken |= both
        if taken and split == "test":
            raise InputError(
                f"{root}: the two test sets share the ids {first_few(sorted(taken))}, "
                "so one file cannot hold both. Choose one with --test-on."
            )
        if taken:
            sets[split, kind] = [
                replace(s, id=f"{name}/{s.id}") if s.id in taken else s for s in studies
            ]
            account.notes.append(
                f"{len(taken):,} ids of {name} are another set's too, and now start with `{name}/`."
            )
        earlier[name] = by_id, images


def _concept_names(declared: Layout, listing: Listing, account: Account) -> dict[str, str]:
    tables = [table for table in listing.tables if role_of(table) == "concept_names"]
    for table in [declared.concept_names] if declared.concept_names else tables:
        if names := read_concept_names(listing.root / table):
            account.files["concept names"] = table
            return names
    return {}
