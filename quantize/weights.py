"""Per-channel integer weights."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray

from quantize.graph import Graph
from quantize.ranges import Activation
from sdk.integer_grids import SMALLEST_WEIGHT_SCALE, mean_shift, weight_limit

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
    has_bias = len(conv.input) > 2 and conv.input[2]
    bias = graph.constants[conv.input[2]] if has_bias else np.zeros(len(weights))
    limit = weight_limit(weights.shape, input_channels=len(fed.channel_means))
    scales = (np.abs(weights).max((1, 2, 3)) / limit).clip(SMALLEST_WEIGHT_SCALE)
    # A dead channel's tiny scale would be refused by TensorRT, and overflow a 32-bit bias.
    scales = np.maximum(scales, np.abs(bias) / (input_scale * _BIAS_LIMIT))
    integers = np.round(weights / scales[:, None, None, None])
    shift = mean_shift(integers * scales[:, None, None, None] - weights, fed.channel_means)
    return IntegerWeights(
        integers.astype(np.int8), scales.astype(np.float32), (bias - shift).astype(np.float32)
    )
