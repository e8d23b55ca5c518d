"""Watch two cameras with one detector: python examples/two_cameras.py [SOURCE SOURCE]"""

import asyncio
import sys

from sdk import Camera, LivenessDetector, LivenessError


async def watch(detector: LivenessDetector, source: str) -> None:
    try:
        with await asyncio.to_thread(Camera, source) as camera:
            async for result in detector.stream_async(camera):
                if result.is_decision:
                    print(f"{camera.name}: {result.verdict.value}")
    except LivenessError as error:
        # One dead camera should not shut the other door.
        print(error, file=sys.stderr)


async def main() -> None:
    detector = LivenessDetector()
    await asyncio.gather(*(watch(detector, source) for source in sys.argv[1:] or ["0", "1"]))


asyncio.run(main())
