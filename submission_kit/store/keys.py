"""Every identity in the kit: of a run, a fitted model, a checkpoint, features and an export.

A key covers what can change the thing that it names, and nothing else. Each builds on the keys of
what it is made from, so a change reaches everything downstream, and nothing upstream.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from submission_kit.store.cache import content_key

# Raise this when a change to decoding, resizing or scaling alters what an encoder is shown.
PIXELS_VERSION = 2


class Step(NamedTuple):
    """One method of a run. `settings` are those that differ from the method's defaults."""

    name: str
    method: str
    settings: Mapping[str, Any]


def fingerprint(sets: Iterable[Sequence[object]]) -> str:
    """A data set: the ids, images and labels of each of its sets."""
    return content_key(list(sets))


def request_key(
    steps: Sequence[Step], weights: Sequence[str], fingerprint: str, choices: Mapping[str, object]
) -> str:
    """What a user asked for: definitions, the weights' digests, data, and options such as seeds."""
    return content_key(steps, sorted(set(weights)), fingerprint, choices)


def run_key(request: str, versions: Sequence[str]) -> str:
    """A finished run: a request, carried out by these versions of its methods."""
    return content_key(request, versions)


def evaluation_key(run: str, folds: int | None, fold: int) -> str:
    """A run's score on dev, or on one fold of a cross-validation."""
    return content_key(run, folds, fold)


def data_key(contents: object, seed: int, precision: str, metric: str) -> str:
    """Labelled studies as a method meets them, with the metric that selects among its models."""
    return content_key(PIXELS_VERSION, contents, seed, precision, metric)


def model_key(
    method: str,
    version: str,
    recipe: Mapping[str, Any],
    weights: Sequence[str],
    parents: Sequence[str],
    data: str,
) -> str:
    """A fitted model. `recipe` leaves out the settings that only prediction reads."""
    return content_key(method, version, recipe, weights, parents, data)


def checkpoint_key(model: str, stage: str) -> str:
    """A training under way. `model` is its model's key without the number of epochs."""
    return content_key(model, stage)


def prediction_key(trained: str, pretrained: str, choices: object, images: object) -> str:
    """What a model writes for some images, from the digests of its weights and of those images."""
    return content_key(PIXELS_VERSION, trained, pretrained, choices, images)


def features_key(weights: str, framing: str, patches: bool, engine: str, precision: str) -> str:
    return content_key(PIXELS_VERSION, weights, framing, patches, engine, precision)


def export_key(encoder: str, weights: str, patches: bool, tools: Sequence[str]) -> str:
    """An encoder exported to OpenVINO, which has its input scaling built in."""
    return content_key(PIXELS_VERSION, encoder, weights, patches, tools)
