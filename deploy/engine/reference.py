"""Whether an engine scores closely enough to inherit its bundle's calibration."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from deploy.engine.probes import make_probes
from deploy.engine.timing import time_model
from sdk.backends.agreement import Stray, measure_stray
from sdk.backends.onnx import OnnxModel
from sdk.bundle import LIVENESS_FP32, Bundle
from sdk.errors import BackendError

# Two roundings of one model to INT8 differ about as much as either does from FP32, so that limit
# is loose on single probes, and relies on `bias`: noise leaves a threshold alone, a shift does not.
LIMITS = {
    "int8": Stray(bias=0.25, spread=0.6, largest=2.5),
    "fp16": Stray(bias=0.05, spread=0.1, largest=0.5),
    "fp32": Stray(bias=0.005, spread=0.01, largest=0.05),
}


class Reference:
    """A bundle's logits for the probes, from onnxruntime on the CPU."""

    def __init__(self, bundle: Bundle) -> None:
        self._bundle, self.probes = bundle, make_probes(bundle)
        calibrated = OnnxModel(bundle.members[bundle.liveness_member])
        self._logits, self.latency_ms = time_model(calibrated, self.probes)

    def require_match(self, logits: Sequence[float], precision: str) -> Stray:
        """How far the logits of an engine of this precision are from the calibrated model's."""
        bundle, stray = self._bundle, measure_stray(reference=self._logits, candidate=logits)
        if bundle.precision == "fp32":
            return _require(stray, precision, "the FP32 model", "try --precision fp32")
        if precision == "int8":
            advice = "calibrate the FP32 bundle, and build from that"
            # Real faces say more than probes do. Their largest grows with their number.
            recorded = Stray(**bundle.provenance["quantisation"]["tensorrt_stray"])
            _require(replace(recorded, largest=0), "int8", "the model on real faces", advice)
        else:
            advice = f"build in INT8, or calibrate the FP32 bundle and build {precision} from that"
            fp32, _ = time_model(OnnxModel(bundle.members[LIVENESS_FP32]), self.probes)
            own = measure_stray(reference=fp32, candidate=logits)
            _require(own, precision, "the FP32 model", "try another --precision")
        return _require(stray, "int8", "the calibrated INT8 model", advice)


def _require(stray: Stray, precision: str, reference: str, advice: str) -> Stray:
    if not stray.is_within(LIMITS[precision]):
        raise BackendError(
            f"Its logits stray from {reference} ({stray}; allowed: {LIMITS[precision]}); {advice}."
        )
    return stray
