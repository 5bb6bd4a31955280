"""What evaluates the equations: Keras on a GPU, and OpenVINO on a CPU."""

from collections.abc import Callable, Mapping
from typing import Any, Protocol

import numpy as np

from submission_kit import hardware
from submission_kit.metrics.architecture import Architecture
from submission_kit.metrics.equations import Equations, Tensor

Step = Callable[..., Tensor]


class Engine(Protocol):
    """Runs the steps of one encoder.

    Attributes:
        batch_tokens: How many tokens it should be given at a time.
        few_shapes: It may compile anew for each shape of input, so shapes should repeat.
    """

    batch_tokens: int
    few_shapes: bool

    def put(self, array: np.ndarray) -> Tensor:
        """An array as `run` takes it."""

    def run(self, step: Step, weights: Mapping[str, Tensor], **inputs: Tensor) -> Tensor:
        """Evaluate a method of `Equations`. The result may be the input of another."""

    def get(self, tensor: Tensor) -> np.ndarray:
        """A result in float32."""


def start_engine(architecture: Architecture, precision: str) -> Engine:
    # Not at the top: a light install must be able to name a metric without these imports.
    from submission_kit.vision.runtime.engines import choose_engine

    on_keras = choose_engine(precision, hardware.has_gpu) == "keras"
    return (KerasEngine if on_keras else OpenVINOEngine)(architecture, precision)


class KerasEngine:
    batch_tokens = 8192
    few_shapes = True

    def __init__(self, architecture: Architecture, precision: str) -> None:
        hardware.prepare()
        from keras import ops

        self.ops = ops
        self.architecture = architecture
        self.precision = precision

    def put(self, array: np.ndarray) -> Tensor:
        if array.dtype.kind == "i":
            return self.ops.convert_to_tensor(array, "int32")
        return self.ops.cast(self.ops.convert_to_tensor(_plain(array)), self.precision)

    def run(self, step: Step, weights: Mapping[str, Tensor], **inputs: Tensor) -> Tensor:
        return step(Equations(self.ops, self.architecture, weights), **inputs)

    def get(self, tensor: Tensor) -> np.ndarray:
        return self.ops.convert_to_numpy(self.ops.cast(tensor, "float32"))


class OpenVINOEngine:
    """Compiles each step once, for inputs of any size. One thread may use it at a time."""

    batch_tokens = 2048
    few_shapes = False

    def __init__(self, architecture: Architecture, precision: str) -> None:
        self.architecture = architecture
        self.precision = precision
        self._requests: dict[Step, Any] = {}

    def put(self, array: np.ndarray) -> Tensor:
        return array.astype(np.int32) if array.dtype.kind == "i" else _plain(array)

    def run(self, step: Step, weights: Mapping[str, Tensor], **inputs: Tensor) -> Tensor:
        if step not in self._requests:
            self._requests[step] = self._compile(step, weights, inputs)
        return self._requests[step].infer({**weights, **inputs}, share_inputs=True)[0]

    def get(self, tensor: Tensor) -> np.ndarray:
        return tensor

    def _compile(self, step: Step, weights: Mapping[str, Tensor], inputs: dict[str, Tensor]) -> Any:
        import openvino

        from submission_kit.metrics import openvino_ops
        from submission_kit.vision.runtime.engines import OPENVINO_PRECISIONS, cores

        def parameter(name: str, array: np.ndarray, free_axes: int) -> openvino.Node:
            shape = [-1] * free_axes + list(array.shape[free_axes:])
            node = openvino.opset13.parameter(shape, array.dtype, name)
            node.output(0).set_names({name})
            return node

        fixed = {name: parameter(name, array, 0) for name, array in weights.items()}
        # Arrays with three axes are rows of vectors, whose width is fixed.
        free = {k: parameter(k, v, 2 if v.ndim == 3 else v.ndim) for k, v in inputs.items()}
        result = step(Equations(openvino_ops, self.architecture, fixed), **free)
        options = {
            # Left alone, OpenVINO picks bfloat16 where the processor has it.
            "INFERENCE_PRECISION_HINT": OPENVINO_PRECISIONS[self.precision],
            "INFERENCE_NUM_THREADS": cores(),
            "ENABLE_CPU_PINNING": False,
        }
        model = openvino.Model([result], [*fixed.values(), *free.values()])
        return openvino.compile_model(model, "CPU", options).create_infer_request()


def _plain(array: np.ndarray) -> np.ndarray:
    """float32 that OpenVINO can use in place. It is a copy only if it has to be."""
    return np.require(array, np.float32, ["C_CONTIGUOUS", "ALIGNED", "WRITEABLE", "ENSUREARRAY"])
