"""NLTK's English Snowball stemmer, without the seconds that `import nltk` takes.

The organisers stem with NLTK, and other Snowball ports differ on words such as `lateral`.
`nltk/__init__.py` imports all of NLTK, and SciPy and scikit-learn with it, though the stemmer
needs none of that. So its few source files are run here as private modules. `sys.modules` is
left alone: a program that imports NLTK itself gets the usual one.
"""

import builtins
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

from evaluator.errors import InputError


@lru_cache(maxsize=1 << 20)
def stem(word: str) -> str:
    return _stemmer()(word)


@cache
def _stemmer() -> Callable[[str], str]:
    return _private_module("nltk.stem.snowball").EnglishStemmer().stem


@cache
def _private_module(name: str) -> ModuleType:
    spec = spec_from_file_location(name, _location(name).with_suffix(".py"))
    assert spec and spec.loader
    module = module_from_spec(spec)
    vars(module)["__builtins__"] = {**vars(builtins), "__import__": _import}
    spec.loader.exec_module(module)
    return module


def _import(
    name: str, scope: Any = None, local: Any = None, names: Sequence[str] = (), level: int = 0
) -> object:
    if name.partition(".")[0] != "nltk":
        return __import__(name, scope, local, names, level)
    if name == "nltk.corpus":  # Read only for an option that the organisers leave off.
        return SimpleNamespace(stopwords=None)
    if _location(name).is_dir():
        return SimpleNamespace(**{part: _private_module(f"{name}.{part}") for part in names})
    return _private_module(name)


def _location(name: str) -> Path:
    package = find_spec("nltk")
    if package is None or package.origin is None:
        raise InputError("ImageCLEF BLEU needs NLTK's stemmer. Run `pip install nltk`.")
    return Path(package.origin).parent.joinpath(*name.split(".")[1:])
