"""Text in, numbers out: exact caption metrics, submission checks and comparisons.

>>> import evaluator
>>> evaluator.score({"a": "left renal cyst"}, {"a": "left lung mass"}).values
{'bleu': 0.7598356856515925}
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.2.0"

_HOMES = {
    "EDITIONS": "editions",
    "Comparison": "comparison.table",
    "InputError": "errors",
    "Measure": "metrics.measure",
    "Metric": "metrics.base",
    "MetricOptions": "metrics.base",
    "MetricUnavailable": "metrics.base",
    "Scores": "metrics.scored",
    "compare": "comparison.comparing",
    "find_metric": "metrics.registry",
    "mean_of": "metrics.measure",
    "ratio_of_sums": "metrics.measure",
    "read_captions": "formats.caption_files",
    "score": "scoring",
    "validate": "validation",
}
__all__ = [
    "EDITIONS",
    "Comparison",
    "InputError",
    "Measure",
    "Metric",
    "MetricOptions",
    "MetricUnavailable",
    "Scores",
    "compare",
    "find_metric",
    "mean_of",
    "ratio_of_sums",
    "read_captions",
    "score",
    "validate",
]

if TYPE_CHECKING:
    from evaluator.comparison.comparing import compare
    from evaluator.comparison.table import Comparison
    from evaluator.editions import EDITIONS
    from evaluator.errors import InputError
    from evaluator.formats.caption_files import read_captions
    from evaluator.metrics.base import Metric, MetricOptions, MetricUnavailable
    from evaluator.metrics.measure import Measure, mean_of, ratio_of_sums
    from evaluator.metrics.registry import find_metric
    from evaluator.metrics.scored import Scores
    from evaluator.scoring import score
    from evaluator.validation import validate
else:

    def __getattr__(name: str) -> object:
        """Import on first use, so that `--help` never waits for NumPy."""
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
