"""The values that a sweep may give to settings: lists, and ranges."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from evaluator.errors import InputError
from submission_kit.definitions.overrides import parse_value, split_assignment

_RANGE = re.compile(r"(-?\d[\d.eE+-]*?)\.\.(-?\d[\d.eE+-]*)(:log)?")
# A comma parts two values unless it stands in brackets or quotes.
_VALUE = re.compile(r"""(?:\[[^\]]*\]|"[^"]*"|'[^']*'|[^,])+""")


@dataclass(frozen=True)
class Range:
    """All numbers from `low` to `high`: whole ones if both are. `log` searches by ratio."""

    low: float
    high: float
    log: bool = False

    def __post_init__(self) -> None:
        numbers = all(isinstance(bound, int | float) for bound in (self.low, self.high))
        if not numbers or self.low >= self.high or (self.log and self.low <= 0):
            raise InputError(
                f"{self.low}..{self.high} is no range. Give a lower number and a higher one, "
                "both above 0 for :log."
            )


SearchSpace = Mapping[str, Sequence[Any] | Range]


def parse_space(assignments: Sequence[str]) -> SearchSpace:
    """Read `KEY=A,B,C`, `KEY=LOW..HIGH` and `KEY=LOW..HIGH:log`."""
    space: dict[str, Sequence[Any] | Range] = {}
    for assignment in assignments:
        key, values = split_assignment(assignment, "--try", "k=1,3,5")
        if key in space:
            raise InputError(f"--try names {key} twice. List all its values in one place.")
        if bounds := _RANGE.fullmatch(values):
            space[key] = Range(parse_value(bounds[1]), parse_value(bounds[2]), bool(bounds[3]))
        else:
            space[key] = [parse_value(value.strip()) for value in _VALUE.findall(values)]
    return space
