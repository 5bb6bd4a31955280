"""The one training loop: seeded, resumable, and the same on one device or several."""

import hashlib
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from evaluator.errors import InputError
from submission_kit.networks.checkpoints import Checkpoint, History, Standing
from submission_kit.networks.layers import Tensor
from submission_kit.progress import duration, note, progress

SECONDS_BETWEEN_CHECKPOINTS = 300
TRIAL_STEPS = 2

Batch = dict[str, Any]
Objective = Callable[[Batch], tuple[Tensor, Tensor]]
Loader = Callable[[np.ndarray, np.random.Generator], Batch]


class Update(NamedTuple):
    """An optimiser, its variables, and what happens to their gradients first, such as clipping."""

    optimizer: keras.Optimizer
    variables: Sequence[keras.Variable]
    adjust: Callable[[list[Tensor]], list[Tensor]] = list


@dataclass(frozen=True)
class Plan:
    """How long to train, and in what order.

    `patience` is the number of epochs without a better dev score that ends the training.
    `drop_last` leaves out an epoch's incomplete batch. A `trial` takes two steps, uncompiled.
    """

    examples: int
    epochs: int
    batch_size: int
    seed: int
    patience: int | None = None
    drop_last: bool = False
    trial: bool = False

    @property
    def steps_per_epoch(self) -> int:
        rounded = math.floor if self.drop_last else math.ceil
        steps = max(1, rounded(self.examples / self.batch_size))
        return min(steps, TRIAL_STEPS) if self.trial else steps


def training_step(
    objective: Objective, updates: Sequence[Update], passes: int = 1, eager: bool = False
) -> Callable[..., Any]:
    """Compile `step(batch, real) -> (summed loss, count)` for the current distribution strategy.

    `objective` gives each row's summed loss and its number of targets. Rows that are not `real`
    only fill the batch. Dividing once, by the count over all replicas and `passes`, makes any
    split of the batch compute what the whole would.
    """
    strategy = tf.distribute.get_strategy()
    replicas = strategy.num_replicas_in_sync
    groups = [[variable.value for variable in update.variables] for update in updates]
    each = tf.nest.map_structure
    for update in updates:
        update.optimizer.build(update.variables)

    def one_pass(batch: Batch, real: Tensor, part: Tensor) -> Any:
        if (parts := replicas * passes) > 1:
            share = part + tf.range(0, real.shape[0], parts)
            batch, real = each(lambda rows: tf.gather(rows, share), (batch, real))
        with tf.GradientTape() as tape:
            loss, count = (tf.reduce_sum(rows * real) for rows in objective(batch))
        gradients = tape.gradient(loss, groups, unconnected_gradients="zero")
        return loss, count, each(tf.convert_to_tensor, gradients)

    def all_passes(batch: Batch, real: Tensor, first: Tensor) -> Any:
        if passes == 1:
            return one_pass(batch, real, first)
        return tf.foldl(
            lambda sums, part: each(tf.add, sums, one_pass(batch, real, part)),
            first + tf.range(passes),
            each(tf.zeros_like, (0.0, 0.0, groups)),
            parallel_iterations=1,
        )

    def replica_step(batch: Batch, real: Tensor) -> tuple[Tensor, Tensor]:
        replica = tf.distribute.get_replica_context()
        own = all_passes(batch, real, replica.replica_id_in_sync_group * passes)
        loss, count, gradients = replica.all_reduce("SUM", own)
        for (optimizer, variables, adjust), group in zip(updates, gradients, strict=True):
            # Clipping needs the whole gradient. The optimiser sums over the replicas once more.
            whole = adjust([gradient / tf.maximum(count, 1) for gradient in group])
            optimizer.apply([gradient / replicas for gradient in whole], variables)
        return loss, count

    def step(batch: Batch, real: Tensor) -> Any:
        tensors = each(tf.convert_to_tensor, (batch, real))
        return strategy.experimental_local_results(strategy.run(replica_step, tensors))[0]

    # XLA fuses the whole step, the update included. But it cannot reach across devices, and on a
    # network that needs passes the compiler itself takes the gigabytes that they would save.
    fused = replicas * passes == 1
    return step if eager else tf.function(partial(step), jit_compile=fused, autograph=False)


def train(
    network: keras.Model,
    objective: Objective,
    updates: Sequence[Update],
    load: Loader,
    plan: Plan,
    *,
    folder: Path,
    identity: object,
    name: str = "training",
    validate: Callable[[], float] | None = None,
    score_to_beat: float | None = None,
    passes: int = 1,
) -> History:
    """Train `network`, and return `epoch`, `loss` and, with `validate`, `dev_score` per epoch.

    Args:
        load: Makes the batch of some example numbers, with a generator for any augmentation.
        folder: Gets the TensorBoard logs and, until the end, a checkpoint to resume from.
        identity: The settings and data. A checkpoint with another `repr` of them is ignored.
        validate: Scores the network on dev. The best epoch's weights are kept, the later on a tie.
        score_to_beat: The score of the starting weights, if they may stay the best.
        passes: Works through each batch in this many parts, which takes that much less memory.
    """
    step = training_step(objective, updates, passes, eager=plan.trial)
    variables = [*network.variables, *(v for u in updates for v in u.optimizer.variables)]
    digest = hashlib.sha256(repr((identity, plan)).encode()).hexdigest()
    checkpoint = Checkpoint(folder / f"{name}.checkpoint.safetensors", digest, variables)
    starting_weights = [] if score_to_beat is None else network.get_weights()
    standing, best = checkpoint.restore() or (Standing(best_score=score_to_beat), starting_weights)
    steps, epochs = plan.steps_per_epoch, min(plan.epochs, 1) if plan.trial else plan.epochs
    steps_left = (epochs - len(standing.history)) * steps - standing.step
    if standing.history or standing.step:
        note(f"{name}: resuming in epoch {len(standing.history) + 1}")

    saved, timings = time.monotonic(), []
    with progress(name, steps_left) as advance:
        while (epoch := len(standing.history) + 1) <= epochs and not _stale(standing, plan):
            order = np.random.default_rng([plan.seed, epoch]).permutation(plan.examples)
            while standing.step < steps:
                if (started := time.monotonic()) - saved > SECONDS_BETWEEN_CHECKPOINTS:
                    checkpoint.save(standing, best)
                    saved = time.monotonic()
                examples, real = _full_batch(order, standing.step, plan.batch_size, passes)
                generator = np.random.default_rng([plan.seed, epoch, standing.step + 1])
                _count_step(standing, *step(load(examples, generator), real))
                advance(1)
                timings.append(time.monotonic() - started)
                if len(timings) == 4:  # the first steps compile
                    estimate = duration(min(timings) * steps_left)
                    note(f"{name}: {steps_left:,} steps, about {estimate} on this machine")
            record = {"epoch": epoch, "loss": standing.loss / max(standing.count, 1)}
            if validate:
                record["dev_score"] = score = validate()
                if standing.best_score is None or score >= standing.best_score:
                    standing.best_epoch, standing.best_score = epoch, score
                    best = network.get_weights()
            standing.history.append(record)
            standing.step, standing.loss, standing.count = 0, 0.0, 0.0
            _log(record, name, folder)

    if best:
        network.set_weights(best)
    checkpoint.path.unlink(missing_ok=True)
    return standing.history


def _stale(standing: Standing, plan: Plan) -> bool:
    since_best = len(standing.history) - standing.best_epoch
    return plan.patience is not None and since_best >= plan.patience


def _full_batch(
    order: np.ndarray, step: int, batch_size: int, passes: int
) -> tuple[np.ndarray, np.ndarray]:
    """A step's examples, repeated up to the one size that is compiled, and which are real."""
    examples = order[step * batch_size : (step + 1) * batch_size]
    parts = passes * tf.distribute.get_strategy().num_replicas_in_sync
    size = math.ceil(min(batch_size, len(order)) / parts) * parts
    return np.resize(examples, size), (np.arange(size) < len(examples)).astype(np.float32)


def _count_step(standing: Standing, loss: Tensor, count: Tensor) -> None:
    if not math.isfinite(loss):
        raise InputError(
            f"The loss became {float(loss)} in epoch {len(standing.history) + 1}. "
            "Lower the learning rate, or train in float32."
        )
    standing.step += 1
    standing.loss += float(loss)
    standing.count += float(count)


def _log(record: dict[str, float], name: str, folder: Path) -> None:
    epoch = int(record["epoch"])
    figures = {key: value for key, value in record.items() if key != "epoch"}
    shown = ", ".join(f"{key.replace('_', ' ')} {value:.4f}" for key, value in figures.items())
    note(f"{name}: epoch {epoch}, {shown}")
    writer = tf.summary.create_file_writer(str(folder / "tensorboard" / name))
    with writer.as_default(step=epoch):
        for key, value in figures.items():
            tf.summary.scalar(key, value)
    writer.close()
