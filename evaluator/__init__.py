"""Text in, numbers out: exact caption metrics, submission checks and comparisons.

>>> import evaluator
>>> evaluator.score({"a": "left renal cyst"}, {"a": "left lung mass"}).values
{'bleu': 0.7598356856515925}
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Imported on first use, so that `--help` never waits for NumPy.
_HOMES = {
    "EDITIONS": "editions",
    "InputError": "errors",
    "Scores": "scoring",
    "compare": "comparison.comparing",
    "read_captions": "formats.caption_files",
    "score": "scoring",
    "validate": "validation",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
