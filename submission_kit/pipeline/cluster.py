"""A Ray cluster, as a place to embed images and to carry out runs.

Its nodes must have the kit installed, and see the data, the weights, the cache and the results at
the same paths as this machine does.
"""

import logging
import os
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future
from functools import lru_cache
from itertools import batched
from typing import Any

from evaluator.errors import InputError
from submission_kit.extras import require_extra
from submission_kit.store.cache import cache_root
from submission_kit.store.weights import weights_folder
from submission_kit.vision.runtime import engines
from submission_kit.vision.runtime.embedding import (
    Encoders,
    Engines,
    Features,
    Job,
    embed,
    in_order,
)

IMAGES_PER_TASK = {"keras": 32, "openvino": 4, "trial": 4}
# A task whose node dies is started again elsewhere, this many times at most.
RETRIES = 10


class Cluster:
    """`address` is the head node's, such as `head:6379`, or `auto` for one that runs here."""

    def __init__(self, address: str) -> None:
        require_extra("cluster", "--cluster")
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
        import ray

        self.ray: Any = ray
        folders = {"SUBMISSION_KIT_CACHE": cache_root(), "KERAS_HOME": weights_folder().parent}
        variables = {name: str(folder.absolute()) for name, folder in folders.items()}
        try:
            ray.init(
                address,
                runtime_env={"env_vars": variables},
                logging_level=logging.ERROR,
                ignore_reinit_error=True,
            )
        except (ConnectionError, ValueError) as error:
            raise InputError(
                f"--cluster {address}: {error}\nStart one with `ray start --head`, as the "
                "manual's page on clusters shows."
            ) from error
        self.has_gpus = "GPU" in ray.cluster_resources()

    def choose_engine(self, precision: str) -> str:
        return engines.choose_engine(precision, lambda: self.has_gpus)

    def embed(self, encoders: Encoders, jobs: Sequence[Job]) -> Generator[Features]:
        """A task takes one core or one GPU, and its process keeps the encoders loaded."""
        on_gpus = self.has_gpus and encoders.engine == "keras"
        slots = int(self.ray.cluster_resources().get("GPU" if on_gpus else "CPU", 1))
        # Unless told otherwise, Ray ends a process after each task that has used a GPU.
        start = self._starter(_embed, num_cpus=1, num_gpus=int(on_gpus), max_calls=0)
        tasks = batched(jobs, IMAGES_PER_TASK[encoders.engine])
        try:
            yield from in_order(lambda task: start(encoders, task), tasks, 2 * slots)
        except self.ray.exceptions.RayTaskError as error:
            raise error.cause from error

    def map(self, function: Callable[..., Any], calls: Sequence[tuple[Any, ...]]) -> list[Any]:
        """Give each call a GPU, or else the cores of a whole node. All end before an error does."""
        cores = min(node["Resources"].get("CPU") or 1e9 for node in self._nodes())
        needs = {"num_gpus": 1} if self.has_gpus else {"num_cpus": cores}
        start = self._starter(function, **needs)
        futures = [start(*arguments) for arguments in calls]
        for error in [future.exception() for future in futures]:
            if error:
                raise getattr(error, "cause", error)
        return [future.result() for future in futures]

    def slots(self) -> int:
        """How many calls `map` carries out at once."""
        return int(self.ray.cluster_resources()["GPU"]) if self.has_gpus else len(self._nodes())

    def _nodes(self) -> list[dict[str, Any]]:
        return [node for node in self.ray.nodes() if node["Alive"]]

    def _starter(self, function: Callable[..., Any], **needs: float) -> Callable[..., Future[Any]]:
        remote = self.ray.remote(max_retries=RETRIES, **needs)(function)
        return lambda *arguments: remote.remote(*arguments).future()


@lru_cache(maxsize=1)
def _loaded(encoders: Encoders) -> Engines:
    return encoders.load(threads=1)


def _embed(encoders: Encoders, jobs: Sequence[Job]) -> Features:
    return embed(_loaded(encoders), jobs)
