"""Guard a door from a Jetson's CSI camera, with no screen: python examples/jetson_csi.py [SOURCE]

This has run on video files, and never on a Jetson.
"""

import sys

from sdk import Camera, LivenessDetector, LivenessError

source = sys.argv[1] if len(sys.argv) > 1 else "csi://0"
try:
    # With no timeout, the stream waits out a camera fault and resumes by itself.
    with LivenessDetector(audit="door.jsonl") as detector, Camera(source, timeout_s=None) as camera:
        print(f"Watching {camera.name} with the {detector.backend} backend", flush=True)
        for result in detector.stream(camera):
            if result.is_decision:
                print(result.verdict.value, flush=True)
except LivenessError as error:
    sys.exit(str(error))
