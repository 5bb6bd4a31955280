"""Runs, grouped by data set and then by the studies that they can be compared on."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count

from evaluator.comparison.comparing import CONSTANT, compare
from evaluator.comparison.entries import read_entries, systems
from evaluator.comparison.table import Comparison, Row
from evaluator.errors import InputError
from evaluator.results.record import Record
from evaluator.results.scores import RunSplit
from submission_kit.report.gathering import Gaps
from submission_kit.report.runs import Predicted, Run, Texts

SHOWN_SPLITS = ("dev", "val", "test")


@dataclass(frozen=True, eq=False)
class System:
    """Runs that differ only in their seeds. The control has no runs, and a withheld set no row."""

    label: str
    runs: tuple[Run, ...]
    row: Row | None

    @property
    def is_control(self) -> bool:
        return self.label == CONSTANT

    @property
    def readable(self) -> bool:
        return all(run.result.record.readable for run in self.runs)


@dataclass(frozen=True, eq=False)
class Board:
    """The systems that predicted the same studies, best first.

    Attributes:
        key: Its name in the page's address.
        comparison: None where the references are withheld.
        control: The strongest of the runs' constant predictions, which `compare` scores.
        repeated: The studies whose reference caption is in training, letter for letter.
    """

    key: str
    split: str
    systems: tuple[System, ...]
    comparison: Comparison | None
    control: Texts
    repeated: frozenset[str] = frozenset()

    @cached_property
    def runs(self) -> list[Run]:
        return [run for system in self.systems for run in system.runs]

    @property
    def first(self) -> Predicted:
        return self.runs[0].splits[self.split]

    @property
    def record(self) -> Record:
        """What all its runs agree on can be read from any one's record."""
        return self.runs[0].result.record

    @cached_property
    def ids(self) -> list[str]:
        return list(self.first.details)

    @cached_property
    def shared(self) -> frozenset[str] | None:
        """The studies whose case or very image any run learnt from, if any run tells."""
        known = [ids for run in self.runs if (ids := run.splits[self.split].shared) is not None]
        return frozenset().union(*known) if known else None

    @property
    def seen(self) -> frozenset[str]:
        """The studies that overlap with training in either way."""
        return self.repeated | (self.shared or frozenset())

    @property
    def unseen(self) -> frozenset[str]:
        return frozenset(self.ids) - self.seen

    def texts(self, system: System) -> list[Texts]:
        """The predictions of each of a system's seeds."""
        return [run.splits[self.split].texts for run in system.runs] or [self.control]


@dataclass(eq=False)
class Section:
    """The runs of one task on one data set, selected by one metric."""

    key: str
    subject: str
    runs: list[Run]
    boards: list[Board] = field(default_factory=list)

    @property
    def record(self) -> Record:
        return self.runs[0].result.record

    @property
    def opening(self) -> Board:
        """The split that the runs report. It is test only for runs that have no val."""
        scored = [board for board in self.boards if board.comparison]
        reported = [board for board in scored if board.split == board.record.reported_split]
        return max(
            reported or scored or self.boards, key=lambda b: (b.split != "test", len(b.runs))
        )

    def beside(self, board: Board) -> list[Board]:
        """For each split, the board that has most of this one's runs."""

        def likeness(other: Board) -> tuple[bool, int, int]:
            return other is board, len({*other.runs} & {*board.runs}), len(other.runs)

        by_split = ([b for b in self.boards if b.split == split] for split in SHOWN_SPLITS)
        return [max(boards, key=likeness) for boards in by_split if boards]

    def labels_without(self, split: str) -> list[str]:
        return [run.result.record.label for run in self.runs if split not in run.splits]

    def rivals(self, board: Board) -> list[Board]:
        """The boards whose runs give this split's name to other studies."""
        return [other for other in self.boards if other.split == board.split and other is not board]


def sections(runs: Sequence[Run], gaps: Gaps) -> list[Section]:
    made: list[Section] = []
    for run in runs:
        home = next((of for of in made if any(_are_alike(run, other) for other in of.runs)), None)
        if home:
            home.runs.append(run)
        else:
            record = run.result.record
            name = re.sub(r"\W+", "-", f"{record.dataset.name} {record.task}")
            key = _unused(name, [of.key for of in made])
            made.append(Section(key, _subject(record, made), [run]))
    for section in made:
        for split in SHOWN_SPLITS:
            for members in _by_studies(section.runs, split):
                key = _unused(split, [board.key for board in section.boards])
                with gaps.left_out_on_error(f"{split} of {section.record.dataset.name}"):
                    if board := _board(key, split, members, gaps):
                        section.boards.append(board)
    return [section for section in made if section.boards]


def _subject(record: Record, earlier: Sequence[Section]) -> str:
    """The task, and what tells the section from an earlier one whose data set has the same name."""
    namesakes = [of for of in earlier if of.record.dataset.name == record.dataset.name]
    if not any(of.record.task == record.task for of in namesakes):
        return record.task
    rules = filter(None, (record.metric, record.text, record.dataset.edition))
    is_other_data = any(_rules(of.record) == _rules(record) for of in namesakes)
    difference = (
        f"data {record.dataset.fingerprint[:6]}" if is_other_data else " ".join(map(str, rules))
    )
    return f"{record.task} ({difference})"


def _are_alike(one: Run, other: Run) -> bool:
    """Whether two runs share a section: the same rules, and the same data or references."""
    ours, theirs = one.result.record, other.result.record
    if _rules(ours) != _rules(theirs):
        return False
    return ours.dataset.fingerprint == theirs.dataset.fingerprint or any(
        one.labels[split] == other.labels.get(split) for split in one.splits if split in one.labels
    )


def _rules(record: Record) -> tuple[object, ...]:
    return record.task, record.metric, record.text, record.dataset.edition


def _by_studies(runs: Sequence[Run], split: str) -> list[list[Run]]:
    def studies(run: Run) -> Mapping[str, str] | set[str]:
        return run.splits[split].references or set(run.splits[split].texts)

    groups: list[list[Run]] = []
    for run in (run for run in runs if split in run.splits):
        if home := next((group for group in groups if studies(group[0]) == studies(run)), None):
            home.append(run)
        else:
            groups.append([run])
    return groups


def _board(key: str, split: str, runs: Sequence[Run], gaps: Gaps) -> Board | None:
    if runs[0].splits[split].references is None:
        named = systems(read_entries([run.result for run in runs]), over_seeds=True)
        unscored = (
            System(label, tuple(runs[entry.position] for entry in entries), None)
            for label, entries in named.items()
        )
        return Board(key, split, tuple(unscored), None, {})
    try:
        compared = _compared(runs, split)
    except InputError:
        runs = [run for run in runs if _can_be_scored(run, split, gaps)]
        if not runs:
            return None
        compared = _compared(runs, split)
    scored = (System(r.label, tuple(runs[at] for at in r.results), r) for r in compared.rows)
    strongest = max(runs, key=lambda run: run.result.record.control_score(split))
    control = strongest.splits[split].constant
    return Board(key, split, tuple(scored), compared, control, _repeated(runs[0], split))


def _repeated(run: Run, split: str) -> frozenset[str]:
    if run.result.record.task == "concepts":
        return frozenset()  # Unrelated studies often have the same concepts.
    learnable = set(RunSplit(run.result, split, run.labels[split]).learnable.values())
    return frozenset(name for name, text in run.labels[split].items() if text in learnable)


def _compared(runs: Sequence[Run], split: str) -> Comparison:
    return compare([run.result for run in runs], split=split, as_stored=True).ranked()


def _can_be_scored(run: Run, split: str, gaps: Gaps) -> bool:
    with gaps.left_out_on_error(run.result.folder):
        _compared([run], split)
        return True
    return False


def _unused(name: str, taken: Sequence[str]) -> str:
    names = (f"{name}-{number}" if number > 1 else name for number in count(1))
    return next(each for each in names if each not in taken)
