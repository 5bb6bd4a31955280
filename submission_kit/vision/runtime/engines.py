"""What runs an encoder: OpenVINO on a CPU, Keras on a GPU, and a random projection in a trial."""

import os
import shutil
import threading
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from evaluator.errors import InputError
from submission_kit.store.weights import Weights
from submission_kit.vision.encoders import TRIAL_GRID, TRIAL_WIDTH, FeatureSpec
from submission_kit.vision.runtime.export import Request, exported

Engine = Callable[[np.ndarray], np.ndarray]
"""A batch of 8-bit pixels in, float32 features out. Several threads may call it at once."""

# In an 8-bit model, this is for what is left in floating point.
OPENVINO_PRECISIONS = {"float32": "f32", "bfloat16": "bf16", "int8": "bf16"}


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def choose_engine(precision: str, on_gpu: Callable[[], bool]) -> str:
    if precision == "int8":  # That is OpenVINO's alone.
        return "openvino"
    chosen = os.environ.get("SUBMISSION_KIT_ENGINE") or ("keras" if on_gpu() else "openvino")
    if chosen not in {"keras", "openvino"}:
        raise InputError(f"SUBMISSION_KIT_ENGINE is {chosen!r}. Use keras or openvino.")
    return chosen


def openvino_engines(requests: Sequence[Request], precision: str, threads: int) -> list[Engine]:
    import openvino

    core = openvino.Core()
    # Left alone, OpenVINO picks bfloat16 where the processor has it, which changes neighbours.
    options = {
        "INFERENCE_PRECISION_HINT": OPENVINO_PRECISIONS[precision],
        "NUM_STREAMS": threads,
        "INFERENCE_NUM_THREADS": threads,
        "ENABLE_CPU_PINNING": threads == cores(),
    }

    def load(model: Path) -> Engine:
        compiled = core.compile_model(model, "CPU", options)
        local = threading.local()

        def run(pixels: np.ndarray) -> np.ndarray:
            if not hasattr(local, "request"):
                local.request = compiled.create_infer_request()
            # One image at a time keeps its features independent of the images around it.
            features = []
            for image in pixels:
                local.request.start_async(image[None].astype(np.float32))
                local.request.wait()
                features.append(local.request.get_output_tensor().data[0].copy())
            return np.stack(features)

        return run

    loaded = [load(model) for model in exported(requests, precision == "int8")]
    # OpenVINO's bindings can deadlock if two threads make the process's first call together.
    size = requests[0][0].architecture.size
    loaded[0](np.zeros((1, size, size, 3), np.uint8))
    return loaded


def keras_engines(requests: Sequence[Request], precision: str) -> list[Engine]:
    import keras

    from submission_kit.vision.backbones.building import build_encoder

    if keras.backend.backend() == "tensorflow":
        import tensorflow as tf

        # Recent GPUs would otherwise round float32 products to 10 bits.
        tf.config.experimental.enable_tensor_float_32_execution(False)
    one_at_a_time = threading.Lock()

    def load(spec: FeatureSpec, weights: Weights) -> Engine:
        model = build_encoder(spec.encoder, weights.path, patches=spec.patches)

        def run(pixels: np.ndarray) -> np.ndarray:
            with one_at_a_time:
                return np.asarray(model.predict_on_batch(pixels.astype(np.float32)), np.float32)

        return run

    policy = keras.config.dtype_policy()
    keras.config.set_dtype_policy("float32" if precision == "float32" else f"mixed_{precision}")
    try:
        return [load(*request) for request in requests]
    finally:
        keras.config.set_dtype_policy(policy)


def trial_engine(spec: FeatureSpec) -> Engine:
    """Random weights over a coarse sample of the pixels, in place of the real encoder."""
    samples = np.linspace(0, spec.architecture.size - 1, 8 * TRIAL_GRID).astype(int)
    kernel = np.random.default_rng(list(spec.encoder.encode())).normal(size=(192, TRIAL_WIDTH))

    def run(pixels: np.ndarray) -> np.ndarray:
        coarse = pixels[:, samples][:, :, samples].reshape(-1, TRIAL_GRID, 8, TRIAL_GRID, 8, 3)
        patches = np.abs(coarse.swapaxes(2, 3).reshape(-1, TRIAL_GRID**2, 192) @ kernel) / 2550
        return (patches if spec.patches else patches.mean(axis=1)).astype(np.float32)

    return run


@cache
def has_gpu() -> bool:
    if shutil.which("nvidia-smi") is None:
        return False  # Known without the seconds that importing TensorFlow takes.
    import keras

    if keras.backend.backend() == "jax":
        return bool(keras.distribution.list_devices()[0].startswith("gpu"))
    import tensorflow as tf

    return bool(tf.config.list_physical_devices("GPU"))
