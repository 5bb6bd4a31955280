"""KerasHub's Gemma 3 with frozen weights, and the low-rank adapter that is trained and stored."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, Self

import keras
import numpy as np
import tensorflow as tf
from keras_hub.models import Gemma3Backbone, Gemma3CausalLM, Gemma3Tokenizer
from safetensors.numpy import load_file

from evaluator.errors import InputError
from evaluator.files import atomic_path
from submission_kit.captioners.vlm.settings import ADAPTER_FILE
from submission_kit.captioners.vlm.toy import toy_backbone, toy_tokenizer
from submission_kit.networks import devices
from submission_kit.networks.decoder import building
from submission_kit.networks.training.checkpoints import save_tensors


class Adapter(keras.Model):
    """The LoRA variables alone (Hu et al. 2021). A layer computes with W + A B, where W is frozen.

    The training loop is given this as its network, so it neither copies nor checkpoints any W.
    """

    def __init__(self, backbone: Gemma3Backbone, rank: int, layers: tuple[str, ...]) -> None:
        super().__init__()
        # KerasHub would by default also adapt the image encoder. Its attention over 4,096 patches
        # would then be kept for the gradient, at a gigabyte for each layer and image.
        backbone.enable_lora(rank, list(set(layers)))
        self.matrices = {
            f"{block.name}/{layer.name}/{matrix.name}": matrix
            for block in backbone.transformer_layers
            for layer in block._flatten_layers()
            if layer.name in layers
            for matrix in (layer.lora_kernel_a, layer.lora_kernel_b)
        }
        self.built = True

    def store(self, folder: Path) -> None:
        with atomic_path(folder / ADAPTER_FILE) as temporary:
            save_tensors({name: value.numpy() for name, value in self.matrices.items()}, temporary)

    def restore(self, folder: Path) -> None:
        stored = load_file(folder / ADAPTER_FILE)
        for name, matrix in self.matrices.items():
            matrix.assign(stored[name])


class AdaptedModel(NamedTuple):
    """A model with its adapter. Under the adapter's `untrained` weights, it is as pretrained."""

    network: Gemma3CausalLM
    tokenizer: Gemma3Tokenizer
    adapter: Adapter
    untrained: list[np.ndarray]

    @classmethod
    def load(
        cls, folder: Path | None, rank: int, layers: tuple[str, ...], seed: int, precision: str
    ) -> Self:
        """Load the model in `folder`, or without one, as in a trial, a toy with random weights."""
        gc.collect()  # An earlier run's model may still fill the GPU.
        dtype = "bfloat16" if precision == "bfloat16" else "float32"
        with devices.strategy().scope(), building(seed, precision):
            if folder is None:
                tokenizer = toy_tokenizer()
                backbone = toy_backbone(tokenizer, dtype=dtype)
            else:
                tokenizer, backbone = _pretrained(folder, dtype)
            if precision == "bfloat16":
                # A preset keeps its image encoder in float32, though it does half the arithmetic.
                for layer in backbone.vision_encoder._flatten_layers():
                    layer.dtype_policy = "mixed_bfloat16"
            network = Gemma3CausalLM(preprocessor=None, backbone=backbone, compile=False)
            adapter = Adapter(backbone, rank, layers)
        return cls(network, tokenizer, adapter, adapter.get_weights())


def _pretrained(folder: Path, dtype: str) -> tuple[Gemma3Tokenizer, Gemma3Backbone]:
    try:
        tokenizer = Gemma3Tokenizer.from_preset(str(folder))
        if not tokenizer.has_vision_tokens:
            raise InputError(f"The tokenizer in {folder} has no tokens for images.")
        return tokenizer, Gemma3Backbone.from_preset(str(folder), dtype=dtype)
    except (KeyError, OSError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).split("\n")[0]
        raise InputError(f"KerasHub cannot load the model in {folder}: {cause}") from error


@contextmanager
def advice_on_memory() -> Iterator[None]:
    try:
        yield
    except tf.errors.ResourceExhaustedError as error:
        raise InputError(
            "The model ran out of memory. Use --precision bfloat16, raise `passes` up to "
            "`batch_size`, or lower `caption_batch_size`, `max_tokens` or `views`."
        ) from error
