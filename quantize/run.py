"""From an FP32 bundle and real frames to an INT8 bundle."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from pathlib import Path

from quantize.cpu_graph import cpu_graph, require_integer_kernels
from quantize.drift import Drift, measure_drift
from quantize.graph import Graph
from quantize.inputs import read_shots
from quantize.mobile_graph import with_mobile_operators
from quantize.ranges import measure_activations
from quantize.tensorrt_graph import tensorrt_graph
from quantize.tensorrt_rules import require_tensorrt_rules
from sdk.backends.agreement import as_written, measure_stray
from sdk.backends.onnx import OnnxModel
from sdk.bundle import FINDER, LIVENESS_FP32, LIVENESS_INT8, LIVENESS_TENSORRT, Bundle
from sdk.pipeline import probability


@dataclass(frozen=True)
class Quantised:
    bundle: Bundle
    integer_convolutions: int
    drift: Drift


def quantize(bundle: Bundle, data: Path, *, frames: int = 512) -> Quantised:
    """Quantise the liveness model, and the finder unless it is already. This voids calibrations."""
    ranging, checking = read_shots(bundle, data, frames)
    fp32, finder = bundle.members[LIVENESS_FP32], bundle.members[FINDER]
    activations = measure_activations(fp32, (s.crop for s in ranging if s.crop is not None))
    int8 = with_mobile_operators(cpu_graph(fp32, activations))
    tensorrt = tensorrt_graph(fp32, activations)
    require_tensorrt_rules(tensorrt)
    if not Graph(finder).is_quantised:
        finder = cpu_graph(finder, measure_activations(finder, (shot.scene for shot in ranging)))
    convolutions = require_integer_kernels(int8) + require_integer_kernels(finder)

    faces = [(shot.crop, shot.label) for shot in checking if shot.crop is not None]
    before, after, on_gpu = (
        [model(crop)[0].item() for crop, _ in faces]
        for model in (OnnxModel(fp32), OnnxModel(int8), as_written(tensorrt))
    )
    calibration = bundle.calibration_for(1)
    drift = measure_drift(
        fp32=[probability(logit) for logit in before],
        int8=[probability(logit) for logit in after],
        labels=[label for _, label in faces],
        threshold=calibration.threshold if calibration else None,
    )
    record = {
        "frames": len(ranging),
        **asdict(drift),
        # `build-engine` decides by these whether an engine may share the INT8 calibration.
        "tensorrt_stray": asdict(measure_stray(reference=after, candidate=on_gpu)),
        "fp32_stray": asdict(measure_stray(reference=after, candidate=before)),
    }
    graphs = {LIVENESS_FP32: fp32, LIVENESS_INT8: int8, LIVENESS_TENSORRT: tensorrt}
    quantised = replace(
        bundle,
        members={**graphs, FINDER: finder},
        calibrations=(),
        provenance={**bundle.provenance, "quantisation": record},
    )
    return Quantised(quantised, convolutions, drift)
