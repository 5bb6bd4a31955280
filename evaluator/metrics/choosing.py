"""From what a user asks for to the metrics that answer it, alike for every command."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import fspath

from evaluator.choices import TEXT_CONVENTIONS
from evaluator.editions import EDITIONS, find_edition
from evaluator.errors import InputError
from evaluator.files import StrPath
from evaluator.metrics.base import Metric, MetricOptions
from evaluator.metrics.registry import BUILT_IN, find_metric, signed
from evaluator.user_code import is_user_code

Asked = str | Metric | Sequence[str | Metric] | None
Models = Mapping[str, StrPath]

DEFAULT_METRIC = "imageclef"


def listed(asked: Asked) -> list[str | Metric]:
    """Each metric once, and its name as the registry spells it."""
    several = [asked] if isinstance(asked, str | Metric) else asked or []
    return list(dict.fromkeys(map(_spelled, several)))


def cheap_metric(edition: int | None) -> str:
    """The caption metric that is computed when none is named."""
    return find_edition(edition, "captions").metric if edition else DEFAULT_METRIC


def choose_metrics(
    asked: Asked, options: MetricOptions, models: Models | None = None
) -> list[Metric]:
    """The metrics that were asked for, and after them any other that `models` names."""
    if options.text not in (None, *TEXT_CONVENTIONS):
        raise InputError(
            f"There is no text convention {options.text!r}. "
            f"Choose from {', '.join(TEXT_CONVENTIONS)}."
        )
    model_of = {_spelled(name): fspath(model) for name, model in (models or {}).items()}
    metrics: list[Metric] = []
    for name in listed(asked):
        metric = _found(name, options, model_of.pop(name, None))
        if metric.name in model_of:  # A user's metric may go by its own name.
            metric = _found(name, options, model_of.pop(metric.name))
        metrics.append(metric)
    return metrics + [_found(name, options, model) for name, model in model_of.items()]


def check_together(
    metrics: Sequence[Metric], options: MetricOptions, task: str | None = None
) -> None:
    """Refuse metrics that cannot score the same texts, and an option that none would follow."""
    names = " and ".join(metric.name for metric in metrics)
    if len({metric.task for metric in metrics}) > 1:
        raise InputError(f"{names} score different tasks. Score captions and concepts apart.")
    if task and metrics and metrics[0].task != task:
        raise InputError(f"{names} cannot score a run that writes {task}.")
    if options.text not in (None, "none") and not any(metric.conventions for metric in metrics):
        raise InputError(
            f"--text {options.text} goes with --metric coco; {names} would not follow it."
        )
    if options.layer is not None and all(metric.name in BUILT_IN for metric in metrics):
        raise InputError(
            "--layer goes with a metric that runs a model, as --metric bertscore does."
        )
    if options.edition and metrics:
        find_edition(options.edition, metrics[0].task)


def edition_notes(names: Sequence[str], year: int | None, task: str = "captions") -> list[str]:
    """What to tell a user whose metrics are not those that the campaign ranks by."""
    if task != "captions":
        return []
    if year is None:
        later = [edition for edition in EDITIONS.values() if edition.model_metrics]
        edition, when = later[-1], f"since {later[0].year}"
        ranking = "BERTScore, alone or with other models' scores,"
    else:
        edition, when = EDITIONS[year], f"in {year}"
        ranking = edition.ranked_by or ""
    if year and not set(names) & set(edition.metrics):
        return [f"The closest metric to {year}'s is {edition.metric}, not {' or '.join(names)}."]
    if edition.metric in names and edition.metrics[0] not in names:
        cheap = find_metric(edition.metric)
        return [
            f"{cheap.titles[cheap.main]} is not the ranking score: ImageCLEF ranks by {ranking} "
            f"{when}. Add {' '.join(f'--metric {name}' for name in edition.model_metrics)}."
        ]
    return []


def _spelled(metric: str | Metric) -> str | Metric:
    return metric.lower() if isinstance(metric, str) and not is_user_code(metric) else metric


def _found(name: str | Metric, options: MetricOptions, model: str | None) -> Metric:
    if isinstance(name, Metric):
        return signed(name)
    if model and name in BUILT_IN:
        raise InputError(f"{name} runs no model, so --model cannot name one for it.")
    return find_metric(name, replace(options, model=model))
