"""Timing each stage of the very code that `stream` runs."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy as np

from sdk import Attempt, Frame
from sdk.bundle import Bundle
from sdk.pipeline import Model, Pipeline

STAGES = ("find", "gate", "crop", "model", "decide", "frame")
_METHODS = {"find": "find", "gate": "gate", "crop": "crop", "model": "score"}
_PERCENTILES = {"median": 50, "p95": 95, "p99": 99}
Outcome = TypeVar("Outcome")


def time_stages(
    bundle: Bundle, model: Model, frames: Iterable[Frame], *, threshold: float, threads: int
) -> dict[str, Any]:
    """Milliseconds for each stage, over the frames that reached it, and the time to a verdict."""
    pipeline = Pipeline(bundle, model, gates=bundle.gates, threads=threads)
    attempt = Attempt(pipeline.observe, threshold=threshold, policy=bundle.policy)
    seconds: dict[str, list[float]] = {stage: [] for stage in STAGES}
    laps_s: dict[str, float] = {}
    began_s, verdict, size = None, None, None
    for frame_bgr, timestamp_s in frames:
        if began_s is None:
            began_s, size = timestamp_s, [frame_bgr.shape[1], frame_bgr.shape[0]]
            # A runtime's first call is slow, and belongs to start-up.
            pipeline.observe(frame_bgr)
            for stage, method in _METHODS.items():
                setattr(pipeline, method, _timed(getattr(pipeline, method), stage, laps_s))
        laps_s.clear()
        started_s = time.perf_counter()
        result = attempt.update(frame_bgr, timestamp_s)
        whole_s = time.perf_counter() - started_s
        laps_s.update(decide=whole_s - sum(laps_s.values()), frame=whole_s)
        for stage, lap_s in laps_s.items():
            seconds[stage].append(lap_s)
        if result.is_decision and verdict is None:
            verdict = {
                "frames": len(seconds["frame"]),
                "seconds": timestamp_s - began_s + whole_s,
                "compute_ms": 1000 * sum(seconds["frame"]),
            }
    return {
        "size": size,
        "frames": len(seconds["frame"]),
        "scored": len(seconds["model"]),
        "stages_ms": {stage: _spread_ms(laps) for stage, laps in seconds.items()},
        "first_verdict": verdict,
    }


def _timed(
    work: Callable[..., Outcome], stage: str, laps_s: dict[str, float]
) -> Callable[..., Outcome]:
    def timed(*arguments: Any) -> Outcome:
        started_s = time.perf_counter()
        outcome = work(*arguments)
        laps_s[stage] = time.perf_counter() - started_s
        return outcome

    return timed


def _spread_ms(seconds: list[float]) -> dict[str, float] | None:
    if not seconds:
        return None
    return {name: 1000 * float(np.percentile(seconds, at)) for name, at in _PERCENTILES.items()}
