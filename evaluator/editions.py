"""Every ImageCLEF edition's submission format and scoring rules, in one table."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

from evaluator.errors import InputError, first_few
from evaluator.formats.concept_lists import split_concepts
from evaluator.formats.ids import repeated

TASKS = ("captions", "concepts")
HEADERS = {"captions": ("ID", "Caption"), "concepts": ("ID", "CUIs")}
ARCHIVE_MEMBER = "submission.csv"

_YEAR_IN_ID = re.compile(r"ImageCLEF[a-z_]*?(20\d\d)_", re.IGNORECASE)


@dataclass(frozen=True)
class ConceptRules:
    """How a server reads the list of concepts for one image."""

    separators: str = ";"
    limit: int | None = None
    # From 2022 spaces are trimmed, and an empty field is one concept: the empty string.
    trims: bool = True
    checks_form: bool = False
    manual_score: bool = False
    # The 2025 reader needs no header, takes an id alone, and rejects a third field.
    loose_rows: bool = False

    def split(self, field: str) -> list[str]:
        """The concepts that are scored, in upper case."""
        if self.runs_together(field):
            return list(split_concepts(field)) or self._as_written("")
        return [concept.upper() for concept in self._as_written(field)]

    def runs_together(self, field: str) -> bool:
        """Whether `field` separates concepts in a way that the server does not know."""
        other_mark = rf"(?![{self.separators}])[;,|\t\n]|\A\s*[\[{{]|\d +[Cc]\d"
        return re.search(other_mark, field) is not None

    def fault(self, field: str) -> str | None:
        """Why the server would reject `field`, if it would."""
        concepts = self._as_written(field)
        if self.limit and len(concepts) > self.limit:
            return f"{len(concepts)} concepts, but the limit is {self.limit}; keep the likeliest"
        if twice := repeated(concepts):
            return f"{first_few([repr(name) for name in twice])} repeated; list each concept once"
        if self.checks_form and field.strip():
            for concept in concepts:
                if not re.fullmatch(r"C\d+", concept):
                    return f"{concept[:40]!r} is no concept; write C and digits, with ; between"
        return None

    def _as_written(self, field: str) -> list[str]:
        concepts = re.split(f"[{self.separators}]", field)
        if self.trims:
            return [concept.strip() for concept in concepts]
        return concepts if field else []


@dataclass(frozen=True)
class Edition:
    """One year of the campaign.

    Attributes:
        metric: The cheap caption metric that runs are tuned and selected by.
        model_metrics: The organisers' metrics that need a model, in their order of importance.
        external_metrics: The organisers' metrics that the kit cannot compute.
        ranked_by: The ranking score in words, where it is not `metric`.
        strict: The server checks the order of ids, the header's case and each line's quoting.
        takes_blanks: Whether a blank caption can be scored.
        inferred: The tasks whose format no evaluator of that year confirms.
        provisional: The rules come from the organisers' draft.
    """

    year: int
    separator: str
    metric: str
    concepts: ConceptRules
    tasks: tuple[str, ...] = TASKS
    header: Literal["none", "skipped", "optional", "required"] = "none"
    also_takes_tabs: bool = False
    zipped: bool = False
    strict: bool = False
    ranked_by: str | None = None
    inferred: tuple[str, ...] = ()
    model_metrics: tuple[str, ...] = ()
    external_metrics: tuple[str, ...] = ()
    takes_blanks: bool = True
    provisional: bool = False

    @property
    def metrics(self) -> tuple[str, ...]:
        """The caption metrics that the organisers rank or report by, and the kit computes."""
        return (*self.model_metrics[:1], self.metric, *self.model_metrics[1:])

    @property
    def is_csv(self) -> bool:
        return self.separator == ","

    @property
    def file_name(self) -> str:
        ending = {"\t": "tsv", "|": "txt", ",": "csv"}[self.separator]
        return f"submission.{'zip' if self.zipped else ending}"

    @property
    def form(self) -> str:
        name = {"\t": "tab-separated", "|": "pipe-separated", ",": "CSV"}[self.separator]
        return f"zipped {name}" if self.zipped else name

    def caveats(self, task: str) -> list[str]:
        """What is uncertain about this edition's rules for `task`."""
        if self.provisional:
            return [
                f"The {self.year} rules are provisional, from the organisers' draft: "
                "check them against the final instructions."
            ]
        if task not in self.inferred:
            return []
        return [
            f"The {self.year} format for {task} is inferred, not confirmed: "
            "check it against that year's instructions."
        ]


_EARLY = ConceptRules(trims=False)
_LATER = ConceptRules(limit=100)
_MANUAL = replace(_LATER, manual_score=True)
_BERTSCORE = "BERTScore"
_2025 = Edition(
    2025,
    ",",
    "rouge-1",
    replace(_MANUAL, loose_rows=True),
    header="required",
    zipped=True,
    takes_blanks=False,
    ranked_by="the mean of relevance and factuality",
    model_metrics=("bertscore", "bleurt", "alignscore"),
    external_metrics=("similarity", "umls-f1"),
)
_2026 = replace(_2025, year=2026, concepts=replace(_MANUAL, checks_form=True), strict=True)

# Without an edition: the rules since 2022, with no limit, and commas as in 2017 too.
ANY_CONCEPTS = ConceptRules(separators=";,")

# fmt: off
EDITIONS = {edition.year: edition for edition in (
    Edition(2017, "\t", "imageclef", replace(_EARLY, separators=","), inferred=TASKS),
    Edition(2018, "\t", "imageclef", replace(_EARLY, limit=1286)),
    Edition(2019, "\t", "imageclef", _EARLY, tasks=("concepts",)),
    Edition(2020, "\t", "imageclef", replace(_EARLY, limit=150), tasks=("concepts",),
            inferred=("concepts",)),
    Edition(2021, "|", "imageclef", _EARLY, inferred=("captions",)),
    Edition(2022, "|", "imageclef-2022", _LATER),
    Edition(2023, "|", "rouge-1", _LATER, header="skipped", also_takes_tabs=True,
            ranked_by=_BERTSCORE, model_metrics=("bertscore",)),
    Edition(2024, ",", "rouge-1", ConceptRules(), header="optional", ranked_by=_BERTSCORE,
            model_metrics=("bertscore",), inferred=TASKS),
    _2025,
    _2026,
    replace(_2026, year=2027, ranked_by=_BERTSCORE, model_metrics=("bertscore",),
            external_metrics=(), provisional=True),
)}
# fmt: on


def find_edition(year: int, task: str) -> Edition:
    if task not in TASKS:
        raise InputError(f"There is no task {task!r}. Choose {' or '.join(TASKS)}.")
    if year not in EDITIONS:
        raise InputError(f"There is no edition {year}. Choose {min(EDITIONS)} to {max(EDITIONS)}.")
    if task not in EDITIONS[year].tasks:
        raise InputError(f"ImageCLEF {year} had no caption task, only concept detection.")
    return EDITIONS[year]


def years_in_ids(ids: Iterable[str]) -> set[int]:
    """The years in ids like `ImageCLEFmedical_Caption_2026_test_1`, but not `ROCOv2_2023_1`."""
    return {int(found[1]) for name in ids if (found := _YEAR_IN_ID.search(name))}
