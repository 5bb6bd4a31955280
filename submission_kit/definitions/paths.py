"""Settings that may name a file, and may instead hold a keyword or a hub name."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from evaluator.metrics.registry import BUILT_IN
from evaluator.user_code import source_file
from submission_kit.vision.encoders import ENCODERS, MODEL_NAMES

KEYWORDS = frozenset(
    [
        "",
        "declared",
        "keras",
        "none",
        "auto",
        "bertscore",
        "bleurt",
        *ENCODERS,
        *MODEL_NAMES,
        *BUILT_IN,
    ]
)


def anchored(value: Any, folder: Path) -> Any:
    """`value` with its paths made absolute, so that a run finds its files from any folder."""

    def absolute(text: str) -> str:
        file = source_file(text)
        places = (base / (file or Path(text).expanduser()) for base in (folder, Path()))
        found = next((place for place in places if place.exists()), None)
        if found is None or text in KEYWORDS:
            return text
        return f"{found.absolute()}:{text.rpartition(':')[2]}" if file else str(found.absolute())

    return _each_text(value, absolute)


def shortened(value: Any, keep: Callable[[Path], bool] = lambda _: False) -> Any:
    """`value` with each absolute path cut to its last part, unless it is one to `keep`."""

    def short(text: str) -> str:
        return Path(text).name if Path(text).is_absolute() and not keep(Path(text)) else text

    return _each_text(value, short)


def definitions_from(folder: Path, value: Any) -> Any:
    """`value` with each definition file that it names made relative to `folder`."""

    def moved(text: str) -> str:
        return os.path.relpath(text, folder) if text.lower().endswith(".toml") else text

    return _each_text(value, moved)


def _each_text(value: Any, change: Callable[[str], str]) -> Any:
    match value:
        case str() | Path():
            return change(str(value))
        case list() | tuple():
            return [_each_text(part, change) for part in value]
        case dict():
            return {
                change(key) if source_file(key) else key: _each_text(part, change)
                for key, part in value.items()
            }
    return value
