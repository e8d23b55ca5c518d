"""Per-channel integer weights."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray

from quantize.graph import Graph
from quantize.ranges import Activation

# x86 without VNNI sums two 8-bit products in 16 bits: 2 x 255 x 64 is the most that fits.
_DENSE_LIMIT, _DEPTHWISE_LIMIT = 64, 127
_SMALLEST_SCALE = 1e-8
_BIAS_LIMIT = 2**30


class IntegerWeights(NamedTuple):
    integers: NDArray[np.int8]
    scales: NDArray[np.float32]
    bias: NDArray[np.float32]


def quantise_weights(
    graph: Graph, conv: onnx.NodeProto, fed: Activation, input_scale: float
) -> IntegerWeights:
    """Round a convolution's weights, and move the mean error that this causes into its bias."""
    weights = graph.constants[conv.input[1]].astype(np.float64)
    filters, inputs_each = weights.shape[:2]
    has_bias = len(conv.input) > 2 and conv.input[2]
    bias = graph.constants[conv.input[2]] if has_bias else np.zeros(filters)
    is_depthwise = inputs_each == 1 and filters == len(fed.channel_means)
    scales = np.abs(weights).max((1, 2, 3)) / (_DEPTHWISE_LIMIT if is_depthwise else _DENSE_LIMIT)
    # A dead channel's tiny scale would be refused by TensorRT, and overflow a 32-bit bias.
    scales = np.maximum(scales, np.abs(bias) / (input_scale * _BIAS_LIMIT)).clip(_SMALLEST_SCALE)
    integers = np.round(weights / scales[:, None, None, None])
    error = (integers * scales[:, None, None, None] - weights).sum((2, 3))
    group_means = fed.channel_means.reshape(-1, inputs_each)
    shift = (error * np.repeat(group_means, filters // len(group_means), axis=0)).sum(1)
    return IntegerWeights(
        integers.astype(np.int8), scales.astype(np.float32), (bias - shift).astype(np.float32)
    )
