"""Running one attempt against a deadline."""

from __future__ import annotations

import math
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from sdk.attempt import Attempt
from sdk.frames import FrameSource
from sdk.result import Reason, Result

# The longest single wait for a frame, and so how long a cancelled task's thread can linger.
POLL_S = 0.25


class Verification:
    """Advances a frame at a time, so that blocking and asyncio callers share it.

    A `recorded` source is timed by its own clock alone, so it gives one answer on any machine.
    """

    def __init__(
        self,
        attempt: Attempt,
        source: FrameSource,
        *,
        timeout_s: float,
        recorded: bool,
        record: Callable[[Result], None],
    ) -> None:
        self._record = record
        self._attempt, self._source, self._timeout_s = attempt, source, timeout_s
        self._deadline_s = math.inf if recorded else time.monotonic() + timeout_s
        self._first_frame_s: float | None = None
        self._reasons: Counter[Reason] = Counter()
        self._latest: dict[Reason, Result] = {}

    def step(self) -> Result | None:
        """Judge one more frame. Returns the outcome once there is one."""
        left_s = self._deadline_s - time.monotonic()
        if left_s <= 0:
            return self._undecided()
        frame = self._source.read(min(left_s, POLL_S))
        if frame is None:
            return self._undecided() if self._source.ended else None
        result = self._attempt.update(frame.bgr, frame.timestamp_s)
        if result.is_decision:
            return result
        self._reasons[result.reason] += 1
        self._latest[result.reason] = result
        if self._first_frame_s is None:
            self._first_frame_s = frame.timestamp_s
        out_of_time = frame.timestamp_s - self._first_frame_s >= self._timeout_s
        return self._undecided() if out_of_time else None

    def _undecided(self) -> Result:
        reason = main_obstacle(self._reasons)
        latest = self._latest.get(reason, self._latest.get(Reason.CHECKING, Result(reason)))
        result = replace(latest, reason=reason)
        self._record(result)
        return result


def main_obstacle(reasons: Counter[Reason]) -> Reason:
    """What stood in the way of a verdict most often, which is what the person can mend."""
    commonest = max(reasons, key=reasons.__getitem__, default=Reason.CHECKING)
    return Reason.TIMEOUT if commonest is Reason.CHECKING else commonest
