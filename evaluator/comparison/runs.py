"""What the run folders in a comparison must agree on, and what they bring to it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from evaluator.choices import NOT_FOR_READING
from evaluator.errors import InputError
from evaluator.formats.caption_files import one_line
from evaluator.formats.ids import bare_id
from evaluator.results.record import Record, Result
from evaluator.results.scores import is_scored, read_labels, selection_metric

Named = tuple[Mapping[str, str], str]


def agreed[Setting](settings: Iterable[Setting], option: str) -> Setting | None:
    found = list(dict.fromkeys(settings))
    if len(found) > 1:
        listed = ", ".join(sorted(str(setting or "none") for setting in found))
        raise InputError(
            f"These runs were scored differently ({listed}). Choose one with {option}."
        )
    return found[0] if found else None


def common_task(records: Sequence[Record]) -> str | None:
    if len({record.task for record in records}) > 1:
        raise InputError("Some of these runs write captions and some concepts. Compare them apart.")
    return records[0].task if records else None


def common_metric(records: Sequence[Record]) -> str:
    return agreed((selection_metric(record).name for record in records), "--metric") or ""


def common_split(runs: Sequence[Result]) -> str | None:
    """The split that the runs report. If that is not the same studies for all, the test set."""
    has_test = all(is_scored(run, "test") for run in runs)
    if has_test and len({run.record.reported_split for run in runs}) > 1:
        return "test"
    split = agreed((run.record.reported_split for run in runs), "--split")
    dealings = {(run.record.dataset.split, run.record.split_seed) for run in runs}
    if split and len(dealings) > 1 and len({_references_of(run, split) for run in runs}) > 1:
        return "test" if has_test else split
    return split


def comparable(runs: Sequence[Result]) -> list[list[Result]]:
    """The runs, in groups that share the references of a split."""
    is_alike = len({run.record.reported_split for run in runs}) == 1
    split = common_split(runs) if is_alike or all(is_scored(run, "test") for run in runs) else None
    groups = defaultdict(list)
    for run in runs:
        groups[_references_of(run, split or run.record.reported_split)].append(run)
    return list(groups.values())


def stored_by_all(records: Sequence[Record], name: str, split: str) -> str | None:
    """The signature under which every run has stored the metric of this name."""
    first, *others = (
        [of.signature for of in record.metrics if of.name == name and split in of.images]
        for record in records
    )
    return next((found for found in first if all(found in other for other in others)), None)


def common_references(given: Named | None, runs: Sequence[Result], split: str) -> Named:
    """The runs' references, which must be alike, or else those given. And what to call them."""
    sources: list[Named] = []
    for run in runs:
        path = run.files.references(split)
        if is_scored(run, split):
            sources.append((read_labels(run, path), str(path)))
        elif given is None:
            raise InputError(
                f"{run.folder} has no references for {split!r}. "
                "Choose another --split, or give them with --references."
            )
        if split not in run.record.outputs:
            splits = ", ".join(run.record.outputs)
            raise InputError(f"{run.folder} has no predictions for {split!r}, only for {splits}.")
    sources += [given] if given else []
    if not sources:
        raise InputError("Plain predictions need their references. Give --references FILE.")
    first, authority = sources[0]
    for other, source in sources[1:]:
        if other != first and _wording(other) != _wording(first):
            raise InputError(
                f"The references differ between {authority} and {source}, so the scores are "
                "not comparable. Compare runs on the same data set and split. Runs with several "
                "seeds share a split if they are given one --split-seed."
            )
    return first, authority


def run_notes(records: Mapping[str, Record]) -> list[str]:
    """What a reader should know about the runs, given by their rows' labels."""
    notes = []
    if unreadable := [label for label, record in records.items() if not record.readable]:
        notes.append(f"{', '.join(unreadable)}: {NOT_FOR_READING}")
    if len({record.dataset.fingerprint for record in records.values()}) > 1:
        notes.append("These runs share their references, but their data sets differ otherwise.")
    return notes


def _wording(references: Mapping[str, str]) -> dict[str, str]:
    """References as a run folder stores them."""
    return {bare_id(image): one_line(text) for image, text in references.items()}


def _references_of(run: Result, split: str) -> frozenset[tuple[str, str]]:
    return frozenset(read_labels(run, run.files.references(split)).items())
