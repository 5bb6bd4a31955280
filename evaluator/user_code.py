"""Classes that users bring, named as `mine.py:Class` or `package.module:Class`."""

import hashlib
import inspect
import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from evaluator.errors import InputError
from evaluator.files import read_bytes

# The attribute under which a loaded module keeps its source.
_SOURCE = "__source__"


def is_user_code(name: str) -> bool:
    return ":" in name


def source_file(reference: str) -> Path | None:
    """The file that `reference` names, or None if it names a module to import."""
    place = reference.rpartition(":")[0]
    return Path(place).expanduser() if place.endswith(".py") else None


def load_class(reference: str, base: type) -> Any:
    """Run the user's code, and return the subclass of `base` that `reference` names."""
    place, _, name = reference.rpartition(":")
    file = source_file(reference)
    try:
        module = _run_file(file) if file else _import_current(place)
    except (ImportError, SyntaxError, ValueError) as error:
        raise InputError(f"{reference} cannot be loaded: {error}.") from error
    found = getattr(module, name, None)
    if not (isinstance(found, type) and issubclass(found, base)):
        raise InputError(f"{place} has no subclass of {base.__name__} that is called {name}.")
    if inspect.isabstract(found):
        lacking = " and ".join(sorted(vars(found)["__abstractmethods__"]))
        raise InputError(f"{reference} must define {lacking}.")
    return found


def source_of(kind: type) -> bytes:
    """The file that defines `kind`, as it was when it ran."""
    module = sys.modules[kind.__module__]
    return vars(module).get(_SOURCE) or _read(module)


def code_digest(kind: type) -> str:
    """Changes with any edit to the file that defines `kind`. Empty if there is no file."""
    source = source_of(kind)
    return _digest(source) if source else ""


def _import_current(name: str) -> ModuleType:
    """Run the module again if it was edited since, as happens beside a notebook."""
    module = import_module(name)
    source = _read(module)
    if vars(module).setdefault(_SOURCE, source) != source:
        _execute(source, module)
    return module


def _run_file(file: Path) -> ModuleType:
    # Named by content and compiled here: Python's own caches would hide a quick edit.
    source = read_bytes(file)
    name = f"{file.stem}_{_digest(source + bytes(file.absolute()))}"
    if name not in sys.modules:
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(file.absolute())
        try:
            _execute(source, module)
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _execute(source: bytes, module: ModuleType) -> None:
    exec(compile(source, module.__file__ or module.__name__, "exec"), vars(module))
    vars(module)[_SOURCE] = source


def _read(module: ModuleType) -> bytes:
    file = getattr(module, "__file__", None)
    return Path(file).read_bytes() if file else b""


def _digest(source: bytes) -> str:
    return hashlib.sha256(source).hexdigest()[:12]
