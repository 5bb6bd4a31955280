"""Fine-tune a language model on captions alone, and have it write the likeliest one."""

from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, Literal

import numpy as np
from safetensors.numpy import load_file

from submission_kit.networks import devices
from submission_kit.networks.conversion import load_original
from submission_kit.networks.decoder import building
from submission_kit.networks.models.gpt import GPT
from submission_kit.networks.search import BeamSearch
from submission_kit.networks.tokenizers import BytePairs, Tokenizer, Words, padded, text_of
from submission_kit.networks.training.config import History, TrainingConfig
from submission_kit.networks.training.loop import Task, train
from submission_kit.networks.training.optimisers import adam

Architecture = Literal["gpt2", "gpt-neo"]
Packing = Literal["padded", "merged"]

ARCHITECTURES: dict[Architecture, dict[str, Any]] = {
    "gpt2": {},
    "gpt-neo": {"neo": True, "windows": (None, 256), "max_positions": 2048, "dropout": 0.0},
}
TRIAL_SIZES: dict[str, Any] = {"hidden_dim": 16, "heads": 2, "layer_count": 2}


def language_model(
    architecture: Architecture, files: Mapping[str, Path] | None, texts: Sequence[str] = ()
) -> tuple[GPT, Tokenizer]:
    """The pretrained model in `files`, or without them a tiny random one over `texts`."""
    if files is None:
        words = Words.by_frequency(texts, minimum_count=1)
        return GPT(words.size, **ARCHITECTURES[architecture], **TRIAL_SIZES), words
    network, weights = GPT(**ARCHITECTURES[architecture]), files["model.safetensors"]
    load_original(network, load_file(weights), weights)
    return network, BytePairs.read(files)


def pack(
    captions: Sequence[list[int]], separator: int, block_size: int, packing: Packing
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


def fine_tune_and_write(
    texts: Sequence[str],
    *,
    architecture: Architecture,
    files: Mapping[str, Path] | None,
    epochs: int,
    batch_size: int,
    block_size: int,
    learning_rate: float,
    packing: Packing,
    beam_size: int,
    max_tokens: int,
    seed: int,
    precision: str,
    folder: Path,
) -> tuple[str, History]:
    """Return the one caption that the model writes after training on `texts`, and the history.

    `files` holds the paths of "model.safetensors", "vocab.json" and "merges.txt"; None makes
    this a trial. An interrupted training goes on from its checkpoint in `folder`.
    """
    with devices.strategy().scope():
        with building(seed, precision):
            network, tokenizer = language_model(architecture, files, texts)
        blocks = pack(tokenizer.encode(texts), tokenizer.start_id, block_size, packing)
        history = train(
            network,
            Task(network.cross_entropy, lambda rows, _: {k: v[rows] for k, v in blocks.items()}),
            [adam(network.trainable_variables, learning_rate)],
            TrainingConfig(len(blocks["tokens"]), epochs, batch_size, seed, trial=files is None),
            folder=folder,
            identity=(list(texts), architecture, block_size, learning_rate, packing, precision),
            name=architecture,
        )
    search = BeamSearch(
        network,
        width=beam_size,
        steps=max_tokens,
        end_id=tokenizer.end_id,
        rule="mean",
        eager=files is None,
    )
    found = search(None, np.array([[tokenizer.start_id]]))
    return text_of(tokenizer, found.ids[0, 0]), history
