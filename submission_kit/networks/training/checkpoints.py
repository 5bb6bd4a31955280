"""A training's whole state in one safetensors file, so that it can go on after a kill."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

import keras
import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from evaluator.files import atomic_path
from submission_kit.networks.training.config import History


def save_tensors(
    tensors: dict[str, np.ndarray], path: Path, metadata: dict[str, str] | None = None
) -> None:
    """A full disk is an `OSError` here, as it is for every other file."""
    try:
        save_file(tensors, path, metadata)
    except SafetensorError as error:
        raise OSError(None, str(error), str(path)) from error


@dataclass
class TrainingState:
    """How far a training has come."""

    history: History = field(default_factory=list)
    step: int = 0  # the next three count within the current epoch
    loss: float = 0.0
    count: float = 0.0
    best_epoch: int = 0
    best_score: float | None = None


@dataclass
class Checkpoint:
    """The file for one training. `identity` tells it from another's left in the same place."""

    path: Path
    identity: str
    variables: Sequence[keras.Variable]

    def save(self, standing: TrainingState, best: Sequence[np.ndarray]) -> None:
        # Unlike `numpy()`, this copies nothing: VisualGPT's state takes gigabytes.
        values = (np.asarray(v.value.read_value()) for v in self.variables)
        tensors = {f"now.{index}": value for index, value in enumerate(values)}
        tensors |= {f"best.{index}": value for index, value in enumerate(best)}
        metadata = {"identity": self.identity, "standing": json.dumps(asdict(standing))}
        with atomic_path(self.path) as temporary:
            save_tensors(tensors, temporary, metadata)

    def restore(self) -> tuple[TrainingState, list[np.ndarray]] | None:
        """Set the variables, and return the standing and the best weights, if there are any."""
        if not self.path.exists():
            return None
        with safe_open(self.path, "numpy") as file:
            if file.metadata()["identity"] != self.identity:
                return None
            for index, variable in enumerate(self.variables):
                variable.assign(file.get_tensor(f"now.{index}"))
            best_count = len(file.keys()) - len(self.variables)
            best = [file.get_tensor(f"best.{index}") for index in range(best_count)]
            return TrainingState(**json.loads(file.metadata()["standing"])), best
