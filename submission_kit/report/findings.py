"""An audit as text."""

import textwrap

from evaluator.errors import first_few
from evaluator.text.inert import printable
from submission_kit.datasets.audit import Audit, CaptionStatistics
from submission_kit.datasets.dataset import describe_files
from submission_kit.datasets.overlap import SplitOverlap


def describe_audit(audit: Audit) -> str:
    findings = {
        "Unreadable images": audit.unreadable,
        "Missing images": audit.missing,
        "Unused images": audit.unused,
        "Empty captions": audit.empty_captions,
        "Duplicates across sets": [" = ".join(group) for group in audit.duplicates],
        "Near-duplicates across sets": [" ~ ".join(pair) for pair in audit.near_duplicates],
        "Cases in several sets": audit.shared_cases,
    }
    sizes = ", ".join(f"{size:,} {name}" for name, size in audit.sizes.items())
    edition = f"; ImageCLEF {audit.edition}" if audit.edition else ""
    files = describe_files(audit.files, audit.test_order, audit.ignored)
    lines = [f"{audit.dataset}: {sizes}{edition}", *audit.notes, *files, ""]
    for title, items in findings.items():
        lines.append(f"{title:<28}{len(items):>7,}  {first_few(items, 3)}".rstrip())
    if audit.shared_cases or audit.duplicates or audit.near_duplicates:
        lines.append("What the given sets share raises retrieval scores on them.")
    if audit.thesis_split:
        lines += ["", *_describe_split(audit.thesis_split)]
    if audit.statistics:
        lines += ["", *_describe_captions(audit.statistics)]
    return printable("\n".join(lines))


def _describe_split(overlap: SplitOverlap) -> list[str]:
    counts = {
        "A case": overlap.same_case,
        "An identical image": overlap.same_image,
        "A near-duplicate": overlap.near_duplicate,
        "Any of these": overlap.any_of_these,
    }
    lines = [
        f"The thesis's 60/20/20 split by image has {overlap.studies:,} studies in val. "
        "They share with its train:",
    ]
    for what, count in counts.items():
        if count is None:
            lines.append(f"{what:<28}{'?':>7}  no cases.tsv says which images belong together")
        else:
            lines.append(f"{what:<28}{count:>7,}  {count / overlap.studies:.0%}")
    if overlap.any_of_these:
        lines.append("That raises its val scores. --split case keeps each case on one side.")
    return lines


def _describe_captions(figures: CaptionStatistics) -> list[str]:
    lengths = ", ".join(f"{name} {n:.4g}" for name, n in figures.words_per_caption.items())
    return [
        f"Labelled captions  {figures.captions:,}, of which {figures.repeated_captions:,} "
        f"({figures.repeated_captions / figures.captions:.0%}) are also another study's",
        f"Words per caption  {lengths}",
        f"Distinct words     {figures.distinct_words:,}, {figures.words_seen_once:,} seen once",
        f"Commonest words    {_counted(figures.commonest_words)}",
        f"Without stopwords  {_counted(figures.commonest_content_words)}",
        "Commonest captions",
        *(f"{n:>7,}  {textwrap.shorten(text, 90)}" for text, n in figures.commonest_captions),
    ]


def _counted(words: list[tuple[str, int]]) -> str:
    return ", ".join(f"{word} {count}" for word, count in words)
