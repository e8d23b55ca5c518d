"""From an ONNX graph to a serialised engine. Run this in a child process: TensorRT can abort."""

from __future__ import annotations

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sdk.atomic import replacing
from sdk.backends.tensorrt.library import TENSORRT, logger_of, version_of
from sdk.errors import BackendError, InputError

Progress = Callable[[str], None]
_log = logging.getLogger(__name__)


def build_plan(
    trt: Any,
    graph: bytes,
    *,
    precision: str,
    progress: Progress,
    timing_cache: Path | None = None,
    target: str | None = None,
) -> bytes:
    """`target`, such as sm86, is for TensorRT-RTX, which then needs no GPU."""
    logger = logger_of(trt)
    try:
        builder = trt.Builder(logger)
    except TypeError as error:  # How the bindings report a null pointer.
        raise BackendError(
            f"TensorRT will not start ({logger.take_errors()}); run `fas-edge doctor`."
        ) from error
    monitor = make_monitor(trt, progress)
    # Strong typing is complete only from 10.12, and weak typing is gone from 11.
    has_weak_typing = trt.__name__ == TENSORRT and version_of(trt)[0] == 10
    for strongly_typed in (True, False) if has_weak_typing else (True,):
        # The flag's bit differs between versions.
        bit = int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED)
        network = builder.create_network(int(strongly_typed) << bit)
        config = _config(trt, builder, target)
        config.progress_monitor = monitor
        if not strongly_typed and precision != "fp32":
            config.set_flag(trt.BuilderFlag.INT8 if precision == "int8" else trt.BuilderFlag.FP16)
        timings = _use_timing_cache(config, timing_cache) if timing_cache else None
        parser = trt.OnnxParser(network, logger)
        if parser.parse(graph):
            plan = builder.build_serialized_network(network, config)
            if plan is not None:
                if timing_cache and timings is not None:
                    with replacing(timing_cache) as draft:
                        draft.write_bytes(bytes(timings.serialize()))
                return bytes(plan)
        reason = logger.take_errors()
        if parser.num_errors:
            reason = parser.get_error(0).desc().strip()
        _log.debug("The %s typed build failed.", "strongly" if strongly_typed else "weakly")
    raise BackendError(
        f"TensorRT {trt.__version__} could not build the model ({reason}); free some memory, or "
        "try another --precision."
    )


def _config(trt: Any, builder: Any, target: str | None) -> Any:
    config = builder.create_builder_config()
    config.profiling_verbosity = trt.ProfilingVerbosity.DETAILED
    if trt.__name__ == TENSORRT:
        # TF32 would round FP32 layers to half precision's ten bits.
        config.clear_flag(trt.BuilderFlag.TF32)
        return config
    known = {name.lower(): value for name, value in trt.ComputeCapability.__members__.items()}
    capability = known.get(target or "current")
    config.num_compute_capabilities = 1
    is_model = target is None or target.startswith("sm")
    if capability is None or not is_model or not config.set_compute_capability(capability, 0):
        raise InputError(
            f"TensorRT-RTX cannot build for {target or 'this GPU'}; name one of "
            f"{', '.join(name for name in known if name.startswith('sm'))}. A Jetson builds its "
            "own engine, without --for."
        )
    return config


def _use_timing_cache(config: Any, path: Path) -> Any:
    """A cache that TensorRT refuses costs only time, so the build then starts a new one."""
    for content in (path.read_bytes() if path.is_file() else b"", b""):
        timings = config.create_timing_cache(content)
        if timings is not None and config.set_timing_cache(timings, False):
            return timings
    return None


def make_monitor(trt: Any, progress: Progress) -> Any:
    class Monitor(trt.IProgressMonitor):  # type: ignore[misc]
        def __init__(self) -> None:
            trt.IProgressMonitor.__init__(self)
            self._steps: dict[str, int] = {}

        def phase_start(self, name: str, parent: str | None, steps: int) -> None:
            self._steps[name] = steps

        def step_complete(self, name: str, step: int) -> bool:
            progress(f"{name} {step + 1}/{self._steps.get(name, '?')}")
            return True

        def phase_finish(self, name: str) -> None:
            self._steps.pop(name, None)

    return Monitor()
