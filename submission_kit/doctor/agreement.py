"""Whether a device computes what the CPU does, and how much faster."""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from evaluator.errors import InputError
from submission_kit.doctor import workloads
from submission_kit.progress import note

# Float32 sums in another order differ by about 1e-6, and TF32's ten bits by about 1e-3.
TOLERANCE = 1e-4


class Agreement(NamedTuple):
    """`difference` is the largest one, relative to the largest value that the CPU gave."""

    workload: str
    difference: float
    cpu_seconds: float
    device_seconds: float

    @property
    def holds(self) -> bool:
        return self.difference <= TOLERANCE


def compare_with_cpu(device: str) -> list[Agreement]:
    """`device` is named as Keras names it, such as `gpu:0`."""
    other, cpu = _run_on(device), _run_on("cpu:0")
    return [
        Agreement(
            name,
            float(np.abs(other[name][1:] - values[1:]).max() / np.abs(values[1:]).max()),
            values[0],
            other[name][0],
        )
        for name, values in cpu.items()
    ]


def _run_on(device: str) -> dict[str, np.ndarray]:
    """In a process and a cache of its own, so that neither device reuses the other's work."""
    note(f"Computing on {device}")
    with TemporaryDirectory() as scratch:
        variables = {"SUBMISSION_KIT_CACHE": f"{scratch}/cache", "SUBMISSION_KIT_ENGINE": "keras"}
        if device.startswith("cpu"):
            variables["CUDA_VISIBLE_DEVICES"] = "-1"
        command = [sys.executable, "-P", "-m", workloads.__name__, device, scratch]
        child = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
        if child.returncode:
            raise InputError(f"The check failed on {device}:\n{child.stderr[-1500:]}")
        with np.load(Path(scratch, workloads.RESULTS_FILE)) as results:
            return dict(results)
