"""Setting a bundle's threshold from data that it was not trained on."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from sdk.backends.selection import open_model
from sdk.bundle import Bundle, Calibration
from sdk.dataset import read_dataset, select_split
from sdk.errors import CalibrationError
from sdk.labels import Label
from sdk.metrics import equal_error_point
from sdk.pipeline import Pipeline
from sdk.sample_frames import frames_of

_FRAMES_PER_VIDEO = 8


def calibrate_bundle(bundle: Bundle, data: Path) -> Bundle:
    """The bundle with a single-frame threshold at the dev split's equal error point."""
    samples = [s for s in select_split(read_dataset(data), "dev") if s.label is not Label.NO_FACE]
    trained_on = set(bundle.provenance["liveness"]["data"]["groups"])
    for sample in samples:
        if sample.fingerprint() in trained_on:
            raise CalibrationError(
                f"The model was trained on {sample.group or sample.path}, which would flatter the "
                "threshold; calibrate on other people and attacks."
            )
    pipeline = Pipeline(bundle, open_model(bundle, "onnx", threads=1), gates=bundle.gates)
    scores: dict[Label, list[float]] = {Label.BONA_FIDE: [], Label.ATTACK: []}
    for sample in samples:
        seen = map(pipeline.observe, frames_of(sample.path, _FRAMES_PER_VIDEO))
        scores[sample.label] += [frame.score for frame in seen if frame.score is not None]
    point = equal_error_point(bona_fide=scores[Label.BONA_FIDE], attacks=scores[Label.ATTACK])
    counts = {label.value: len(values) for label, values in scores.items()}
    report = {"method": "eer", "apcer": point.apcer, "bpcer": point.bpcer, "frames": counts}
    calibration = Calibration(1, point.threshold, bundle.model_id, certified=False, report=report)
    return replace(bundle, calibrations=(calibration,))
