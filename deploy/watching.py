"""Streaming a source through the detector, for `fas-edge run`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from deploy.preview import open_preview
from sdk import Camera, LivenessDetector, Reason, Result, draw_result
from sdk.verification import main_obstacle
from sdk.video_writer import video_writer

# A kiosk runs for months; the audit log is the place for every decision.
_MOST_DECISIONS_KEPT = 10_000


def watch(
    detector: LivenessDetector,
    camera: Camera,
    announce: Callable[[dict[str, Any]], None],
    *,
    output: Path | None,
    preview: bool,
    once: bool,
) -> dict[str, Any]:
    """Run until the source ends or the user stops it. The report's verdict is the first one."""
    decisions: list[dict[str, Any]] = []
    reasons: Counter[Reason] = Counter()
    start_s = None
    results = detector.stream(camera)
    with ExitStack() as stack:
        write = stack.enter_context(video_writer(output, camera.fps)) if output else None
        window = stack.enter_context(open_preview(paced=not camera.is_live)) if preview else None
        stack.enter_context(suppress(KeyboardInterrupt))
        for result in results:
            assert result.frame is not None and result.timestamp_s is not None
            start_s = result.timestamp_s if start_s is None else start_s
            time_s = result.timestamp_s - start_s
            reasons[result.reason] += 1
            if result.is_decision:
                decision = {"time_s": round(time_s, 3), **result.to_dict()}
                announce(decision)
                if len(decisions) < _MOST_DECISIONS_KEPT:
                    decisions.append(decision)
            if write or window:
                annotated = draw_result(result.frame, result)
                if write:
                    write(annotated)
                if window and not window.show(annotated, time_s):
                    break
            if once and decisions:
                break
    return {
        "source": camera.name,
        **(decisions[0] if decisions else Result(main_obstacle(reasons)).to_dict()),
        "threshold": detector.threshold,
        "frames": reasons.total(),
        "frames_by_reason": {reason.value: count for reason, count in reasons.most_common()},
        "decisions": decisions,
    }
