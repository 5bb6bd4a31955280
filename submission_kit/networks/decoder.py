"""What the training loop and the beam search ask of a network that writes text.

A network writes its equations once, in `decode`, and reaches earlier tokens only through a
`Prefix`. In training that is the whole caption under a causal mask; in a search it is a cache.
"""

import inspect
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol, Self

import keras
from keras import ops

from submission_kit import hardware
from submission_kit.networks.layers import Tensor

Cell = Callable[[Tensor, Tensor], Tensor]


@contextmanager
def building(seed: int, precision: str = "float32") -> Iterator[None]:
    """Give the networks constructed inside their initial weights, dropout draws and precision.

    Keras seeds each initialiser and dropout layer from Python's `random`, whose state is put back.
    """
    with hardware.dtype_policy(precision):
        state = random.getstate()
        random.seed(seed)
        try:
            yield
        finally:
            random.setstate(state)


class Prefix(Protocol):
    """The past of the Q tokens being decoded, held in S slots."""

    positions: Tensor  # [1, Q]
    slot_positions: Tensor  # [S]
    visible: Tensor  # [batch, Q, S]

    def remember(self, layer: int, source: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        """Add the new tokens' keys and values to a layer's, and return them all."""

    def recur(self, cell: Cell, inputs: Tensor) -> Tensor:
        """The state after each token, `[batch, Q, ...]`, from `cell(state, input) -> state`."""


class _Recurrence(keras.Layer):
    """A `Cell` in the form that `keras.layers.RNN` runs."""

    state_size = 1  # read only to make a first state, which is given

    def __init__(self, cell: Cell, dtype: str) -> None:
        super().__init__(dtype=dtype)
        self.cell, self.built = cell, True

    def call(self, row: Tensor, states: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        state = self.cell(states[0], row)
        return state, [state]


class WholeCaption:
    """The prefix of teacher forcing: every position at once, each seeing those before it."""

    def __init__(self, attendable: Tensor, state: Any) -> None:
        self.slot_positions = ops.arange(ops.shape(attendable)[1])
        self.positions = self.slot_positions[None]
        self.visible = (self.slot_positions <= self.positions[..., None]) & attendable[:, None]
        self.state = state

    def remember(self, layer: int, source: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        return source

    def recur(self, cell: Cell, inputs: Tensor) -> Tensor:
        # `ops.scan` would be shorter, but XLA cannot differentiate TensorFlow's.
        dtype = keras.backend.standardize_dtype(inputs.dtype)
        loop = keras.layers.RNN(_Recurrence(cell, dtype), return_sequences=True, dtype=dtype)
        return loop(inputs, initial_state=[self.state])


class Decoder(keras.Model):
    """A network that predicts each token from the earlier ones and, if it has any, an image.

    Calling it on `(features, tokens)` gives the log-probabilities of each next token.
    """

    padding_id: int | None = None
    cache_shape: tuple[int, int, int] = (0, 0, 0)  # self-attention layers, heads, head width

    def __new__(cls, *arguments: Any, **named: Any) -> Self:
        # Keras records the arguments of a layer for saving, but not those of a model.
        network = super().__new__(cls)
        bound = inspect.signature(cls.__init__).bind(network, *arguments, **named)
        bound.apply_defaults()
        config = {k: v for k, v in bound.arguments.items() if k not in {"self", "kwargs"}}
        vars(network)["_config"] = config  # past Keras's tracking of attributes
        return network

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.built = True

    def get_config(self) -> dict[str, Any]:
        return dict(self._config)

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**keras.saving.deserialize_keras_object(config))

    def encode(self, features: Any, training: bool = False) -> Any:
        """Work out, once per study, everything that does not depend on the tokens."""
        return ()

    def initial_state(self, context: Any, batch_size: int) -> Any:
        """The recurrent state, if any, before the first token, with one row per study."""
        return ()

    def decode(self, tokens: Tensor, context: Any, prefix: Prefix, training: bool) -> Tensor:
        """The logits `[batch, Q, vocabulary]` that follow `tokens`."""
        raise NotImplementedError

    def attendable(self, tokens: Tensor, positions: Tensor) -> Tensor:
        """Padding is hidden from attention, but never the first token: R2Gen's has the same id."""
        padding_id = -1 if self.padding_id is None else self.padding_id
        return ops.not_equal(tokens, padding_id) | ops.equal(positions, 0)

    def without_padding(self, x: Tensor, tokens: Tensor) -> Tensor:
        """Zero the rows of padding. The originals do so in every layer, but nothing reads them."""
        return ops.where(ops.equal(tokens, self.padding_id)[..., None], 0, x)

    def logits(self, context: Any, tokens: Tensor, training: bool = False) -> Tensor:
        batch_size, length = ops.shape(tokens)
        attendable = self.attendable(tokens, ops.arange(length))
        prefix = WholeCaption(attendable, self.initial_state(context, batch_size))
        return ops.cast(self.decode(tokens, context, prefix, training), "float32")

    def call(self, inputs: tuple[Any, Tensor], training: bool = False) -> Tensor:
        features, tokens = inputs
        return ops.log_softmax(self.logits(self.encode(features, training), tokens, training))

    def negative_log_likelihood(
        self, context: Any, tokens: Tensor, training: bool = False
    ) -> Tensor:
        """The loss of each token but the first, under teacher forcing: `[batch, length - 1]`."""
        logits = self.logits(context, tokens[:, :-1], training)
        return ops.sparse_categorical_crossentropy(tokens[:, 1:], logits, from_logits=True)

    def cross_entropy(self, batch: dict[str, Any], training: bool = True) -> tuple[Tensor, Tensor]:
        """Each caption's summed loss and its number of targets, from `tokens` and `mask`."""
        context = self.encode(batch.get("features"), training)
        targets = ops.cast(batch["mask"][:, 1:], "float32")
        losses = self.negative_log_likelihood(context, batch["tokens"], training)
        return ops.sum(losses * targets, axis=1), ops.sum(targets, axis=1)
