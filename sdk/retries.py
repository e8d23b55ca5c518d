"""Limits on trying again, because every extra try is an extra chance for an attack."""

from __future__ import annotations

import math
from collections import deque

from sdk.box import Box
from sdk.result import Reason
from sdk.settings import Policy


class Retries:
    """One camera's recent failures. It outlives attempts."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._failures_s: deque[float] = deque(maxlen=policy.max_failures)
        self._cooled_at_s = -math.inf
        self._face_seen_at_s = self._now_s = -math.inf
        self._plain_spoof: Box | None = None

    def observe(self, timestamp_s: float, face: Box | None) -> None:
        if timestamp_s < self._now_s:
            # A clock that was set back must neither end a wait nor stretch it.
            shift_s = timestamp_s - self._now_s
            self._failures_s = deque(
                (t + shift_s for t in self._failures_s), self._failures_s.maxlen
            )
            self._cooled_at_s += shift_s
            self._face_seen_at_s += shift_s
        self._now_s = timestamp_s
        self._follow_plain_spoof(face)
        if face is not None:
            self._face_seen_at_s = timestamp_s
        elif timestamp_s - self._face_seen_at_s >= self._policy.leave_s:
            self._cooled_at_s, self._plain_spoof = -math.inf, None

    def fail(self, face: Box, *, share_of_threshold: float) -> None:
        """Count a failure, whose mean score was this share of the threshold."""
        is_plain = share_of_threshold < self._policy.plain_spoof_share
        self._plain_spoof = face if is_plain else None
        self._failures_s.append(self._now_s)
        self._cooled_at_s = self._now_s + self._policy.cool_down_s

    def barrier(self) -> Reason | None:
        """Why no attempt may start now, if none may."""
        if self._now_s < self._cooled_at_s or self._plain_spoof is not None:
            return Reason.COOLING_DOWN
        used_up = len(self._failures_s) == self._policy.max_failures
        if used_up and self._now_s - self._failures_s[0] < self._policy.failure_memory_s:
            return Reason.TOO_MANY_TRIES
        return None

    def _follow_plain_spoof(self, face: Box | None) -> None:
        """What was plainly a screen is one still, once it has come so near that no edge shows."""
        if self._plain_spoof is None:
            return
        policy = self._policy
        # Half the window's overlap, because refused frames are searched less often.
        has_jumped = face is not None and face.iou(self._plain_spoof) < policy.min_overlap / 2
        is_unwatched = self._now_s - self._face_seen_at_s > policy.max_gap_s
        is_forgotten = self._now_s - self._failures_s[-1] >= policy.failure_memory_s
        is_over = has_jumped or is_unwatched or is_forgotten
        self._plain_spoof = None if is_over else face or self._plain_spoof
