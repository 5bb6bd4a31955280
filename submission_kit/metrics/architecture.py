"""An encoder's sizes, from its config, and its tensors, under one set of names."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import numpy as np

from evaluator.errors import InputError
from submission_kit.store.model_folder import read_config

Size = Annotated[int, msgspec.Meta(gt=0)]
Shapes = dict[str, tuple[int, ...]]

DISTILBERT_SETTINGS = {
    "dim": "hidden_size",
    "hidden_dim": "intermediate_size",
    "n_heads": "num_attention_heads",
    "n_layers": "num_hidden_layers",
    "activation": "hidden_act",
}
# Each becomes BERT's name for the same thing.
TENSOR_NAMES = {
    r"^(bert|roberta|distilbert|deberta|bleurt|base_model)\.": "",
    r"\.gamma$": ".weight",
    r"\.beta$": ".bias",
    r"^transformer\.": "encoder.",
    r"\.q_lin\.": ".self.query.",
    r"\.k_lin\.": ".self.key.",
    r"\.v_lin\.": ".self.value.",
    r"\.out_lin\.": ".output.dense.",
    r"\.sa_layer_norm\.": ".attention.output.LayerNorm.",
    r"\.ffn\.lin1\.": ".intermediate.dense.",
    r"\.ffn\.lin2\.": ".output.dense.",
    r"\.output_layer_norm\.": ".output.LayerNorm.",
}


class Architecture(msgspec.Struct, frozen=True):
    """The settings in `config.json` that matter here, under the names that transformers uses."""

    model_type: Literal["bert", "roberta", "distilbert", "deberta", "bleurt"]
    vocab_size: Size
    hidden_size: Size
    intermediate_size: Size
    num_attention_heads: Size
    num_hidden_layers: Size
    max_position_embeddings: Size = 512
    type_vocab_size: int = 2
    embedding_size: Size | None = None
    layer_norm_eps: float = 1e-12
    pad_token_id: int = 1
    hidden_act: Literal["gelu"] = "gelu"
    position_embedding_type: Literal["absolute"] = "absolute"
    position_biased_input: bool = True
    relative_attention: bool = False
    pos_att_type: str | tuple[str, ...] | None = None
    max_relative_positions: int = -1

    def __post_init__(self) -> None:
        if self.hidden_size % self.num_attention_heads:
            raise ValueError("the heads do not divide the width")
        terms = set(re.findall(r"\w2\w", str(self.pos_att_type).lower()))
        if self.is_deberta and not (self.relative_attention and terms == {"c2p", "p2c"}):
            raise ValueError("its attention lacks the relative position terms c2p and p2c")

    @property
    def is_deberta(self) -> bool:
        return self.model_type == "deberta"

    @property
    def farthest_offset(self) -> int:
        """DeBERTa tells the distances between tokens apart up to this one."""
        relative = self.max_relative_positions
        return relative if relative > 0 else self.max_position_embeddings

    @property
    def longest_input(self) -> int | None:
        """How many tokens have a position. None if positions are only relative."""
        if not self.position_biased_input:
            return None
        unused = self.pad_token_id + 1 if self.model_type == "roberta" else 0
        return self.max_position_embeddings - unused

    @property
    def operations_per_token(self) -> int:
        """The multiplications and additions in one block's dense layers."""
        return 2 * self.hidden_size * (4 * self.hidden_size + 2 * self.intermediate_size)

    def table_shapes(self) -> Shapes:
        """The tensors whose rows are looked up."""
        width = self.embedding_size or self.hidden_size
        rows = {
            "word": self.vocab_size,
            "position": self.max_position_embeddings if self.position_biased_input else 0,
            "token_type": self.type_vocab_size,
        }
        shapes: Shapes = {
            f"embeddings.{k}_embeddings.weight": (n, width) for k, n in rows.items() if n
        }
        if self.is_deberta:
            shapes["encoder.rel_embeddings.weight"] = (2 * self.farthest_offset, self.hidden_size)
        return shapes

    def input_shapes(self) -> Shapes:
        """The tensors between those tables and the first block."""
        shapes = _norm("embeddings.LayerNorm", self.embedding_size or self.hidden_size)
        if self.embedding_size:
            name = "encoder.embedding_projection"
            shapes |= dense_shapes(name, self.hidden_size, self.embedding_size)
        return shapes

    def block_shapes(self) -> Shapes:
        width, inner = self.hidden_size, self.intermediate_size
        shapes = {
            **dense_shapes("attention.output.dense", width, width),
            **_norm("attention.output.LayerNorm", width),
            **dense_shapes("intermediate.dense", inner, width),
            **dense_shapes("output.dense", width, inner),
            **_norm("output.LayerNorm", width),
        }
        if not self.is_deberta:
            for name in ("query", "key", "value"):
                shapes |= dense_shapes(f"attention.self.{name}", width, width)
            return shapes
        return shapes | {
            "attention.self.in_proj.weight": (3 * width, width),
            "attention.self.q_bias": (width,),
            "attention.self.v_bias": (width,),
            "attention.self.pos_proj.weight": (width, width),
            **dense_shapes("attention.self.pos_q_proj", width, width),
        }


def read_architecture(path: Path) -> Architecture:
    config = read_config(path.parent, path.name)
    if config.get("model_type") == "distilbert":
        config = {DISTILBERT_SETTINGS.get(key, key): value for key, value in config.items()}
        config["type_vocab_size"] = 0
    elif config.get("model_type") == "deberta":
        config = {"type_vocab_size": 0, "layer_norm_eps": 1e-7} | config
    try:
        return msgspec.convert({k: v for k, v in config.items() if v is not None}, Architecture)
    except msgspec.ValidationError as error:
        raise InputError(
            f"{path} describes a model that the kit cannot run: {error}. "
            "Give a DeBERTa (version 1), RoBERTa, BERT or DistilBERT."
        ) from error


class Tensors:
    """A model's tensors under BERT's names. Each is checked against the config as it is taken."""

    def __init__(self, tensors: Mapping[str, np.ndarray], origin: Path) -> None:
        self.tensors = {_standard_name(name): tensor for name, tensor in tensors.items()}
        self.origin = origin

    def take(self, shapes: Shapes, prefix: str = "") -> dict[str, np.ndarray]:
        for name, shape in shapes.items():
            tensor = self.tensors.get(prefix + name)
            if tensor is None or tensor.shape != shape:
                raise InputError(
                    f"{self.origin} has no tensor {prefix}{name} of shape {shape}. Give a model "
                    "for this metric, with its own config.json and tokenizer in the same folder."
                )
        return {name: self.tensors[prefix + name] for name in shapes}


def dense_shapes(name: str, outputs: int, inputs: int) -> Shapes:
    return {f"{name}.weight": (outputs, inputs), f"{name}.bias": (outputs,)}


def _norm(name: str, width: int) -> Shapes:
    return {f"{name}.weight": (width,), f"{name}.bias": (width,)}


def _standard_name(name: str) -> str:
    for pattern, replacement in TENSOR_NAMES.items():
        name = re.sub(pattern, replacement, name)
    return name
