"""Choosing what runs the liveness model."""

from __future__ import annotations

import logging

from sdk.backends.engine_cache import Engine, Platform, cache_folder, cached_engines, engine_path
from sdk.backends.onnx import OnnxModel
from sdk.bundle import Bundle
from sdk.errors import BackendError, InputError, LivenessError
from sdk.pipeline import Model

BACKENDS = ("auto", "onnx", "tensorrt")
_log = logging.getLogger(__name__)


def open_model(bundle: Bundle, backend: str, *, threads: int) -> Model:
    if backend not in BACKENDS:
        raise InputError(f"Unknown backend {backend!r}; use one of {', '.join(BACKENDS)}.")
    if backend == "tensorrt":
        return _open_engine(bundle.model_id)
    # Whoever has built an engine expects the GPU, and must hear of it if they do not get it.
    if backend == "auto" and cached_engines():
        try:
            if not cached_engines(bundle.model_id):
                raise _no_engine(bundle.model_id)
            return _open_engine(bundle.model_id)
        except LivenessError as error:
            _log.warning("Running on the CPU. %s", error)
    return OnnxModel(bundle.members[bundle.liveness_member], threads=threads)


def find_engine(model_id: str, platform: Platform) -> Engine:
    """The engine that was checked against this model on this platform."""
    path, others = engine_path(model_id, platform), cached_engines(model_id)
    if not others:
        raise _no_engine(model_id)
    engine = Engine.load(path if path in others else others[0])
    if engine.model_id != model_id or not engine.checked:
        raise _no_engine(model_id)
    if engine.platform != platform:
        raise BackendError(
            f"The TensorRT engine is stale ({engine.platform.changes_to(platform)}); run "
            f"`{engine.command}`."
        )
    return engine


def _open_engine(model_id: str) -> Model:
    from sdk.backends.tensorrt.gpu import current_platform
    from sdk.backends.tensorrt.model import TensorRtModel

    engine = find_engine(model_id, current_platform())
    return TensorRtModel(engine.plan, with_plugin=engine.fbc == "plugin")


def _no_engine(model_id: str) -> BackendError:
    return BackendError(
        f"{cache_folder()} has no TensorRT engine for model {model_id}; run `fas-edge "
        "build-engine`, followed by your bundle unless it is the starter."
    )
