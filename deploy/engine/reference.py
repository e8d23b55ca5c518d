"""Whether an engine scores closely enough to inherit its bundle's calibration."""

from __future__ import annotations

import math
from collections.abc import Sequence

from deploy.engine.probes import make_probes
from deploy.engine.timing import time_model
from sdk.backends.agreement import Stray, as_written, measure_stray
from sdk.backends.onnx import OnnxModel
from sdk.bundle import LIVENESS_FP32, LIVENESS_TENSORRT, Bundle
from sdk.errors import BackendError, BundleError

# An engine against its own graph. In INT8, one value rounded the other way changes many later ones.
LIMITS = {
    "int8": Stray(bias=0.15, spread=0.45, largest=2.0),
    "fp16": Stray(bias=0.05, spread=0.1, largest=0.5),
    "fp32": Stray(bias=0.005, spread=0.01, largest=0.05),
}
# That graph against a calibrated INT8 model, whose rounding it does not share. Noise leaves a
# threshold alone, but a shift does not. The largest only grows with the number of faces.
CALIBRATION_LIMIT = Stray(bias=0.25, spread=0.75, largest=math.inf)


def require_shared_calibration(bundle: Bundle, precision: str) -> None:
    """Judged on the faces that `quantize` saw: probes come from two pictures, and mislead here."""
    if bundle.precision == "fp32":
        return
    key = "tensorrt_stray" if precision == "int8" else "fp32_stray"
    recorded = bundle.provenance["quantisation"].get(key)
    if recorded is None:
        raise BundleError(
            f"This bundle does not say how {precision} compares with its calibrated model; run "
            "`fas-edge quantize` on it again."
        )
    if not (stray := Stray(**recorded)).is_within(CALIBRATION_LIMIT):
        raise BundleError(
            f"In {precision}, TensorRT's logits would stray from the calibrated INT8 model on real "
            f"faces ({stray}; allowed: bias {CALIBRATION_LIMIT.bias}, spread "
            f"{CALIBRATION_LIMIT.spread}); calibrate the FP32 bundle, and build from that."
        )


class Reference:
    """A bundle's graphs on the probes, in onnxruntime on the CPU."""

    def __init__(self, bundle: Bundle) -> None:
        self._bundle, self.probes = bundle, make_probes(bundle)
        self._logits: dict[str, list[float]] = {}
        on_cpu = OnnxModel(bundle.members[bundle.liveness_member])
        self._logits[bundle.liveness_member], self.latency_ms = time_model(on_cpu, self.probes)

    def require_match(self, logits: Sequence[float], precision: str) -> Stray:
        """How far an engine's logits are from those of the graph that it was built from."""
        member = LIVENESS_TENSORRT if precision == "int8" else LIVENESS_FP32
        if member not in self._logits:
            model = as_written(self._bundle.members[member])
            self._logits[member], _ = time_model(model, self.probes)
        stray = measure_stray(reference=self._logits[member], candidate=logits)
        if not stray.is_within(LIMITS[precision]):
            raise BackendError(
                f"Its logits stray from the ONNX reference ({stray}; allowed: "
                f"{LIMITS[precision]}); try another --precision."
            )
        return stray
