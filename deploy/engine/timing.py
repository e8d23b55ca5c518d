"""Scoring and timing a model in one pass."""

from __future__ import annotations

import statistics
import time
from collections.abc import Sequence

from sdk.pipeline import Model
from sdk.preprocess import Image


def time_model(model: Model, probes: Sequence[Image]) -> tuple[list[float], float]:
    """Each probe's logit, and the median milliseconds of a call."""
    logits, seconds = [], []
    for probe in probes:
        started = time.perf_counter()
        logits.append(model(probe)[0].item())
        seconds.append(time.perf_counter() - started)
    return logits, 1000 * statistics.median(seconds)
