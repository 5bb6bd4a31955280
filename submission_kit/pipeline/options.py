"""What a user may choose about a run, besides its definition and its data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from submission_kit.datasets.splits import SplitMode


@dataclass(frozen=True, kw_only=True)
class Options:
    """The choices that can change a run's predictions.

    Attributes:
        overrides: Settings that replace the definition's. A parent's is `PARENT.setting`.
        seed: Starts the weights, and every other random choice of a method.
        split: How to divide the labelled studies. By default, as the definition says.
        split_seed: Deals that split. By default the definition's, or else `seed`.
        precision: `float32`, `bfloat16` or `int8`.
        skip_unreachable: Go on without an ensemble's members whose weights cannot be had.
        trial: Use a few studies, random weights and two steps, only to prove that the run works.
    """

    overrides: Mapping[str, Any] = field(default_factory=dict)
    seed: int = 0
    split: SplitMode | None = None
    split_seed: int | None = None
    precision: str = "float32"
    skip_unreachable: bool = False
    trial: bool = False
