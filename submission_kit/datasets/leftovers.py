"""What a data set's folder holds that was not used, and why."""

import posixpath
from itertools import accumulate, chain

from submission_kit.datasets.file_names import Kind, kind_of, role_of, split_of
from submission_kit.datasets.layout import LAYOUT_FILE, Layout
from submission_kit.datasets.listing import TABLE_SUFFIXES, Listing, summarised
from submission_kit.datasets.reading import Account


def ignored_files(
    listing: Listing, account: Account, declared: Layout, unlearned: set[Kind], untested: set[Kind]
) -> dict[str, str]:
    """Each unused file or folder, with the reason.

    `unlearned` and `untested` are the kinds of labelled and test set that were not chosen.
    """
    used = {LAYOUT_FILE, *account.files.values(), *account.folders}
    above_used = {above for path in used for above in _with_parents(path)}

    def outermost(path: str) -> str:
        return next(
            (above for above in _with_parents(path) if above not in above_used), path or "."
        )

    reasons = dict(listing.skipped)
    for path in chain(listing.others, listing.tables, listing.images):
        if path in (account.folders if path in listing.images else used):
            continue
        is_test = split_of(path) == "test"
        if kind_of(path) in (untested if is_test else unlearned) and split_of(path):
            reasons[outermost(path)] = f"not chosen with --{'test' if is_test else 'train'}-on"
        elif path in listing.images:
            reasons[outermost(path)] = "no study takes its image from there"
        else:
            reasons[path] = _why_unread(path, declared, account)
    return summarised(reasons)


def _why_unread(path: str, declared: Layout, account: Account) -> str:
    if not path.lower().endswith(TABLE_SUFFIXES):
        return "neither an image nor a .tsv, .csv or .txt table"
    if role_of(path) == "concept_names" and "concept names" not in account.files:
        return "no codes and names could be read from it"
    if declared.train.captions:
        return f"{LAYOUT_FILE} does not name it"
    if role_of(path):
        return "not needed beside the files that were read"
    return f"its name does not say what it holds; a {LAYOUT_FILE} can"


def _with_parents(path: str) -> list[str]:
    """`a/b/c` gives `a`, `a/b` and `a/b/c`."""
    return list(accumulate(path.split("/"), posixpath.join))
