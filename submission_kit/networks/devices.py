"""Where a training runs: on the GPUs that `hardware` chose, or on the workers in `TF_CONFIG`.

Each worker runs the same command. The first is the chief: where all must act alike, the others take
its value. With one worker, nothing here imports TensorFlow until a network is built.
"""

import os
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from evaluator.errors import InputError
from evaluator.files import atomic_path
from submission_kit import hardware

BYTES_PER_MESSAGE = 2**26


class _Task(msgspec.Struct):
    type: str = "worker"
    index: int = 0


class _Cluster(msgspec.Struct):
    cluster: dict[str, list[str]] = {}
    task: _Task = msgspec.field(default_factory=_Task)


def worker_place() -> tuple[int, int]:
    """This process's number among the workers, from 0, and how many there are."""
    try:
        config = msgspec.json.decode(os.environ.get("TF_CONFIG") or "{}", type=_Cluster)
    except msgspec.DecodeError as error:
        raise InputError(f"TF_CONFIG: {error}. Correct it, or unset it to train alone.") from error
    chiefs, workers = (len(config.cluster.get(role, ())) for role in ("chief", "worker"))
    return config.task.index + chiefs * (config.task.type == "worker"), max(1, chiefs + workers)


@cache
def strategy() -> Any:
    """The distribution strategy. A network that is made in its scope trains on all devices."""
    hardware.prepare_to_train()
    import tensorflow as tf

    if worker_place()[1] > 1:
        return tf.distribute.MultiWorkerMirroredStrategy()
    if len(tf.config.list_logical_devices("GPU")) > 1:
        return tf.distribute.MirroredStrategy()
    return tf.distribute.get_strategy()


def from_chief(value: float) -> float:
    return float(_chiefs(np.float64(value))) if worker_place()[1] > 1 else value


def all_agree(condition: bool) -> bool:
    """Whether `condition` holds on every worker. Joint work is skipped by all or by none."""
    if worker_place()[1] == 1:
        return condition
    return not _sum_over_replicas(lambda replica: np.int64(not condition))


def copy_from_chief(path: Path) -> None:
    """Give every worker the chief's file, or none if it has none."""
    number, workers = worker_place()
    if workers == 1:
        return
    size = int(from_chief(path.stat().st_size if path.exists() else 0))
    if not size:
        path.unlink(missing_ok=True)
        return
    content = np.zeros(-(-size // 8), np.int64)
    if number == 0:
        content.view(np.uint8)[:size] = np.fromfile(path, np.uint8)
    for message in np.array_split(content, -(-size // BYTES_PER_MESSAGE)):
        message[:] = _chiefs(message)
    if number:
        with atomic_path(path) as temporary:
            content.view(np.uint8)[:size].tofile(temporary)


def _chiefs(value: Any) -> Any:
    return _sum_over_replicas(lambda replica: np.zeros_like(value) if replica else value)


def _sum_over_replicas(value_of: Any) -> Any:
    replicas = strategy()
    import tensorflow as tf

    values = replicas.experimental_distribute_values_from_function(
        lambda context: tf.constant(value_of(context.replica_id_in_sync_group))
    )
    return replicas.reduce("SUM", values, axis=None).numpy()
