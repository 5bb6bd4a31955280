"""A training's log: the time that it will take, and each epoch's figures."""

import shutil
import statistics
from pathlib import Path

import tensorflow as tf

from submission_kit.networks.training.config import History
from submission_kit.networks.training.step import Batch
from submission_kit.progress import duration, note

STEPS_TIMED = 3


class Logbook:
    """Writes to standard error and to TensorBoard.

    `history` is what a resumed training has. `epoch_steps` is given if it may end after any epoch.
    """

    def __init__(
        self, name: str, folder: Path, history: History, steps_left: int, epoch_steps: int | None
    ) -> None:
        self.name, self.steps_left, self.epoch_steps = name, steps_left, epoch_steps
        self.shapes: set[str] = set()
        self.seconds: list[float] = []
        logs = folder / "tensorboard" / name
        # An attempt that was killed may have logged epochs that will now be done again.
        shutil.rmtree(logs, ignore_errors=True)
        self.writer = tf.summary.create_file_writer(str(logs))
        for record in history:
            self._write(record)

    def step(self, batch: Batch, seconds: float) -> None:
        shape = repr([part.shape for part in batch.values()])
        if shape in self.shapes:  # The first step of each shape is spent compiling.
            self.seconds.append(seconds)
            if len(self.seconds) == STEPS_TIMED:
                note(f"{self.name}: {self._estimate(statistics.median(self.seconds))}")
        self.shapes.add(shape)

    def epoch(self, record: dict[str, float]) -> None:
        epoch, *figures = record.items()
        shown = ", ".join(f"{key.replace('_', ' ')} {value:.4f}" for key, value in figures)
        note(f"{self.name}: epoch {epoch[1]:.0f}, {shown}")
        self._write(record)

    def close(self) -> None:
        self.writer.close()

    def _estimate(self, step_seconds: float) -> str:
        whole = duration(step_seconds * self.steps_left)
        if self.epoch_steps is None:
            return f"{self.steps_left:,} steps, about {whole} on this machine"
        epoch = duration(step_seconds * self.epoch_steps)
        return f"about {epoch} an epoch on this machine, until dev stops improving; at most {whole}"

    def _write(self, record: dict[str, float]) -> None:
        with self.writer.as_default(step=int(record["epoch"])):
            for key in record.keys() - {"epoch"}:
                tf.summary.scalar(key, record[key])
        self.writer.flush()
