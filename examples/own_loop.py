"""Add liveness to an application that owns its loop: python examples/own_loop.py [VIDEO]"""

import sys

import cv2

from sdk import LivenessDetector, draw_result

capture = cv2.VideoCapture(sys.argv[1] if len(sys.argv) > 1 else 0)
if not capture.isOpened():
    sys.exit("Cannot open the camera or video.")

# One for the life of the camera: it restarts for each face, and remembers failed tries.
attempt = LivenessDetector().attempt()
while True:
    got_one, frame_bgr = capture.read()
    if not got_one:
        break
    result = attempt.update(frame_bgr)
    if result.is_decision:
        print(result.verdict.value)
    cv2.imshow("Own loop", draw_result(frame_bgr, result))
    if cv2.waitKey(1) == ord("q"):
        break
capture.release()
