"""What lets a training go on after a kill: its whole state, and a validation's finished batches."""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import keras
import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from evaluator.files import atomic_path
from submission_kit.networks.training.config import History

SECONDS_BETWEEN_CHECKPOINTS = 300


def save_tensors(
    tensors: dict[str, np.ndarray], path: Path, metadata: dict[str, str] | None = None
) -> None:
    """Write a safetensors file. A full disk is an `OSError`, as it is for every other file."""
    try:
        save_file(tensors, path, metadata)
    except SafetensorError as error:
        raise OSError(None, str(error), str(path)) from error


@dataclass
class TrainingState:
    """How far a training has come. `step`, `loss` and `count` are of the epoch under way."""

    history: History = field(default_factory=list)
    step: int = 0
    loss: float = 0.0
    count: float = 0.0


@dataclass
class Checkpoint:
    """One training's safetensors file. `key` tells it from another's left in the same place."""

    path: Path
    key: str
    variables: Sequence[keras.Variable]
    saved_at: float = field(default_factory=time.monotonic)

    def is_due(self, within: float = 0.0) -> bool:
        """Whether the last one is too old, or will be `within` that many seconds."""
        return time.monotonic() + within - self.saved_at > SECONDS_BETWEEN_CHECKPOINTS

    def save(self, state: TrainingState, best_weights: Sequence[np.ndarray]) -> None:
        # Unlike `numpy()`, this copies nothing: VisualGPT's state takes gigabytes.
        values = (np.asarray(v.value.read_value()) for v in self.variables)
        tensors = {f"now.{index}": value for index, value in enumerate(values)}
        tensors |= {f"best.{index}": value for index, value in enumerate(best_weights)}
        with atomic_path(self.path) as temporary:
            save_tensors(tensors, temporary, {"key": self.key, "state": json.dumps(asdict(state))})
        self.saved_at = time.monotonic()
        self.remove_journals()

    def journal(self, epoch: int) -> ResumableMap:
        """For the validation of an epoch. It is kept until the next checkpoint."""
        return ResumableMap(self.path.with_name(f".{self.key}-{epoch}.jsonl"))

    def remove_journals(self) -> None:
        for path in self.path.parent.glob(f".{self.key}-*.jsonl"):
            path.unlink()

    def restore(self) -> tuple[TrainingState, list[np.ndarray]] | None:
        """Set the variables, and return the state and the best weights, if there are any."""
        if not self.path.exists():
            return None
        with safe_open(self.path, "numpy") as file:
            if file.metadata().get("key") != self.key:
                return None
            for index, variable in enumerate(self.variables):
                variable.assign(file.get_tensor(f"now.{index}"))
            best_count = len(file.keys()) - len(self.variables)
            best = [file.get_tensor(f"best.{index}") for index in range(best_count)]
            return TrainingState(**json.loads(file.metadata()["state"])), best


@dataclass(frozen=True)
class ResumableMap:
    """Like `map`, but it writes each result as a line of JSON, and after a kill reads them back.

    A validation that takes longer than a cluster lets a job run therefore still comes to an end.
    """

    path: Path

    def __call__(self, work: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
        with self.path.open("a+b", buffering=0) as journal:
            journal.seek(0)
            *lines, _unfinished = journal.read().split(b"\n")
            journal.truncate(sum(len(line) + 1 for line in lines))
        yield from map(json.loads, lines)
        for item in items[len(lines) :]:
            line = json.dumps(work(item))
            with self.path.open("a") as appended:
                appended.write(f"{line}\n")
            yield json.loads(line)
