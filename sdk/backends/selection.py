"""Choosing what runs the liveness model."""

from __future__ import annotations

from sdk.backends.onnx import OnnxModel
from sdk.bundle import Bundle
from sdk.errors import InputError
from sdk.pipeline import Model

BACKENDS = ("auto", "onnx")


def open_model(bundle: Bundle, backend: str, *, threads: int) -> Model:
    if backend not in BACKENDS:
        raise InputError(f"Unknown backend {backend!r}; use one of {', '.join(BACKENDS)}.")
    return OnnxModel(bundle.members[bundle.liveness_member], threads=threads)
