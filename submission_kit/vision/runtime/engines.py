"""What runs an encoder: OpenVINO on a CPU, and Keras on a GPU."""

import os
import threading
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from evaluator.errors import InputError
from submission_kit import hardware
from submission_kit.store.weights import Weights
from submission_kit.vision.encoders import FeatureSpec
from submission_kit.vision.runtime.export import Request, exported

Engine = Callable[[np.ndarray], np.ndarray]
"""A batch of 8-bit pixels in, float32 features out. Several threads may call it at once."""

# In an 8-bit model, this is for what is left in floating point.
OPENVINO_PRECISIONS = {"float32": "f32", "bfloat16": "bf16", "int8": "bf16"}
# A batch for Keras has about this many pixels, whatever the size of the encoder's images.
PIXELS_PER_BATCH = 16 * 224**2


def cores() -> int:
    """The cores that this process may use, also under a container's quota."""
    import joblib

    return int(joblib.cpu_count())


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
        # Processes that share a machine would all be pinned to its first cores.
        "ENABLE_CPU_PINNING": threads == os.cpu_count(),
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
    hardware.prepare()
    from submission_kit.vision.backbones.building import build_encoder

    one_at_a_time = threading.Lock()

    def load(spec: FeatureSpec, weights: Weights) -> Engine:
        model = build_encoder(spec.encoder, weights.path, patches=spec.patches)
        size = max(1, PIXELS_PER_BATCH // spec.architecture.size**2)

        def run_batch(pixels: np.ndarray) -> np.ndarray:
            # Every batch is filled up to one size, since XLA compiles anew for each size it meets.
            with one_at_a_time:
                batch = np.zeros((size, *pixels.shape[1:]), np.float32)
                batch[: len(pixels)] = pixels
                return np.asarray(model.predict_on_batch(batch), np.float32)[: len(pixels)]

        return lambda pixels: np.concatenate(
            [run_batch(pixels[start : start + size]) for start in range(0, len(pixels), size)]
        )

    with hardware.dtype_policy(precision):
        return [load(*request) for request in requests]
