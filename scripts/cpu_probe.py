"""Run a folder of trials on whatever CPU this is. It needs only the base install.

python scripts/cpu_probe.py FOLDER ANSWERS_NPZ
"""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import numpy as np

from sdk import LivenessDetector
from sdk.backends.onnx import OnnxModel


def main(folder: Path, answers_path: Path) -> None:
    answers: dict[str, Any] = {}
    for graph in folder.glob("*.onnx"):
        model, batches = OnnxModel(graph.read_bytes()), np.load(graph.with_suffix(".npz"))
        outputs = [output for batch in batches.values() for output in model(batch)]
        answers[graph.stem] = np.concatenate(outputs, axis=None).astype(np.float32)
    detector = LivenessDetector(folder / "bundle.fas", backend="onnx")
    results = [detector.check(frame) for frame in np.load(folder / "frames.npz").values()]
    np.savez(
        answers_path,
        scores=np.array([result.score for result in results], float),
        reasons=np.array([result.reason.value for result in results]),
        **answers,
    )


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
