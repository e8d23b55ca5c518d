"""Limits on trying again, because every extra try is an extra chance for an attack."""

from __future__ import annotations

import math
from collections import deque

from sdk.result import Reason
from sdk.settings import Policy


class Retries:
    """One camera's recent failures. It outlives attempts."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._failures_s: deque[float] = deque(maxlen=policy.max_failures)
        self._cooled_at_s = -math.inf
        self._face_seen_at_s = self._now_s = -math.inf

    def observe(self, timestamp_s: float, *, face_in_view: bool) -> None:
        if timestamp_s < self._now_s:
            # A clock that was set back must neither end a wait nor stretch it.
            shift_s = timestamp_s - self._now_s
            self._failures_s = deque(
                (t + shift_s for t in self._failures_s), self._failures_s.maxlen
            )
            self._cooled_at_s += shift_s
            self._face_seen_at_s += shift_s
        self._now_s = timestamp_s
        if face_in_view:
            self._face_seen_at_s = timestamp_s
        elif timestamp_s - self._face_seen_at_s >= self._policy.leave_s:
            self._cooled_at_s = -math.inf

    def fail(self) -> None:
        self._failures_s.append(self._now_s)
        self._cooled_at_s = self._now_s + self._policy.cool_down_s

    def barrier(self) -> Reason | None:
        """Why no attempt may start now, if none may."""
        if self._now_s < self._cooled_at_s:
            return Reason.COOLING_DOWN
        used_up = len(self._failures_s) == self._policy.max_failures
        if used_up and self._now_s - self._failures_s[0] < self._policy.failure_memory_s:
            return Reason.TOO_MANY_TRIES
        return None
