"""The work that child processes do."""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from deploy.engine.builder import Progress, build_plan
from deploy.engine.timing import time_model
from sdk.backends.tensorrt import plugin
from sdk.backends.tensorrt.gpu import on_gpu
from sdk.backends.tensorrt.library import TENSORRT, TENSORRT_RTX, load_tensorrt
from sdk.backends.tensorrt.model import TensorRtModel
from sdk.preprocess import Image

# A Jetson raises its clocks only under load.
_WARM_UP_S = 0.5


def build_here(
    progress: Progress, *, graph: bytes, precision: str, with_plugin: bool, timing_cache: Path
) -> bytes:
    trt = load_tensorrt()
    # TensorRT-RTX times nothing as it builds.
    timings = timing_cache if trt.__name__ == TENSORRT else None
    with on_gpu():
        if with_plugin:
            plugin.register(trt)
        return build_plan(trt, graph, precision=precision, progress=progress, timing_cache=timings)


def build_ahead(
    progress: Progress, *, graph: bytes, precision: str, target: str
) -> tuple[bytes, str]:
    """The plan, and the version of TensorRT-RTX that made it."""
    trt = load_tensorrt(TENSORRT_RTX)
    plan = build_plan(trt, graph, precision=precision, progress=progress, target=target)
    return plan, trt.__version__


def run_probes(
    progress: Progress, *, plan: bytes, with_plugin: bool, probes: Sequence[Image]
) -> tuple[list[float], float]:
    """Load the plan as a detector will, in a process that has not seen it built."""
    with closing(TensorRtModel(plan, with_plugin=with_plugin)) as model:
        warm_at = time.monotonic() + _WARM_UP_S
        while time.monotonic() < warm_at:
            model(probes[0])
        return time_model(model, probes)
