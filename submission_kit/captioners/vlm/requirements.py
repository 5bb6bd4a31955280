"""Whether a model is one that `vlm` can use, and this machine can hold. Its weights stay unread."""

import math
import os
from pathlib import Path

import h5py
from safetensors import SafetensorError, safe_open

from evaluator.errors import InputError
from submission_kit import hardware
from submission_kit.progress import note
from submission_kit.store import model_folder

# From here on, a CPU takes days for an epoch of even a small data set.
LARGE_MODEL_PARAMETERS = 1e9
# One study's activations, the adapted copies of the layers and the optimiser's state come to about
# this share of the weights' size. It is worked out from MedGemma 4B's shapes, not measured.
WORKING_SHARE = 1.0


def require_gemma3(folder: Path) -> None:
    config = model_folder.read_config(folder)
    kind = config.get("class_name") or config.get("model_type")
    if kind == "gemma3_text" or (
        kind == "Gemma3Backbone" and not config.get("config", {}).get("vision_encoder")
    ):
        raise InputError(f"{folder} holds a model for text alone. Give one with an image encoder.")
    if kind not in ("gemma3", "Gemma3Backbone"):
        raise InputError(
            f"{folder} holds a model of the kind {kind}, and vlm takes only the Gemma 3 family, "
            "such as MedGemma."
        )


def count_parameters(folder: Path) -> int:
    """The number of parameters, from the shapes in the headers of the weights' files."""
    return sum(map(_parameters_in, model_folder.weight_files(folder)))


def _parameters_in(path: Path) -> int:
    try:
        if path.suffix == ".h5":
            sizes: list[int] = []
            with h5py.File(path) as file:
                file.visititems(lambda _, item: sizes.append(getattr(item, "size", 0)))
            return sum(sizes)
        with safe_open(path, "numpy") as file:
            return sum(math.prod(part.get_shape()) for part in map(file.get_slice, file.keys()))
    except (OSError, SafetensorError) as error:
        raise InputError(f"{path} is damaged ({error}). Fetch it again.") from error


def gigabytes_needed(parameters: int, precision: str) -> float:
    """An estimate of the memory that training takes, for one study at a time."""
    return parameters * (2 if precision == "bfloat16" else 4) * (1 + WORKING_SHARE) / 1e9


def require_room(parameters: int, precision: str, *, needs_gpu: bool) -> None:
    """Refuse a large model that a CPU would run out of memory for, or train for weeks."""
    if parameters < LARGE_MODEL_PARAMETERS:
        return
    needed = gigabytes_needed(parameters, precision)
    need = (
        f"The model has {parameters / 1e9:.1f} billion parameters, and needs about {needed:.0f} GB"
    )
    if precision != "bfloat16":
        need += f" ({gigabytes_needed(parameters, 'bfloat16'):.0f} GB with --precision bfloat16)"
    if hardware.has_gpu():
        note(f"{need} on the GPU.")
    elif needs_gpu:
        raise InputError(
            f"{need} on a GPU, but this machine has none in use. The run `captions` needs no GPU. "
            "To train on the CPU all the same, at days for an epoch, set allow_cpu = true."
        )
    elif needed > (memory := _gigabytes_of_memory()):
        raise InputError(f"{need}, but this machine has no GPU in use and {memory:.0f} GB.")
    else:
        note(f"{need}. No GPU is in use, so each image may take minutes.")


def _gigabytes_of_memory() -> float:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 1e9
