"""An audit as text."""

import textwrap

from evaluator.errors import first_few
from submission_kit.datasets.audit import Audit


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
    lines = [f"{audit.dataset}: {sizes}", *audit.notes, ""]
    for title, items in findings.items():
        lines.append(f"{title:<28}{len(items):>7,}  {first_few(items, 3)}".rstrip())
    if audit.shared_cases or audit.duplicates or audit.near_duplicates:
        lines.append("What the sets share raises retrieval scores. Try a run with --split case.")

    figures = audit.statistics
    lengths = ", ".join(f"{name} {n:.4g}" for name, n in figures.words_per_caption.items())
    lines += [
        "",
        f"Labelled captions  {figures.captions:,}, of which {figures.repeated_captions:,} "
        f"({figures.repeated_captions / figures.captions:.0%}) are also another study's",
        f"Words per caption  {lengths}",
        f"Distinct words     {figures.distinct_words:,}, {figures.words_seen_once:,} seen once",
        f"Commonest words    {_counted(figures.commonest_words)}",
        f"Without stopwords  {_counted(figures.commonest_content_words)}",
        "Commonest captions",
        *(f"{n:>7,}  {textwrap.shorten(text, 90)}" for text, n in figures.commonest_captions),
    ]
    return "\n".join(lines)


def _counted(words: list[tuple[str, int]]) -> str:
    return ", ".join(f"{word} {count}" for word, count in words)
