"""What the kit computes on. Devices, arithmetic and determinism are set here, and nowhere else.

Call `prepare` before importing Keras. TensorFlow fixes its devices at its first operation, so a
setting that came later would make a result depend on what the process had done before.
"""

import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.metadata import distributions
from pathlib import Path

from evaluator.errors import InputError
from submission_kit.precision import PRECISIONS, require_precision
from submission_kit.progress import note

GPUS_VARIABLE = "SUBMISSION_KIT_GPUS"
# Read by the libraries as they start. A value that the user has set stays.
ENVIRONMENT = {
    "TF_CPP_MIN_LOG_LEVEL": "3",
    # Without its pooling allocator, TensorFlow gives a step's gigabytes back to the system and
    # faults them in again at the next step.
    "TF_CPU_ALLOCATOR_USE_BFC": "true",
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
}
BACKEND_ADVICE = (
    "Set KERAS_BACKEND=tensorflow, which overrides the backend named in ~/.keras/keras.json."
)


@cache
def prepare() -> tuple[str, ...]:
    """Start Keras, once for the process, and return the names of the GPUs that it will use."""
    wanted = _wanted_gpus()
    for name, value in ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    with _start_up_lines_hidden():
        backend = _backend()
        gpus = _start_jax() if backend == "jax" else _start_tensorflow(wanted)
    if not gpus and cards():
        note(f"{cards()[0]} cannot be used, so the CPU computes. {why_unusable()}")
    return gpus


def prepare_to_train() -> None:
    """As `prepare`, and refuse a backend that the training loop does not support."""
    prepare()
    if (backend := _backend()) != "tensorflow":
        raise InputError(f"Training needs TensorFlow, but Keras uses {backend}. {BACKEND_ADVICE}")


def has_gpu() -> bool:
    """Whether networks run on a GPU. Without an NVIDIA card, this imports nothing slow."""
    return bool(cards() and prepare())


def devices() -> list[str]:
    """The devices that Keras can compute on, by its names for them, such as `gpu:0`."""
    prepare()
    if _backend() == "jax":
        import jax

        found = dict.fromkeys([*jax.devices("cpu"), *jax.devices()])
        return [f"{device.platform}:{device.id}" for device in found]
    import tensorflow as tf

    return [
        device.name.lower().removeprefix("/device:") for device in tf.config.list_logical_devices()
    ]


@contextmanager
def dtype_policy(precision: str) -> Iterator[None]:
    """The layers that are constructed inside compute in `precision`."""
    require_precision(precision)
    prepare()
    import keras

    previous = keras.config.dtype_policy()
    keras.config.set_dtype_policy(PRECISIONS[precision])
    try:
        yield
    finally:
        keras.config.set_dtype_policy(previous)


def describe() -> dict[str, str]:
    """What a run's record says of the machine. Without an NVIDIA card, it imports nothing slow."""
    if has_gpu():
        return {
            "device": "GPU",
            "name": ", ".join(prepare()),
            "arithmetic": "deterministic, no TF32",
        }
    description = {"device": "CPU", "name": platform.machine()}
    if cards():
        description["unused"] = f"{cards()[0]}: {why_unusable()}"
    return description


@cache
def cards() -> tuple[str, ...]:
    """The NVIDIA cards that the driver lists, unless the user has hidden them all."""
    program = shutil.which("nvidia-smi")
    if program is None or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return ()
    command = [program, "--query-gpu=name", "--format=csv,noheader"]
    listing = subprocess.run(command, capture_output=True, text=True, check=False)
    lines = (listing.stdout + listing.stderr).strip().splitlines()
    if listing.returncode:
        note(f"nvidia-smi fails, so the CPU computes: {lines[0] if lines else 'no cause given'}")
        return ()
    return tuple(listing.stdout.strip().splitlines())


@cache
def why_unusable() -> str:
    """Why Keras does not see a card that the driver lists, with the cure where one is known."""
    if _backend() == "jax":
        return 'JAX has no working CUDA plug-in. Run: pip install "jax[cuda12]"'
    installed = (package.metadata["Name"] or "" for package in distributions())
    if not any(name.replace("_", "-").startswith("nvidia-cudnn") for name in installed):
        return 'The CUDA libraries are not installed. Run: pip install "tensorflow[and-cuda]"'
    # TensorFlow gives its reason only in a log, which this process keeps silent.
    script = "import tensorflow as tf; tf.config.list_physical_devices('GPU')"
    variables = os.environ | {"TF_CPP_MIN_LOG_LEVEL": "0", "TF_CPP_VMODULE": "dso_loader=1"}
    log = subprocess.run(
        [sys.executable, "-c", script], env=variables, capture_output=True, text=True, check=False
    ).stderr.splitlines()
    signs = ("Could not load", "cuInit", "Cannot dlopen", "Ignoring visible gpu")
    reasons = (line.partition("] ")[2] for sign in signs for line in log if sign in line)
    return f"TensorFlow says: {next(reasons, 'it finds no GPU.')}"


def _wanted_gpus() -> int | None:
    """One, unless more are asked for: several train without XLA, and can be slower than one."""
    wanted = os.environ.get(GPUS_VARIABLE, "").strip().lower() or "1"
    if wanted != "all" and not (wanted.isdecimal() and int(wanted)):
        raise InputError(f"{GPUS_VARIABLE} is {wanted!r}. Give a number from 1 up, or all.")
    return None if wanted == "all" else int(wanted)


def _backend() -> str:
    try:
        import keras
    except (ModuleNotFoundError, ValueError) as error:
        raise InputError(f"Keras cannot start its backend: {error}. {BACKEND_ADVICE}") from error
    if (backend := keras.backend.backend()) not in ("tensorflow", "jax"):
        raise InputError(f"The kit does not run on Keras's {backend} backend. {BACKEND_ADVICE}")
    return backend


def _start_tensorflow(wanted: int | None) -> tuple[str, ...]:
    import tensorflow as tf

    config = tf.config.experimental
    # Recent GPUs would otherwise round the factors of float32 products to 10 bits.
    config.enable_tensor_float_32_execution(False)
    if not (gpus := tf.config.get_visible_devices("GPU")):
        return ()  # The CPU's operations are deterministic as they are.
    config.enable_op_determinism()
    # A program that has already used TensorFlow keeps the devices that it chose.
    with suppress(RuntimeError, ValueError):
        tf.config.set_visible_devices(gpus[:wanted], "GPU")
        for gpu in gpus[:wanted]:
            config.set_memory_growth(gpu, True)
    used = tf.config.get_visible_devices("GPU")
    return tuple(config.get_device_details(gpu).get("device_name", gpu.name) for gpu in used)


def _start_jax() -> tuple[str, ...]:
    import jax

    jax.config.update("jax_default_matmul_precision", "highest")  # JAX's name for no TF32
    return tuple(device.device_kind for device in jax.devices()[:1] if device.platform == "gpu")


@contextmanager
def _start_up_lines_hidden() -> Iterator[None]:
    """TensorFlow writes to the descriptor before it reads its log level."""
    if os.environ["TF_CPP_MIN_LOG_LEVEL"] != ENVIRONMENT["TF_CPP_MIN_LOG_LEVEL"]:
        yield  # The user has asked for its log.
        return
    sys.stderr.flush()
    original = os.dup(2)
    with Path(os.devnull).open("wb") as hidden:
        os.dup2(hidden.fileno(), 2)
        try:
            yield
        finally:
            sys.stderr.flush()
            os.dup2(original, 2)
            os.close(original)
