"""Rewrite the tables of docs/mobile.md that depend on the starter."""

from __future__ import annotations

import logging
import re
import tempfile
import zlib
from logging.handlers import BufferingHandler
from pathlib import Path

import numpy as np
import onnxruntime as ort
from onnxruntime.tools.mobile_helpers.usability_checker import analyze_model

from sdk import Box, LivenessDetector, read_image
from sdk.atomic import replacing
from sdk.backends.onnx import OnnxModel
from sdk.bundle import FINDER, LIVENESS_FP32, LIVENESS_INT8, Bundle
from sdk.media import DEMO_FOLDER
from sdk.pipeline import probability
from sdk.preprocess import Image, crop_face, crop_region, model_input

PAGE = Path(__file__).resolve().parent.parent / "docs/mobile.md"
PROVIDERS = ("NNAPI", "CoreML NeuralNetwork", "CoreML MLProgram")
# Its square starts at a half, which tells the rounding rules apart, and must be slid down.
PATTERN_BOX = Box(250, 40, 101, 131)


def table(*rows: tuple[object, ...]) -> str:
    lines = ["| " + " | ".join(map(str, row)) + " |" for row in rows]
    return "\n".join([lines[0], "|---" * len(rows[0]) + "|", *lines[1:]])


def settings(bundle: Bundle) -> str:
    values = {
        "model_id": bundle.model_id,
        **vars(bundle.finder),
        **vars(bundle.crop),
        "window": bundle.policy.window,
        "threshold": LivenessDetector(bundle, backend="onnx").threshold,
    }
    return table(("Setting", "Starter"), *((f"`{name}`", value) for name, value in values.items()))


def vectors(bundle: Bundle) -> str:
    model = OnnxModel(bundle.members[LIVENESS_INT8])

    def row(name: str, frame_bgr: Image, box: Box, *, is_exact: bool) -> tuple[object, ...]:
        square = crop_region(frame_bgr.shape, box, bundle.crop.context)
        crop = crop_face(frame_bgr, box, bundle.crop)
        logit = model(model_input(crop))[0].item()
        places = (", ".join(map(str, numbers)) for numbers in (box, square[:3]))
        checksum = f"{zlib.crc32(crop.tobytes()):08x}" if is_exact else ""
        return name, *places, checksum, f"{logit:.3f}", f"{probability(logit):.3f}"

    y, x, c = np.indices((480, 640, 3))
    pattern = ((x * (c + 1) + y * (3 - c) + x * y // 64) % 256).astype(np.uint8)
    portrait = read_image(DEMO_FOLDER / "astronaut.jpg")
    face = LivenessDetector(bundle, backend="onnx").find_faces(portrait)[0]
    return table(
        ("Frame", "Box", "Square: left, top, side", "CRC-32", "Logit", "Score"),
        row("Pattern", pattern, PATTERN_BOX, is_exact=True),
        row("Portrait", portrait, face, is_exact=False),
    )


def usability(bundle: Bundle) -> str:
    rows: list[tuple[object, ...]] = []
    for name in (FINDER, LIVENESS_INT8, LIVENESS_FP32):
        logger, handler = logging.Logger("usability", logging.INFO), BufferingHandler(10_000)
        logger.addHandler(handler)
        with tempfile.TemporaryDirectory() as folder:
            (Path(folder) / name).write_bytes(bundle.members[name])
            passes = analyze_model(Path(folder) / name, logger=logger)
        said = "\n".join(record.getMessage() for record in handler.buffer)
        # Where the checker answers twice, the second answer is for a fixed input size.
        answers = (re.findall(rf"perform well with {p} .*: (\w+)", said)[-1] for p in PROVIDERS)
        rows.append((f"`{name}`", *answers, "yes" if passes else "no"))
    return table((f"Graph, by onnxruntime {ort.__version__}", *PROVIDERS, "Passes"), *rows)


def main() -> None:
    bundle, page = Bundle.load(), PAGE.read_text(encoding="utf-8")
    for part in (settings, vectors, usability):
        opening, text = f"<!-- generated: {part.__name__} -->\n", part(bundle)
        before, rest = page.split(opening)
        page = f"{before}{opening}{text}\n{rest[rest.index('<!-- end -->') :]}"
        print(text, end="\n\n")
    with replacing(PAGE) as draft:
        draft.write_text(page, encoding="utf-8")


if __name__ == "__main__":
    main()
