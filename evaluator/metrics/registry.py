"""Finding a metric by its name. Light enough for `--help` to import."""

import hashlib
import marshal
from importlib import import_module
from typing import TYPE_CHECKING

from evaluator.errors import InputError
from evaluator.user_code import code_digest, is_user_code, load_class

if TYPE_CHECKING:
    from evaluator.metrics.base import Metric, MetricOptions

BUILT_IN = {
    "imageclef": "token_overlap:ImageclefBleu",
    "imageclef-2022": "token_overlap:ImageclefBleu2022",
    "rouge-1": "token_overlap:Rouge1",
    "coco": "coco:Coco",
    "concepts": "concepts:ConceptF1",
}
ENTRY_POINTS = "evaluator.metrics"


def find_metric(name: str, options: MetricOptions | None = None) -> Metric:
    """A built-in metric, an installed one, or a user's `mine.py:Class` or `module:Class`."""
    if is_user_code(name):
        from evaluator.metrics.base import Metric

        return signed(load_class(name, Metric)(options))
    name = name.lower()
    if name in BUILT_IN:
        module, kind = BUILT_IN[name].split(":")
        metric = getattr(import_module(f"evaluator.metrics.{module}"), kind)(options)
    else:
        metric = _installed(name)(options)
    metric.code = ""  # A release's code goes by the version in the signature.
    return metric


def signed(metric: Metric) -> Metric:
    """A user's metric, with a digest of its code, so that an edit gives it a new signature."""
    kind = type(metric)
    if lacking := [needed for needed in ("name", "titles") if not getattr(metric, needed, None)]:
        raise InputError(f"{kind.__name__} must define {' and '.join(lacking)}.")
    if metric.code is None:
        # A class from a notebook has no file, and goes by its compiled methods.
        methods = [each.__code__ for each in vars(kind).values() if hasattr(each, "__code__")]
        metric.code = code_digest(kind) or hashlib.sha256(marshal.dumps(methods)).hexdigest()[:12]
    return metric


def can_find(name: str) -> bool:
    """False for a metric that is known only by the scores that run folders keep of it."""
    from importlib.metadata import entry_points

    return is_user_code(name) or name in BUILT_IN or name in entry_points(group=ENTRY_POINTS).names


def unknown_metric(name: str) -> InputError:
    from importlib.metadata import entry_points

    names = ", ".join([*BUILT_IN, *sorted(entry_points(group=ENTRY_POINTS).names)])
    return InputError(
        f"There is no metric {name!r}. Choose from {names}, or name your own as mine.py:Class."
    )


def _installed(name: str) -> type[Metric]:
    from importlib.metadata import entry_points

    from evaluator.metrics.base import MetricUnavailable

    installed = entry_points(group=ENTRY_POINTS)
    if name not in installed.names:
        raise unknown_metric(name)
    try:
        return installed[name].load()
    except ModuleNotFoundError as error:
        raise MetricUnavailable(
            f"{name} needs {error.name}, which is not installed. Install the kit without --no-deps."
        ) from error
