"""Reading the weights of a PyTorch checkpoint, without PyTorch and without running its code.

A checkpoint is a pickle. The few names that it may use resolve to inert records, and arrays are
made from those afterwards, once their sizes are checked.
"""

import math
import pickle
import zipfile
from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from evaluator.errors import InputError

LARGEST_CHECKPOINT = 8 * 1024**3  # VisualGPT's, with its optimiser, takes 3 GB
LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
STORAGE_TYPES = {
    "FloatStorage": "<f4",
    "DoubleStorage": "<f8",
    "HalfStorage": "<f2",
    "LongStorage": "<i8",
    "ByteStorage": "u1",
    "BoolStorage": "?",
}
# M2T and VisualGPT also save the state of NumPy's random generator.
IGNORED_NAMES = {
    "_codecs.encode",
    "numpy.dtype",
    "numpy.ndarray",
    *(
        f"numpy.{core}.multiarray.{name}"
        for core in ("core", "_core")
        for name in ("_reconstruct", "scalar")
    ),
}


class _Storage(NamedTuple):
    key: str
    dtype: str
    length: int

    @property
    def size(self) -> int:
        return self.length * np.dtype(self.dtype).itemsize


class _Tensor(NamedTuple):
    storage: _Storage
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class _Ignored:
    def __init__(self, *arguments: object) -> None:
        """Takes the place of an object that holds no weights."""

    def __setstate__(self, state: object) -> None:
        """Its state is dropped too."""


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file, encoding="latin1")
        self.storages: dict[str, _Storage] = {}

    def find_class(self, module: str, name: str) -> Any:
        full_name = f"{module}.{name}"
        if full_name == "collections.OrderedDict":
            return OrderedDict
        if full_name == "torch._utils._rebuild_tensor_v2":
            return lambda *arguments: _Tensor(*arguments[:4])
        if module == "torch" and name in STORAGE_TYPES:
            return STORAGE_TYPES[name]
        if full_name in IGNORED_NAMES:
            return _Ignored
        raise pickle.UnpicklingError(f"it asks for {full_name}, which could run code")

    def persistent_load(self, identifier: Any) -> _Storage:
        _, dtype, key, _device, length = identifier[:5]
        if dtype not in STORAGE_TYPES.values() or length < 0:
            raise ValueError(f"storage {key} is malformed")
        return self.storages.setdefault(key, _Storage(key, dtype, int(length)))


def read_pth(path: Path) -> dict[str, np.ndarray]:
    """The state dict in a checkpoint of either format, zip or legacy, as read-only arrays."""
    if not path.is_file():
        raise InputError(f"{path}: no such checkpoint. Check the path.")
    try:
        _check_size(path.stat().st_size)
        with path.open("rb") as file:
            zipped = file.read(2) == b"PK"
            file.seek(0)
            return _read_zip(file) if zipped else _read_legacy(file)
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise InputError(
            f"{path} cannot be read as a PyTorch checkpoint: {error}. Give a whole file that "
            "torch.save wrote from a state dict, or from a dict with one under 'state_dict'."
        ) from error


def _read_zip(file: IO[bytes]) -> dict[str, np.ndarray]:
    with zipfile.ZipFile(file) as archive:
        _check_size(sum(member.file_size for member in archive.infolist()))
        folder = archive.namelist()[0].partition("/")[0]
        with archive.open(f"{folder}/data.pkl") as pickled:
            saved = _Unpickler(pickled).load()
        return _arrays(saved, lambda storage: archive.read(f"{folder}/data/{storage.key}"))


def _read_legacy(file: IO[bytes]) -> dict[str, np.ndarray]:
    if _Unpickler(file).load() != LEGACY_MAGIC:
        raise ValueError("it does not start as one")
    for _ in ("format version", "system information"):
        _Unpickler(file).load()
    unpickler = _Unpickler(file)
    saved, keys = unpickler.load(), _Unpickler(file).load()
    starts, position = {}, file.tell()
    for key in keys:
        starts[key] = position + 8  # after the count of elements
        position = starts[key] + unpickler.storages[key].size
    _check_size(position)

    def read(storage: _Storage) -> bytes:
        file.seek(starts[storage.key])
        return file.read(storage.size)

    return _arrays(saved, read)


def _arrays(saved: Any, read: Callable[[_Storage], bytes]) -> dict[str, np.ndarray]:
    tensors = {k: v for k, v in saved.get("state_dict", saved).items() if isinstance(v, _Tensor)}
    if not tensors:
        raise ValueError("it holds no tensors")
    storages = {tensor.storage for tensor in tensors.values()}
    _check_size(sum(storage.size for storage in storages))
    flat = {s: np.frombuffer(read(s), s.dtype, s.length) for s in storages}
    return {name: _view(name, tensor, flat[tensor.storage]) for name, tensor in tensors.items()}


def _view(name: str, tensor: _Tensor, flat: np.ndarray) -> np.ndarray:
    _, offset, shape, strides = tensor
    _check_size(math.prod(shape) * flat.itemsize)
    if 0 in shape:
        return np.zeros(shape, flat.dtype)
    last = offset + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
    if min((offset, *shape, *strides)) < 0 or last >= len(flat):
        raise ValueError(f"{name} reaches outside its storage")
    byte_strides = [stride * flat.itemsize for stride in strides]
    return as_strided(flat[offset:], shape, byte_strides, writeable=False)


def _check_size(size: int) -> None:
    if size > LARGEST_CHECKPOINT:
        raise ValueError(f"it holds more than {LARGEST_CHECKPOINT >> 30} GB, the limit")
