"""Compiling a function of tensors with XLA, under either of Keras's backends."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import keras


def compiled(
    function: Callable[..., Any], variables: Sequence[keras.Variable], eager: bool = False
) -> Callable[..., Any]:
    """`function`, compiled once for each shape of input, unless `eager`.

    It reads `variables` as they are at each call.
    """
    if eager:
        return function
    if keras.backend.backend() == "tensorflow":
        import tensorflow as tf

        # As a partial, it is not mistaken for a retracing of another network's function.
        return tf.function(partial(function), jit_compile=True, autograph=False)

    import jax

    @jax.jit
    def stateless(values: list[Any], *inputs: Any) -> Any:
        with keras.StatelessScope(list(zip(variables, values, strict=True))):
            return function(*inputs)

    return lambda *inputs: stateless([variable.value for variable in variables], *inputs)
