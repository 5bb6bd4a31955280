"""One step of training, which computes the same on one device or several."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple

import keras
import tensorflow as tf

from submission_kit.networks.layers import Tensor

Batch = dict[str, Any]
# Gives each row's summed loss, and its number of targets.
Loss = Callable[[Batch], tuple[Tensor, Tensor]]
# XLA fuses the whole step, the update included. A CNN is better left as a plain graph, which
# compiles in a third of the time and has faster convolutions on a CPU.
Mode = Literal["fused", "graph", "eager"]

each = tf.nest.map_structure


class ParameterGroup(NamedTuple):
    """An optimiser, its variables, and what happens to their gradients first, such as clipping."""

    optimizer: keras.Optimizer
    variables: Sequence[keras.Variable]
    adjust: Callable[[list[Tensor]], list[Tensor]] = list


def training_step(
    loss_of: Loss,
    groups: Sequence[ParameterGroup],
    accumulation_steps: int = 1,
    mode: Mode = "fused",
) -> Callable[..., Any]:
    """Compile `step(batch, real) -> (summed loss, count)` for the current distribution strategy.

    Rows that are not `real` only fill the batch. Dividing once, by the count over all replicas and
    accumulation steps, makes any split of the batch compute what the whole would.
    """
    strategy = tf.distribute.get_strategy()
    replicas = strategy.num_replicas_in_sync
    variables = [[variable.value for variable in group.variables] for group in groups]
    for group in groups:
        group.optimizer.build(group.variables)
        if replicas > 1:
            # Clipping needs the whole gradient, so the step sums it over the replicas. Keras has
            # no public switch that keeps its optimisers from doing that again.
            group.optimizer._all_reduce_sum_gradients = list

    def differentiate(batch: Batch, real: Tensor) -> Any:
        with tf.GradientTape() as tape:
            loss, count = (tf.reduce_sum(rows * real) for rows in loss_of(batch))
        gradients = tape.gradient(loss, variables, unconnected_gradients="zero")
        return loss, count, each(tf.convert_to_tensor, gradients)

    def accumulate(batch: Batch, real: Tensor) -> Any:
        # TensorFlow cannot gather 8-bit pixels on a GPU.
        batch = each(lambda x: tf.cast(x, tf.float32) if x.dtype == tf.uint8 else x, batch)

        def add_part(sums: Any, first: Tensor) -> Any:
            rows = first + tf.range(0, real.shape[0], accumulation_steps)
            return each(
                tf.add, sums, differentiate(*each(lambda x: tf.gather(x, rows), (batch, real)))
            )

        zeros = each(tf.zeros_like, (0.0, 0.0, variables))
        return tf.foldl(add_part, tf.range(accumulation_steps), zeros, parallel_iterations=1)

    def replica_step(batch: Batch, real: Tensor) -> tuple[Tensor, Tensor]:
        own = (differentiate if accumulation_steps == 1 else accumulate)(batch, real)
        loss, count, gradients = tf.distribute.get_replica_context().all_reduce("SUM", own)
        for group, sums in zip(groups, gradients, strict=True):
            means = [gradient / tf.maximum(count, 1) for gradient in sums]
            group.optimizer.apply(group.adjust(means), group.variables)
        return loss, count

    def run(shares: Any) -> Any:
        return strategy.experimental_local_results(strategy.run(replica_step, shares))[0]

    # XLA cannot reach across devices, and on a network that needs accumulation the compiler itself
    # takes the gigabytes that this would save.
    fused = mode == "fused" and replicas * accumulation_steps == 1
    run_shares = (
        run if mode == "eager" else tf.function(partial(run), jit_compile=fused, autograph=False)
    )

    def step(batch: Batch, real: Tensor) -> Any:
        def share(replica: Any) -> Any:
            """The host splits the batch, so that a device is sent only its own rows."""
            rows = slice(replica.replica_id_in_sync_group, None, replicas)
            return each(lambda x: tf.convert_to_tensor(x[rows]), (batch, real))

        return run_shares(strategy.experimental_distribute_values_from_function(share))

    return step
