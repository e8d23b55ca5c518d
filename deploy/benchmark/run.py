"""Timing a bundle on every backend and precision that this machine can run it on."""

from __future__ import annotations

import logging
import os
import platform
import tempfile
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from deploy.benchmark.footage import footage
from deploy.benchmark.stages import STAGES, time_stages
from deploy.benchmark.start_up import time_start_up
from sdk import InputError, LivenessError
from sdk.backends.engine_cache import cached_engines
from sdk.backends.selection import find_engine, open_model
from sdk.bundle import LIVENESS_INT8, STARTER, Bundle
from sdk.validation import require_threads

# No verdict is reported, so an uncalibrated bundle may be timed against any threshold.
_TIMING_THRESHOLD = 0.5
_log = logging.getLogger(__name__)


def benchmark(
    path: Path | None, source: str | None, *, frames: int, threads: int
) -> dict[str, Any]:
    if frames < 1:
        raise InputError(f"--frames is {frames}; give 1 or more.")
    require_threads(threads)
    bundle, runs = Bundle.load(path), []
    calibration = bundle.calibration_for(bundle.policy.window)
    threshold = calibration.threshold if calibration else _TIMING_THRESHOLD
    for backend, precision, file in _ways_to_run(bundle, path or STARTER):
        loaded = Bundle.load(file, only_to_run=True)
        with closing(open_model(loaded, backend, threads=threads)) as model:
            stages = time_stages(
                loaded, model, footage(source, frames), threshold=threshold, threads=threads
            )
        start_up = time_start_up(file, backend, threads=threads)
        runs.append({"backend": backend, "precision": precision, **stages, "start_up": start_up})
    machine = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
    return {"model": bundle.model_id, "machine": machine, "threads": threads, "runs": runs}


def without_int8(bundle: Bundle) -> Bundle:
    """The same bundle, with the FP32 liveness model running behind the same finder."""
    return replace(bundle, members={k: v for k, v in bundle.members.items() if k != LIVENESS_INT8})


def _ways_to_run(bundle: Bundle, path: Path) -> Iterator[tuple[str, str, Path]]:
    yield "onnx", bundle.precision, path
    if bundle.precision == "int8":
        with tempfile.TemporaryDirectory() as folder:
            without_int8(bundle).save(Path(folder) / "fp32.fas")
            yield "onnx", "fp32", Path(folder) / "fp32.fas"
    if cached_engines(bundle.model_id):
        from sdk.backends.tensorrt.gpu import current_platform

        try:
            engine = find_engine(bundle.model_id, current_platform())
        except LivenessError as error:
            _log.warning("Leaving out TensorRT. %s", error)
        else:
            yield "tensorrt", engine.precision, path


def report_lines(report: dict[str, Any]) -> Iterator[str]:
    yield f"Model {report['model']} on {report['machine']}, --threads {report['threads']}"
    for run in report["runs"]:
        width, height = run["size"]
        yield ""
        yield (
            f"{run['backend']} {run['precision'].upper()}: {run['frames']} frames of "
            f"{width}x{height}, {run['scored']} scored"
        )
        yield f"  {'ms':<8}{'median':>8}{'p95':>8}{'p99':>8}"
        for stage in STAGES:
            if spread := run["stages_ms"][stage]:
                yield f"  {stage:<8}" + "".join(f"{ms:8.3f}" for ms in spread.values())
        start_up, verdict = run["start_up"], run["first_verdict"]
        memory = f", {start_up['peak_mb']:.0f} MB at its peak" if start_up["peak_mb"] else ""
        yield f"  Start-up to the first score: {start_up['seconds']:.2f} s{memory}"
        yield "  Time to verdict: " + (
            f"{verdict['seconds']:.2f} s ({verdict['frames']} frames, "
            f"{verdict['compute_ms']:.1f} ms of computing)"
            if verdict
            else "none was reached; use more frames of one face"
        )
