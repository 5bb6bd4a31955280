"""Where an encoder's time goes on one core, beside that core's best rate of arithmetic.

    python -m benchmarks.encoder_profile [ENCODER]... [--precision float32] [--count 20]

The limit is the rate of a large float32 matrix product in OpenVINO. Only an encoder's convolutions
and matrix products count as its arithmetic.
"""

import argparse
import math
import time
from collections import Counter

import numpy as np

from submission_kit.store.weights import resolve
from submission_kit.vision.encoders import FeatureSpec
from submission_kit.vision.runtime.engines import OPENVINO_PRECISIONS
from submission_kit.vision.runtime.export import exported

ENCODERS = ["DenseNet121", "DenseNet201", "InceptionResNetV2", "DINOv2", "SigLIP"]


def operations(model) -> int:
    """Floating-point operations for one image: two for each term of each sum."""
    total = 0
    for node in model.get_ops():
        kind = node.get_type_name()
        if kind == "MatMul":
            terms = list(node.get_input_shape(0))[-1]
        elif kind in {"Convolution", "GroupConvolution"}:
            terms = math.prod(list(node.get_input_shape(1))[-3:])
        else:
            continue
        total += 2 * terms * math.prod(node.get_output_shape(0))
    return total


def profile(model, precision: str, count: int) -> tuple[float, Counter]:
    """The least CPU seconds that an image took, and the time in each kind of operation."""
    import openvino

    options = {
        "INFERENCE_PRECISION_HINT": precision,
        "INFERENCE_NUM_THREADS": 1,
        "PERF_COUNT": True,
    }
    request = openvino.compile_model(model, "CPU", options).create_infer_request()
    pixels = np.random.default_rng(0).uniform(0, 255, list(model.input().shape)).astype("float32")
    seconds = []
    for _ in range(count):
        started = time.process_time()
        request.infer(pixels)
        seconds.append(time.process_time() - started)
    kinds: Counter = Counter()
    for step in request.profiling_info:
        kinds[step.node_type] += step.real_time.total_seconds()
    return min(seconds), kinds


def main() -> None:
    import openvino
    from openvino import opset13

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("encoders", nargs="*", default=ENCODERS)
    parser.add_argument("--precision", choices=OPENVINO_PRECISIONS, default="float32")
    parser.add_argument("--count", type=int, default=20)
    options = parser.parse_args()

    rows = opset13.parameter([1024, 1024], np.float32)
    matrix = np.random.default_rng(0).random((1024, 1024), np.float32)
    product = openvino.Model(opset13.matmul(rows, matrix, False, True), [rows])
    limit = operations(product) / profile(product, "f32", options.count)[0]
    print(f"The core's limit in float32: {limit / 1e9:.0f} GFLOP/s")
    for name in options.encoders:
        spec = FeatureSpec(name)
        (path,) = exported([(spec, resolve(spec.source))], options.precision == "int8")
        model = openvino.Core().read_model(path)
        seconds, kinds = profile(model, OPENVINO_PRECISIONS[options.precision], options.count)
        shares = (f"{kind} {spent / kinds.total():.0%}" for kind, spent in kinds.most_common(5))
        rate = operations(model) / seconds
        print(f"{name}: {1000 * seconds:.1f} ms, {rate / limit:.0%} of it; {', '.join(shares)}")


if __name__ == "__main__":
    main()
