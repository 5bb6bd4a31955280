"""Fine-tuning a language model on captions alone."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from safetensors.numpy import load_file

from submission_kit.captioners.base import Context
from submission_kit.captioners.neural.model import CaptionModel
from submission_kit.captioners.neural.text import SCHEMES
from submission_kit.networks import devices
from submission_kit.networks.conversion import load_original
from submission_kit.networks.decoder import building
from submission_kit.networks.generation import CaptionGenerator
from submission_kit.networks.models import GPT
from submission_kit.networks.tokenizers import BytePairs, Tokenizer, Words, padded
from submission_kit.networks.training.config import History, TrainingConfig
from submission_kit.networks.training.loop import Objective, train
from submission_kit.networks.training.optimisers import adam

if TYPE_CHECKING:
    from submission_kit.captioners.neural.language_model import LanguageModelSettings

TEXT = replace(SCHEMES["stems"], tidy=str)
ARCHITECTURES: dict[str, dict[str, Any]] = {
    "gpt2": {},
    "gpt-neo": {"neo": True, "windows": (None, 256), "max_positions": 2048, "dropout": 0.0},
}
TOY_SIZES: dict[str, Any] = {"hidden_dim": 16, "heads": 2, "layer_count": 2}


def language_model(
    architecture: str, files: Mapping[str, Path], texts: Sequence[str] = ()
) -> tuple[GPT, Tokenizer]:
    """The pretrained model in `files`, or without them a tiny random one over `texts`."""
    if not files:
        words = Words.by_frequency(texts, minimum_count=1)
        return GPT(words.size, **ARCHITECTURES[architecture], **TOY_SIZES), words
    network, weights = GPT(**ARCHITECTURES[architecture]), files["model.safetensors"]
    load_original(network, load_file(weights), weights)
    return network, BytePairs.read(files)


def pack(
    captions: Sequence[list[int]], separator: int, block_size: int, packing: str
) -> dict[str, np.ndarray]:
    """Make blocks of equal length: one per caption, or cut from all captions in a row.

    The separator starts a caption. It also follows the last one of a block's text, or the
    model would never learn to stop.
    """
    if packing == "padded":
        rows = [[separator, *caption, separator] for caption in captions]
    else:
        stream = [*chain.from_iterable([separator, *caption] for caption in captions), separator]
        rows = [stream[at : at + block_size] for at in range(0, len(stream) - 1, block_size)]
    return padded(rows, min(block_size, max(map(len, rows))), separator)


def fine_tune(
    captions: Sequence[str],
    settings: LanguageModelSettings,
    context: Context,
    folder: Path,
    key: str,
) -> History:
    """Leave a `CaptionModel` in `folder`. An interrupted training goes on from its checkpoint."""
    texts, weights = list(map(TEXT.clean, captions)), context.weights
    files = {name: weights[file].path for name, file in settings.files().items() if file in weights}
    with devices.strategy().scope():
        with building(context.seed, context.precision):
            network, tokenizer = language_model(settings.architecture, files, texts)
        ids = tokenizer.encode(texts)
        blocks = pack(ids, tokenizer.start_id, settings.block_size, settings.packing)
        config = TrainingConfig(
            len(blocks["tokens"]), settings.epochs, settings.batch_size, context.seed
        )
        history = train(
            network,
            Objective(
                network.cross_entropy, lambda rows, _: {k: v[rows] for k, v in blocks.items()}
            ),
            [adam(network.trainable_variables, settings.learning_rate)],
            config.within(context.limits),
            folder=folder,
            key=key,
            name=settings.architecture,
        )
    generator = CaptionGenerator(network, tokenizer, _no_images, settings.block_size)
    CaptionModel(generator, TEXT, TEXT.spellings(captions), views=0).save(folder)
    return history


def load_model(folder: Path, max_tokens: int, context: Context) -> CaptionModel:
    model = CaptionModel.load(folder, TEXT, lambda views: _no_images, context)
    return replace(model, generator=replace(model.generator, steps=max_tokens))


def _no_images(*_: object) -> None:
    return None
