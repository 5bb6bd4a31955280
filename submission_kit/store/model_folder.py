"""The files of a pretrained model, as transformers, OpenCLIP and KerasHub lay them out."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from evaluator.errors import InputError
from evaluator.files import read_json

CONFIG_FILES = ("config.json", "open_clip_config.json")
# These say how a text or an image becomes the model's input.
INPUT_FILES = (
    *("tokenizer*.json", "vocab.*", "merges.txt", "*.model", "*_tokens*.json"),
    *("preprocessor_config.json", "open_clip_config.json", "image_converter.json"),
)
# In order of preference: a file of weights or an index of shards, with all the files that it needs.
WEIGHT_FORMATS = {
    "model.safetensors": "model.safetensors",
    "model.safetensors.index.json": "model*.safetensors*",
    "open_clip_model.safetensors": "open_clip_model.safetensors",
    "pytorch_model.bin": "pytorch_model.bin",
    "pytorch_model.bin.index.json": "pytorch_model*.bin*",
    "open_clip_pytorch_model.bin": "open_clip_pytorch_model.bin",
    "model.weights.h5": "model.weights.h5",
    "model.weights.json": "model*.weights.*",
}
SAFETENSORS_TYPES = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": "bfloat16"}


def matching(folder: Path, patterns: tuple[str, ...]) -> list[Path]:
    return sorted({path for pattern in patterns for path in folder.glob(pattern) if path.is_file()})


def read_config(folder: Path, name: str = "config.json") -> dict[str, Any]:
    config = read_json(folder / name)
    if not isinstance(config, dict):
        raise InputError(f"{folder / name} must hold a JSON object.")
    return config


def weight_files(folder: Path) -> list[Path]:
    """The file of weights, or every shard."""
    first = next((folder / name for name in WEIGHT_FORMATS if (folder / name).is_file()), None)
    if first is None:
        raise InputError(f"{folder} holds no weights, such as model.safetensors.")
    if first.suffix != ".json":
        return [first]
    places = read_config(folder, first.name).get("weight_map", {}).values()
    # Keras lists several shards for a layer, where transformers names one for a tensor.
    names = {name for place in places for name in ([place] if isinstance(place, str) else place)}
    shards = [folder / Path(name).name for name in sorted(names)]
    if missing := [shard.name for shard in shards if not shard.is_file()]:
        raise InputError(f"{folder} lacks {', '.join(missing)}, which {first.name} lists.")
    return shards


def model_files(folder: Path) -> list[Path]:
    """Every file that can change what the model computes."""
    if not matching(folder, CONFIG_FILES):
        raise InputError(f"{folder} holds no config.json. Give the folder of a whole model.")
    return [*matching(folder, CONFIG_FILES + INPUT_FILES), *weight_files(folder)]


def read_tensors(files: Iterable[Path]) -> dict[str, np.ndarray]:
    """A PyTorch model's weights by name, as views of the files. No code in the files is run."""
    import ml_dtypes  # noqa: F401  It gives NumPy the type bfloat16.

    from submission_kit.store.pth import read_pth

    tensors: dict[str, np.ndarray] = {}
    for path in files:
        is_pickle = path.suffix != ".safetensors"
        tensors |= read_pth(path, mapped=True) if is_pickle else _map_safetensors(path)
    return tensors


def _map_safetensors(path: Path) -> dict[str, np.ndarray]:
    """A file's tensors, memory-mapped. The library only checks it, as it would copy them all."""
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(path, "numpy") as file:
            names = file.keys()
    except SafetensorError as error:
        raise InputError(f"{path} is damaged ({error}). Fetch it again.") from error
    content = np.asarray(np.memmap(path, mode="c"))
    start = 8 + int(content[:8].view("<u8")[0])
    header, body = json.loads(content[8:start].tobytes()), content[start:]
    return {
        name: body[slice(*entry["data_offsets"])].view(dtype).reshape(entry["shape"])
        for name in names
        if (dtype := SAFETENSORS_TYPES.get((entry := header[name])["dtype"]))
    }
