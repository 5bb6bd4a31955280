"""Every ImageCLEF edition's submission format and scoring rules, in one table."""

import re
from dataclasses import dataclass, replace
from typing import Literal

from evaluator.errors import InputError, first_few
from evaluator.formats.ids import repeated

TASKS = ("captions", "concepts")
HEADERS = {"captions": ("ID", "Caption"), "concepts": ("ID", "CUIs")}
ARCHIVE_MEMBER = "submission.csv"


@dataclass(frozen=True)
class ConceptRules:
    """How a server reads the list of concepts for one image."""

    separators: str = ";"
    limit: int | None = None
    # From 2022 spaces are trimmed, and an empty field is one concept: the empty string.
    trims: bool = True
    checks_form: bool = False
    manual_score: bool = False

    def split(self, field: str) -> list[str]:
        return [concept.upper() for concept in self._as_written(field)]

    def fault(self, field: str) -> str | None:
        """Why the server would reject `field`, if it would."""
        concepts = self.split(field)
        if self.limit and len(concepts) > self.limit:
            return f"{len(concepts)} concepts, but the limit is {self.limit}; keep the likeliest"
        if twice := repeated(concepts):
            return f"{first_few([repr(name) for name in twice])} repeated; list each concept once"
        if self.checks_form and field.strip():
            for concept in self._as_written(field):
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

    `metric` is the kit's closest caption metric, and `ranked_by` the real ranking score where
    that is another. `inferred` lists the tasks whose format no evaluator of that year confirms.
    A `strict` server checks the order of ids, the header's letter case and each line's quoting.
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
_RELEVANCE = "the mean of relevance and factuality"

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
            ranked_by=_BERTSCORE),
    Edition(2024, ",", "rouge-1", ConceptRules(), header="optional", ranked_by=_BERTSCORE,
            inferred=TASKS),
    Edition(2025, ",", "rouge-1", _MANUAL, header="required", zipped=True, ranked_by=_RELEVANCE),
    Edition(2026, ",", "rouge-1", replace(_MANUAL, checks_form=True), header="required",
            zipped=True, strict=True, ranked_by=_RELEVANCE),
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
