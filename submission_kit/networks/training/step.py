"""One step of training, which computes the same on one device or several."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple

import keras
import tensorflow as tf

from submission_kit.networks.layers import Tensor

Batch = dict[str, Any]
Objective = Callable[[Batch], tuple[Tensor, Tensor]]
# XLA fuses the whole step, the update included. A CNN is better left as a plain graph, which
# compiles in a third of the time and has faster convolutions on a CPU.
Mode = Literal["fused", "graph", "eager"]


class Update(NamedTuple):
    """An optimiser, its variables, and what happens to their gradients first, such as clipping."""

    optimizer: keras.Optimizer
    variables: Sequence[keras.Variable]
    adjust: Callable[[list[Tensor]], list[Tensor]] = list


def training_step(
    objective: Objective, updates: Sequence[Update], passes: int = 1, mode: Mode = "fused"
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

    # XLA cannot reach across devices, and on a network that needs passes the compiler itself
    # takes the gigabytes that they would save.
    fused = mode == "fused" and replicas * passes == 1
    if mode == "eager":
        return step
    return tf.function(partial(step), jit_compile=fused, autograph=False)
