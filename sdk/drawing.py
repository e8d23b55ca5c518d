"""Showing a result on its frame."""

from __future__ import annotations

import cv2

from sdk.preprocess import Image
from sdk.result import Result, Verdict
from sdk.validation import require_frame

_COLOURS_BGR = {
    Verdict.LIVE: (110, 200, 60),
    Verdict.SPOOF: (75, 70, 235),
    Verdict.UNDECIDED: (60, 190, 250),
}
_FONT = cv2.FONT_HERSHEY_SIMPLEX


def draw_result(frame_bgr: Image, result: Result) -> Image:
    """A copy of the frame with the face's box, the verdict, the prompt and a progress bar.

    The score is left out: shown live, it lets an attacker search for the angle that passes.
    """
    canvas = require_frame(frame_bgr).copy()
    height, width = canvas.shape[:2]
    unit = max(1.0, min(width / 80, height / 48))
    colour = _COLOURS_BGR[result.verdict]
    stroke = max(1, round(unit / 4))
    if result.box is not None:
        cv2.rectangle(canvas, result.box, colour, stroke, cv2.LINE_AA)
    top = max(0, height - round(6 * unit))
    canvas[top:] //= 4
    canvas[top : top + 2 * stroke, : round(width * result.progress)] = colour
    baseline, scale = height - round(1.8 * unit), unit / 12
    label = result.verdict.value
    (label_width, _), _ = cv2.getTextSize(label, _FONT, scale, stroke)
    for text, left, ink in (
        (label, 2 * unit, colour),
        (result.reason.prompt, 4 * unit + label_width, (255, 255, 255)),
    ):
        cv2.putText(canvas, text, (round(left), baseline), _FONT, scale, ink, stroke, cv2.LINE_AA)
    return canvas
