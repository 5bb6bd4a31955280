"""A network and its tokenizer in one `.keras` file."""

import zipfile
from pathlib import Path

import keras
import msgspec

from evaluator.errors import InputError
from evaluator.files import atomic_path
from submission_kit.networks import models  # noqa: F401  # registers the architectures
from submission_kit.networks.decoder import Decoder, building
from submission_kit.networks.tokenizers import Tokenizer

TOKENIZER = "tokenizer.json"


def save_network(network: Decoder, tokenizer: Tokenizer, path: Path) -> None:
    with atomic_path(path) as temporary:
        network.save(temporary)
        with zipfile.ZipFile(temporary, "a") as archive:
            archive.writestr(TOKENIZER, msgspec.json.encode(tokenizer))


def load_network(
    path: Path, precision: str = "float32", seed: int = 0
) -> tuple[Decoder, Tokenizer]:
    """Read what `save_network` wrote.

    Importing this module registers the networks, so `keras.saving.load_model` works too.
    """
    try:
        with zipfile.ZipFile(path) as archive:
            tokenizer = msgspec.json.decode(archive.read(TOKENIZER), type=Tokenizer)
    except (OSError, KeyError, zipfile.BadZipFile, msgspec.DecodeError) as error:
        raise InputError(
            f"{path} is not a network that the kit saved ({error}). Do its run again."
        ) from error
    with building(seed, precision):
        return keras.saving.load_model(path, compile=False), tokenizer
