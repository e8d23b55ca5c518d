"""The rules of INT8 that quantising applies, and that fine-tuning for it rehearses."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

# x86 without VNNI sums two 8-bit products in 16 bits: 2 x 255 x 64 is the most that fits.
_DENSE_LIMIT, _DEPTHWISE_LIMIT = 64, 127
# A range covers this share of frames whole, so one freak frame cannot coarsen all the others.
_COVERED_FRAMES = 0.9
_SMALLEST_SPAN = 1e-4
SMALLEST_WEIGHT_SCALE = 1e-8


def weight_limit(kernel_shape: tuple[int, ...], *, input_channels: int) -> int:
    """The integer that each filter's largest weight becomes."""
    is_depthwise = kernel_shape[:2] == (input_channels, 1)
    return _DEPTHWISE_LIMIT if is_depthwise else _DENSE_LIMIT


def covered_range(*, lows: ArrayLike, highs: ArrayLike) -> tuple[float, float]:
    """A tensor's range, from its extremes in each frame. It includes zero."""
    reaches = np.maximum([np.negative(lows), np.asarray(highs)], 0)
    depth, height = np.quantile(reaches, _COVERED_FRAMES, axis=1)
    return -float(depth), float(height)


def unsigned_grid(low: float, high: float) -> tuple[float, int]:
    """The scale and zero point that spread a byte over this range."""
    scale = max(high - low, _SMALLEST_SPAN) / 255
    return scale, round(-low / scale)


def mean_shift(weight_errors: NDArray[Any], input_means: NDArray[Any]) -> NDArray[Any]:
    """How far errors in a convolution's weights move the mean of each filter's output."""
    filters, inputs_each = weight_errors.shape[:2]
    group_means = input_means.reshape(-1, inputs_each)
    filter_means = np.repeat(group_means, filters // len(group_means), axis=0)
    return np.asarray((weight_errors.sum((2, 3)) * filter_means).sum(1))
