"""Where each of our weights stands in the state dict of the original program.

The same tables convert weights and, in the parity tests, gradients.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import singledispatch
from typing import Any, NamedTuple

import keras
import numpy as np

from evaluator.errors import InputError
from submission_kit.networks.models.gpt import GPT
from submission_kit.networks.models.m2t import M2T, MemoryAttention, MeshedEncoder
from submission_kit.networks.models.r2gen import R2Gen
from submission_kit.networks.models.visualgpt import VisualGPT
from submission_kit.vision.backbones.resnet import build_resnet, load_resnet


class Link(NamedTuple):
    variable: keras.Variable
    name: str
    convert: Callable[[np.ndarray], np.ndarray] = np.asarray


Links = Iterator[Link]
Tensors = Mapping[str, np.ndarray]


@singledispatch
def links(network: Any) -> Links:
    """One link for each weight of `network`."""
    raise TypeError(f"{type(network).__name__} has no original")


def load_original(network: keras.Model, tensors: Tensors, origin: object) -> None:
    """Give `network` the weights of a state dict. `origin` names its file in messages."""
    _assign(links(network), tensors, origin, type(network).__name__)


def load_gpt2(network: VisualGPT, tensors: Tensors, origin: object) -> None:
    """Start the language side of VisualGPT from GPT-2."""
    _assign(_gpt(network, "", neo=False), tensors, origin, "GPT-2")


def r2gen_resnet(tensors: Tensors, origin: object) -> keras.Model:
    """The CNN in an R2Gen checkpoint, at the sizes that it has there."""
    stages = {str(number + 3): f"layer{number}" for number in range(1, 5)}
    names = {"0": "conv1", "1": "bn1"} | stages
    matches = (re.fullmatch(r"visual_extractor\.model\.([014-7])(\..+)", key) for key in tensors)
    own = {names[match[1]] + match[2]: tensors[match[0]] for match in matches if match}
    blocks = Counter(key.partition(".")[0] for key in own if key.endswith(".conv3.weight"))
    try:
        resnet = build_resnet([blocks[s] for s in stages.values()], len(own["conv1.weight"]), None)
        load_resnet(resnet, own)
    except (KeyError, ValueError) as error:
        raise InputError(f"{origin} holds no whole ResNet. Give a checkpoint of R2Gen.") from error
    return resnet


def _assign(wanted: Links, tensors: Tensors, origin: object, kind: str) -> None:
    for variable, name, convert in wanted:
        if name not in tensors:
            raise InputError(
                f"{origin} has no tensor {name}. Give weights that were saved from {kind}."
            )
        value = convert(tensors[name])
        if value.shape != tuple(variable.shape):
            raise InputError(
                f"{origin}: {name} gives the shape {value.shape}, but this {kind} needs "
                f"{tuple(variable.shape)}. Use the sizes and the vocabulary it was trained with."
            )
        variable.assign(value)


def _linear(layer: Any, name: str, convert: Callable[..., np.ndarray] = np.asarray) -> Links:
    yield Link(layer.kernel, f"{name}.weight", convert)
    if layer.bias is not None:
        yield Link(layer.bias, f"{name}.bias")


def _norm(layer: Any, name: str, scale: str = "weight", shift: str = "bias") -> Links:
    yield Link(layer.gamma, f"{name}.{scale}")
    yield Link(layer.beta, f"{name}.{shift}")


def _feed_forward(layer: Any, inner: str, outer: str) -> Links:
    yield from _linear(layer.inner, inner)
    yield from _linear(layer.outer, outer)


def _attention(layer: Any, pattern: str, parts: str) -> Links:
    projections = (layer.query, layer.key, layer.value, layer.merge)
    for projection, part in zip(projections, parts.split(), strict=False):
        yield from _linear(projection, pattern.format(part))


def _third(index: int) -> Callable[[np.ndarray], np.ndarray]:
    return lambda fused: np.array_split(fused, 3, axis=-1)[index].T


def _gpt(network: Any, root: str, neo: bool) -> Links:
    yield Link(network.embedding.tokens.embeddings, f"{root}wte.weight")
    yield Link(network.embedding.positions.embeddings, f"{root}wpe.weight")
    yield from _norm(network.embedding.norm, f"{root}ln_f")
    # GPT-2 stores its matrices transposed; GPT-Neo, under the same names, does not.
    convert: Callable[..., np.ndarray] = np.asarray if neo else np.transpose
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


@links.register
def _r2gen(network: R2Gen) -> Links:
    root = "encoder_decoder.model"
    yield from _linear(network.patch_projection, "encoder_decoder.att_embed.0")
    yield from _linear(network.head, "encoder_decoder.logit")
    yield Link(network.words.embeddings, f"{root}.tgt_embed.0.lut.weight")
    yield from _attention(network.memory.attention, f"{root}.rm.attn.linears.{{}}", "0 1 2 3")
    yield from _feed_forward(network.memory.feed_forward, f"{root}.rm.mlp.0", f"{root}.rm.mlp.2")
    yield from _linear(network.memory.word_gates, f"{root}.rm.W")
    yield from _linear(network.memory.slot_gates, f"{root}.rm.U")
    yield from _norm(network.encoder_norm, f"{root}.encoder.norm", "gamma", "beta")
    yield from _norm(network.norm, f"{root}.decoder.norm", "gamma", "beta")
    for index, block in enumerate(network.encoder_blocks):
        yield from _r2gen_block(block, f"{root}.encoder.layers.{index}")
    for index, block in enumerate(network.blocks):
        name = f"{root}.decoder.layers.{index}"
        yield from _r2gen_block(block, name)
        yield from _attention(block.image_attention, f"{name}.src_attn.linears.{{}}", "0 1 2 3")
        for number, norm in enumerate(block.norms):
            mlp = f"{name}.sublayer.{number}.norm.mlp"
            yield from _feed_forward(norm.scale, f"{mlp}_gamma.0", f"{mlp}_gamma.2")
            yield from _feed_forward(norm.shift, f"{mlp}_beta.0", f"{mlp}_beta.2")


def _r2gen_block(block: Any, name: str) -> Links:
    yield from _attention(block.attention, f"{name}.self_attn.linears.{{}}", "0 1 2 3")
    matrix = f"{name}.feed_forward.w"
    yield from _feed_forward(block.feed_forward, f"{matrix}_1", f"{matrix}_2")
    for number, norm in enumerate(block.norms):
        yield from _norm(norm, f"{name}.sublayer.{number}.norm", "gamma", "beta")


@links.register
def _m2t(network: M2T) -> Links:
    yield from _meshed_encoder(network.encoder)
    yield Link(network.words.embeddings, "decoder.word_emb.weight")
    yield Link(network.positions.embeddings, "decoder.pos_emb.weight")
    yield from _linear(network.head, "decoder.fc")
    for index, block in enumerate(network.blocks):
        name = f"decoder.layers.{index}"
        yield from _meshed_block(
            block, name, self_att=block.attention, enc_att=block.image_attention
        )
        yield from _gates(block, name)


@links.register
def _visualgpt(network: VisualGPT) -> Links:
    yield from _meshed_encoder(network.encoder)
    yield from _gpt(network, "decoder.transformer.", neo=False)
    for index, block in enumerate(network.blocks):
        name, attention = f"decoder.transformer.h.{index}", block.image_attention
        yield from _attention(attention, f"{name}.enc_dec_attn.fc_{{}}", "q k v")
        yield from _linear(attention.merge, f"{name}.enc_dec_attn.c_proj", np.transpose)
        yield from _gates(block, name)


def _meshed_encoder(encoder: MeshedEncoder) -> Links:
    yield from _linear(encoder.projection, "encoder.fc")
    yield from _norm(encoder.norm, "encoder.layer_norm")
    for index, block in enumerate(encoder.blocks):
        name = f"encoder.layers.{index}"
        yield from _meshed_block(block, name, mhatt=block.attention)
        if isinstance(block.attention, MemoryAttention):
            yield Link(block.attention.slot_keys, f"{name}.mhatt.attention.m_k")
            yield Link(block.attention.slot_values, f"{name}.mhatt.attention.m_v")


def _meshed_block(block: Any, name: str, **attentions: Any) -> Links:
    for part, attention in attentions.items():
        yield from _attention(attention, f"{name}.{part}.attention.fc_{{}}", "q k v o")
    yield from _feed_forward(block.feed_forward, f"{name}.pwff.fc1", f"{name}.pwff.fc2")
    for part, total in zip([*attentions, "pwff"], block.sums, strict=True):
        yield from _norm(total.norm, f"{name}.{part}.layer_norm")


def _gates(block: Any, name: str) -> Links:
    for number, gate in enumerate(block.gates, 1):
        yield from _linear(gate, f"{name}.fc_alpha{number}")
