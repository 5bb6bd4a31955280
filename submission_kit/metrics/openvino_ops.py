"""The operations of `keras.ops` that the equations use, as nodes of an OpenVINO graph.

Keras can have only one backend in a process, and importing it takes as long as scoring a hundred
pairs. With these, a CPU scores without it.
"""

from collections.abc import Sequence

import numpy as np
from openvino import Node
from openvino import opset13 as opset

tanh = opset.tanh


def multiply(x: Node, factor: float) -> Node:
    return x * opset.constant(factor, np.float32)


def matmul(first: Node, second: Node) -> Node:
    return opset.matmul(first, second, False, False)


def shape(x: Node) -> list[Node | int]:
    """The length of each axis: a number where it is fixed, and else a node."""
    lengths = opset.shape_of(x)
    return [
        length.get_length() if length.is_static else opset.gather(lengths, [axis], 0)
        for axis, length in enumerate(x.get_output_partial_shape(0))
    ]


def reshape(x: Node, lengths: Sequence[Node | int]) -> Node:
    parts = [opset.constant([n], np.int64) if isinstance(n, int) else n for n in lengths]
    return opset.reshape(x, opset.concat(parts, 0), special_zero=False)


def transpose(x: Node, axes: Sequence[int]) -> Node:
    return opset.transpose(x, np.array(axes))


def swapaxes(x: Node, first: int, second: int) -> Node:
    axes = list(range(len(x.get_output_partial_shape(0))))
    axes[first], axes[second] = axes[second], axes[first]
    return transpose(x, axes)


def split(x: Node, parts: int, axis: int) -> list[Node]:
    # The conversion does nothing, but makes each output a node, which can be added to.
    return [opset.convert(part, np.float32) for part in opset.split(x, axis, parts).outputs()]


def take(x: Node, indices: Node, axis: int) -> Node:
    return opset.gather(x, indices, axis)


def softmax(x: Node, axis: int) -> Node:
    return opset.softmax(x, axis)


def gelu(x: Node, approximate: bool) -> Node:
    return opset.gelu(x, "tanh" if approximate else "erf")


def layer_normalization(x: Node, gamma: Node, beta: Node, axis: int, epsilon: float) -> Node:
    return opset.mvn(x, np.array([axis]), True, epsilon, "inside_sqrt") * gamma + beta
