"""The one training loop: seeded, resumable, and the same on one device or several."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from evaluator.errors import InputError
from submission_kit.networks import devices
from submission_kit.networks.batching import Mapper
from submission_kit.networks.layers import Tensor
from submission_kit.networks.training.checkpoints import Checkpoint, TrainingState
from submission_kit.networks.training.config import History, TrainingConfig
from submission_kit.networks.training.logbook import Logbook
from submission_kit.networks.training.step import Batch, Loss, Mode, ParameterGroup, training_step
from submission_kit.progress import note, progress
from submission_kit.store.folders import CHECKPOINT_SUFFIX

# Gives `dev_score`, and perhaps `dev_loss`. What it computes through the mapper survives a kill.
Validate = Callable[[Mapper], dict[str, float]]


class Objective(NamedTuple):
    """A loss, and the batches that it is taken on.

    Attributes:
        load: Makes the batch of some example numbers, with a generator for any augmentation.
        buckets: A number per example, such as its padded length, by which batches are grouped.
        prefetch: Load the next batch during a step. Not for one that depends on the weights.
    """

    loss: Loss
    load: Callable[[np.ndarray, np.random.Generator], Batch]
    buckets: np.ndarray | None = None
    prefetch: bool = True
    mode: Mode = "fused"


def train(
    network: keras.Model,
    objective: Objective,
    groups: Sequence[ParameterGroup],
    config: TrainingConfig,
    *,
    folder: Path,
    key: str,
    name: str = "training",
    validate: Validate | None = None,
    checkpoint_at_end: bool = False,
) -> History:
    """Train `network`, and return `epoch`, `loss` and the figures of `validate` for each epoch.

    Args:
        folder: Gets the TensorBoard logs, and a checkpoint to resume from.
        key: From `keys.checkpoint_key`. A checkpoint with another key is ignored.
        checkpoint_at_end: Leave the last state, so that a rerun or a longer training starts there.
    """
    mode = "eager" if config.eager else objective.mode
    step = training_step(objective.loss, groups, config.accumulation_steps, mode)
    variables = [*network.variables, *(v for group in groups for v in group.optimizer.variables)]
    checkpoint = Checkpoint(folder / f"{name}{CHECKPOINT_SUFFIX}", key, variables)
    if tf.distribute.has_strategy():
        devices.copy_from_chief(checkpoint.path)
    starting_weights = [] if config.score_to_beat is None else network.get_weights()
    state, best = checkpoint.restore() or (TrainingState(), starting_weights)
    history = state.history
    steps_left = (config.epochs - len(history)) * config.steps_per_epoch - state.step
    if (history or state.step) and not config.is_finished(history):
        note(f"{name}: resuming in epoch {len(history) + 1}")

    may_end_early = config.patience is not None
    epoch_steps = config.steps_per_epoch if may_end_early else None
    validation_seconds = math.inf  # until one has been timed
    with (
        progress(name, steps_left, may_end_early) as advance,
        closing(Logbook(name, folder, history, steps_left, epoch_steps)) as log,
    ):
        while not config.is_finished(history):
            epoch, started = len(history) + 1, time.monotonic()
            for batch, real in _batches(objective, config, epoch, state.step):
                _count_step(state, *step(batch, real))
                advance(1)
                log.step(batch, time.monotonic() - started)
                validates_next = validate and state.step == config.steps_per_epoch
                if checkpoint.is_due(within=validation_seconds if validates_next else 0):
                    checkpoint.save(state, best)
                started = time.monotonic()

            history.append({"epoch": epoch, "loss": state.loss / max(state.count, 1)})
            state = TrainingState(history)
            on_plateau = epoch in config.plateau_epochs
            if validate:
                history[-1] |= _agreed(validate(checkpoint.journal(epoch)))
                validation_seconds = time.monotonic() - started
                on_plateau = config.best_epoch(history) < epoch
                if config.keep_best and not on_plateau:
                    best = network.get_weights()
            if on_plateau and config.plateau_factor != 1:
                for group in groups:
                    group.optimizer.learning_rate *= config.plateau_factor
            if checkpoint.is_due():
                checkpoint.save(state, best)
            log.epoch(history[-1])

    if checkpoint_at_end:
        checkpoint.save(state, best)
    checkpoint.remove_journals()
    if best:
        network.set_weights(best)
    return history


def _agreed(figures: dict[str, float]) -> dict[str, float]:
    """Workers that train together take the chief's figures, and so stop at the same epoch."""
    if not tf.distribute.has_strategy():
        return figures
    return {name: devices.from_chief(value) for name, value in figures.items()}


def _batches(
    objective: Objective, config: TrainingConfig, epoch: int, first_step: int
) -> Iterator[tuple[Batch, np.ndarray]]:
    """The rest of an epoch: each batch, and which of its rows are real."""
    replicas = tf.distribute.get_strategy().num_replicas_in_sync
    batches = config.batches(epoch, objective.buckets)

    def load(step: int) -> tuple[Batch, np.ndarray]:
        examples, real = config.filled(batches[step], replicas)
        return objective.load(examples, np.random.default_rng([config.seed, epoch, step + 1])), real

    steps = range(first_step, len(batches))
    if not (objective.prefetch and steps):
        yield from map(load, steps)
        return
    with ThreadPoolExecutor(1) as loader:
        loading = loader.submit(load, first_step)
        for step in steps[1:]:
            loaded, loading = loading.result(), loader.submit(load, step)
            yield loaded
        yield loading.result()


def _count_step(state: TrainingState, loss: Tensor, count: Tensor) -> None:
    if not math.isfinite(loss):
        raise InputError(
            f"The loss became {float(loss)} in epoch {len(state.history) + 1}. "
            "Lower the learning rate, or train in float32."
        )
    state.step += 1
    state.loss += float(loss)
    state.count += float(count)
