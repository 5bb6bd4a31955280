"""Where each of our weights stands in the state dict of the original program.

The same tables convert weights and, in the parity tests, gradients.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import singledispatch
from typing import Any, NamedTuple

import keras
import numpy as np

from evaluator.errors import InputError
from submission_kit.networks.gpt import GPT


class Link(NamedTuple):
    variable: keras.Variable
    name: str
    convert: Callable[[np.ndarray], np.ndarray] = np.asarray


Links = Iterator[Link]


@singledispatch
def links(network: Any) -> Links:
    """One link for each weight of `network`."""
    raise TypeError(f"{type(network).__name__} has no original")


def load_original(network: keras.Model, tensors: Mapping[str, np.ndarray], origin: object) -> None:
    """Give `network` the weights of a state dict. `origin` names its file in messages."""
    kind = type(network).__name__
    for variable, name, convert in links(network):
        if name not in tensors:
            raise InputError(f"{origin} has no tensor {name}. Give the weights of a {kind}.")
        value = convert(tensors[name])
        if value.shape != tuple(variable.shape):
            raise InputError(
                f"{origin}: {name} gives the shape {value.shape}, but this {kind} needs "
                f"{tuple(variable.shape)}. Use the sizes and the vocabulary it was trained with."
            )
        variable.assign(value)


def _linear(layer: Any, name: str, convert: Callable[..., np.ndarray] = np.transpose) -> Links:
    yield Link(layer.kernel, f"{name}.weight", convert)
    if layer.bias is not None:
        yield Link(layer.bias, f"{name}.bias")


def _norm(layer: Any, name: str) -> Links:
    yield Link(layer.gamma, f"{name}.weight")
    yield Link(layer.beta, f"{name}.bias")


def _attention(layer: Any, pattern: str, parts: str) -> Links:
    projections = (layer.query, layer.key, layer.value, layer.merge)
    for projection, part in zip(projections, parts.split(), strict=False):
        yield from _linear(projection, pattern.format(part))


def _third(index: int) -> Callable[[np.ndarray], np.ndarray]:
    return lambda fused: np.array_split(fused, 3, axis=-1)[index]


def _gpt(network: Any, root: str, neo: bool) -> Links:
    yield Link(network.embedding.tokens.embeddings, f"{root}wte.weight")
    yield Link(network.embedding.positions.embeddings, f"{root}wpe.weight")
    yield from _norm(network.embedding.norm, f"{root}ln_f")
    # GPT-2 stores its matrices as Keras does; GPT-Neo transposes them under the same names.
    convert: Callable[..., np.ndarray] = np.transpose if neo else np.asarray
    for index, block in enumerate(network.blocks):
        name, attention = f"{root}h.{index}", block.attention
        yield from _norm(block.attention_norm, f"{name}.ln_1")
        yield from _norm(block.feed_forward_norm, f"{name}.ln_2")
        yield from _linear(block.feed_forward.inner, f"{name}.mlp.c_fc", convert)
        yield from _linear(block.feed_forward.outer, f"{name}.mlp.c_proj", convert)
        if neo:
            yield from _attention(attention, f"{name}.attn.attention.{{}}_proj", "q k v out")
            continue
        for third, projection in enumerate((attention.query, attention.key, attention.value)):
            yield Link(projection.kernel, f"{name}.attn.c_attn.weight", _third(third))
            yield Link(projection.bias, f"{name}.attn.c_attn.bias", _third(third))
        yield from _linear(attention.merge, f"{name}.attn.c_proj", convert)


@links.register
def _language_model(network: GPT) -> Links:
    return _gpt(network, "transformer." if network.neo else "", network.neo)
