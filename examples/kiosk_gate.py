"""A full-screen gate with a face guide: python examples/kiosk_gate.py [SOURCE]. Esc quits."""

import sys
import time

import cv2
import numpy as np
from cv2.typing import MatLike

from sdk import Camera, LivenessDetector, LivenessError, Reason, Result, Verdict

WIDTH, HEIGHT = 1280, 720
CENTRE, AXES = (WIDTH // 2, 310), (200, 260)
GREEN, RED, AMBER, WHITE, GREY = (
    (110, 200, 60),
    (75, 70, 235),
    (60, 190, 250),
    (255,) * 3,
    (90,) * 3,
)
VERDICT_SHOWN_S = 2.0
OVAL = cv2.ellipse(np.zeros((HEIGHT, WIDTH), np.uint8), CENTRE, AXES, 0, 0, 360, (255,), -1)


def render(frame_bgr: MatLike, result: Result) -> MatLike:
    """The camera as a mirror, dimmed outside the guide, whose rim fills as frames are judged."""
    height, width = frame_bgr.shape[:2]
    zoom = max(HEIGHT / height, 2.2 * AXES[0] / width)
    mirror = np.array([[-zoom, 0, (WIDTH + zoom * width) / 2], [0, zoom, 360 - zoom * height / 2]])
    view = cv2.warpAffine(frame_bgr, mirror, (WIDTH, HEIGHT))
    screen = cv2.copyTo(view, OVAL, view // 4)

    colour = {Verdict.LIVE: GREEN, Verdict.SPOOF: RED}.get(result.verdict, WHITE)
    if result.verdict is Verdict.UNDECIDED and result.reason not in (
        Reason.CHECKING,
        Reason.NO_FACE,
    ):
        colour = AMBER
    cv2.ellipse(screen, CENTRE, AXES, 0, 0, 360, GREY, 6, cv2.LINE_AA)
    if result.progress:
        cv2.ellipse(
            screen, CENTRE, AXES, 0, -90, 360 * result.progress - 90, colour, 12, cv2.LINE_AA
        )
    prompt, font = result.reason.prompt, cv2.FONT_HERSHEY_SIMPLEX
    (text_width, _), _ = cv2.getTextSize(prompt, font, 1.7, 2)
    cv2.putText(screen, prompt, ((WIDTH - text_width) // 2, 660), font, 1.7, colour, 2, cv2.LINE_AA)
    return screen


def main() -> None:
    detector = LivenessDetector()
    with Camera(sys.argv[1] if len(sys.argv) > 1 else 0) as camera:
        cv2.namedWindow("Gate", cv2.WINDOW_NORMAL | cv2.WINDOW_GUI_NORMAL)
        cv2.resizeWindow("Gate", WIDTH, HEIGHT)
        cv2.setWindowProperty("Gate", cv2.WND_PROP_FULLSCREEN, cv2.WINDOW_FULLSCREEN)
        held_until_s = 0.0
        for result in detector.stream(camera):
            assert result.frame is not None
            if result.is_decision:
                print("Open the gate" if result.is_live else "Keep it shut", flush=True)
                shown, held_until_s = result, time.monotonic() + VERDICT_SHOWN_S
            elif time.monotonic() >= held_until_s:
                shown = result
            cv2.imshow("Gate", render(result.frame, shown))
            if cv2.waitKey(1 if camera.is_live else round(1000 / camera.fps)) == 27:
                break


if __name__ == "__main__":
    try:
        main()
    except LivenessError as error:
        sys.exit(str(error))
