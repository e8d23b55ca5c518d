"""Verify one person at a webcam: python examples/webcam.py [SOURCE]"""

import sys

from sdk import Camera, LivenessDetector, LivenessError

try:
    detector = LivenessDetector()
    with Camera(sys.argv[1] if len(sys.argv) > 1 else 0) as camera:
        result = detector.verify(camera, timeout_s=5)
except LivenessError as error:
    sys.exit(str(error))

print(f"{result.verdict.value}: {result.reason.prompt}")
if result.is_live:
    # Recognise this face in result.frame, never one from a fresh frame: it may be a photo by then.
    print(f"The face to recognise is at {result.box}")
