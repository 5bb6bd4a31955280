"""Reading the weights of a PyTorch checkpoint, without PyTorch and without running its code.

A checkpoint is a pickle. The few names that it may use resolve to inert records, and arrays are
made from those afterwards, once their sizes are checked.
"""

import math
import pickle
import struct
import zipfile
from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, NamedTuple

import ml_dtypes  # noqa: F401  It gives NumPy the type bfloat16.
import numpy as np
from numpy.lib.stride_tricks import as_strided

from evaluator.errors import InputError

LARGEST_CHECKPOINT = 8 * 1024**3  # VisualGPT's, with its optimiser, takes 3 GB
LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
STORAGE_TYPES = {
    "FloatStorage": "<f4",
    "DoubleStorage": "<f8",
    "HalfStorage": "<f2",
    "BFloat16Storage": "bfloat16",
    "LongStorage": "<i8",
    "IntStorage": "<i4",
    "ByteStorage": "u1",
    "BoolStorage": "?",
}
# The dict of weights is the whole file, or else it lies under one of these keys.
STATE_KEYS = ("state_dict", "model_state_dict")
# What a training saves beside the weights: its settings, its callbacks and the state of NumPy's
# random generator. None of these names is imported or called.
IGNORED_PACKAGES = ("pytorch_lightning.", "lightning.", "lightning_fabric.", "omegaconf.")
IGNORED_NAMES = {
    *("argparse.Namespace", "collections.defaultdict", "datetime.timedelta", "typing.Any"),
    *("pathlib.PosixPath", "pathlib.WindowsPath", "torch.Size", "torch.device"),
    *(f"__builtin__.{name}" for name in ("dict", "list", "long", "set")),
    "_codecs.encode",
    "numpy.dtype",
    "numpy.ndarray",
    *(
        f"numpy.{core}.multiarray.{name}"
        for core in ("core", "_core")
        for name in ("_reconstruct", "scalar")
    ),
}

Buffer = bytes | memoryview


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

    def __setitem__(self, key: object, value: object) -> None:
        """So are its items, if it was a kind of dict."""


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
        if full_name == "torch._utils._rebuild_parameter":
            return lambda tensor, *_: tensor
        if module == "torch" and name in STORAGE_TYPES:
            return STORAGE_TYPES[name]
        if full_name in IGNORED_NAMES or full_name.startswith(IGNORED_PACKAGES):
            return _Ignored
        raise pickle.UnpicklingError(f"it asks for {full_name}, which could run code")

    def persistent_load(self, identifier: Any) -> _Storage:
        _, dtype, key, _device, length = identifier[:5]
        if dtype not in STORAGE_TYPES.values() or length < 0:
            raise ValueError(f"storage {key} is malformed")
        return self.storages.setdefault(key, _Storage(key, dtype, int(length)))


def read_pth(path: Path, *, mapped: bool = False) -> dict[str, np.ndarray]:
    """The state dict in a checkpoint of either format, zip or legacy.

    With `mapped`, the arrays of a zip are views of the file, and only those that are used take
    memory. The zip's checksums then go unchecked. Changing an array never changes the file.
    """
    if not path.is_file():
        raise InputError(f"{path}: no such checkpoint. Check the path.")
    try:
        _check_size(path.stat().st_size)
        with path.open("rb") as file:
            zipped = file.read(2) == b"PK"
            file.seek(0)
            return _read_zip(file, mapped) if zipped else _read_legacy(file)
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise InputError(
            f"{path} cannot be read as a PyTorch checkpoint: {error}. Give a whole file that "
            "torch.save wrote from a state dict, or from a dict with one under 'state_dict'."
        ) from error


def _read_zip(file: IO[bytes], mapped: bool) -> dict[str, np.ndarray]:
    with zipfile.ZipFile(file) as archive:
        _check_size(sum(member.file_size for member in archive.infolist()))
        folder = archive.namelist()[0].partition("/")[0]
        with archive.open(f"{folder}/data.pkl") as pickled:
            saved = _Unpickler(pickled).load()
        content = np.memmap(file, mode="c") if mapped else None

        def read(storage: _Storage) -> Buffer:
            member = archive.getinfo(f"{folder}/data/{storage.key}")
            if content is None or member.compress_type != zipfile.ZIP_STORED:
                return archive.read(member)
            # A member's header has 30 bytes, and ends with the lengths of two further fields.
            start = member.header_offset + 30
            start += sum(struct.unpack_from("<HH", content.data, start - 4))
            return content[start : start + member.file_size].data

        return _arrays(saved, read)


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

    def read(storage: _Storage) -> Buffer:
        file.seek(starts[storage.key])
        return np.fromfile(file, np.uint8, storage.size).data

    return _arrays(saved, read)


def _arrays(saved: Any, read: Callable[[_Storage], Buffer]) -> dict[str, np.ndarray]:
    state = next((saved[key] for key in STATE_KEYS if key in saved), saved)
    tensors = {name: value for name, value in state.items() if isinstance(value, _Tensor)}
    if not tensors:
        raise ValueError("it holds no tensors")
    if all(name.startswith("module.") for name in tensors):  # DataParallel's wrapper
        tensors = {name.removeprefix("module."): tensor for name, tensor in tensors.items()}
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
    return as_strided(flat[offset:], shape, byte_strides)


def _check_size(size: int) -> None:
    if size > LARGEST_CHECKPOINT:
        raise ValueError(f"it holds more than {LARGEST_CHECKPOINT >> 30} GB, the limit")
