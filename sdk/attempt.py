"""From a sequence of frames to one decision for each face."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from numbers import Real

from sdk.box import Box
from sdk.errors import InputError
from sdk.pipeline import Boxes, Observation
from sdk.preprocess import Image
from sdk.result import Reason, Result
from sdk.retries import Retries
from sdk.settings import Policy
from sdk.tracking import Earlier, Tracker
from sdk.window import Window

# Slow sources are often padded with duplicates, so a few in a row are no fault.
_FROZEN_AFTER_REPEATS = 8


class Attempt:
    """Judges one camera's frames in order, for applications that own their loop.

    Keep one for each camera: it starts afresh for each new face, and remembers failures.

        attempt = detector.attempt()
        for frame_bgr in frames:
            result = attempt.update(frame_bgr)
            if result.is_live and result.is_decision:
                open_door()
    """

    def __init__(
        self,
        observe: Callable[[Image, Boxes | None, Earlier | None], Observation],
        *,
        threshold: float,
        policy: Policy,
        retries: Retries | None = None,
        record: Callable[[Result], None] | None = None,
    ) -> None:
        self._observe, self._threshold, self._record = observe, threshold, record
        self._window, self._retries = Window(policy), retries or Retries(policy)
        self._is_one_still = policy.window == 1
        self._refusal: Result | None = None
        self._admitted = False
        self._repeats = 0
        self._tracker = Tracker()

    def update(
        self, frame_bgr: Image, timestamp_s: float | None = None, *, boxes: Boxes | None = None
    ) -> Result:
        """Judge the next frame.

        Args:
            timestamp_s: When it was captured, on any one clock. The default is now.
            boxes: Every face in the frame as (x, y, w, h), to use in place of the finder.

        Raises:
            LivenessError: The frame is not a BGR array or the model failed. The window is cleared.
        """
        try:
            now_s = _require_time(timestamp_s)
            was_admitted = self._admitted
            seen = self._observe(frame_bgr, boxes, self._earlier_search(now_s))
            is_tracked = self._tracker.note(seen.search, now_s)
            reason, is_decision = self._advance(seen, now_s, is_tracked=is_tracked)
            score, progress = self._window.mean, self._window.progress
            if self._refusal is not None and reason is self._refusal.reason:
                score, progress = self._refusal.score, 1.0
            result = Result(reason, score, seen.box, progress, is_decision, now_s, frame_bgr)
            newly_withdrawn = reason is Reason.WITHDRAWN and was_admitted
            if self._record and (is_decision or newly_withdrawn):
                self._record(result)
        except BaseException:
            self.reset()
            raise
        return result

    def reset(self) -> None:
        """Forget the current face. Cool-downs and the limit on retries still hold."""
        self._window.clear()
        self._admitted = False

    def _earlier_search(self, now_s: float) -> Earlier | None:
        """Every frame that leads up to a decision is searched, as is any change while LIVE."""
        if not self._admitted and self._retries.barrier() is None:
            return None
        return self._tracker.offer(now_s, only_if_still=self._admitted)

    def _advance(self, seen: Observation, now_s: float, *, is_tracked: bool) -> tuple[Reason, bool]:
        """This frame's reason, and whether it has just settled a verdict."""
        self._retries.observe(now_s, seen.box)
        barrier = self._retries.barrier()
        if barrier is not Reason.COOLING_DOWN:
            self._refusal = None
        if seen.box is None or seen.patch_bgr is None:
            self.reset()
            return seen.obstacle or Reason.NO_FACE, False
        if barrier:
            self.reset()
            return (self._refusal.reason if self._refusal is not None else barrier), False
        same_face = self._window.follow(seen.box, seen.patch_bgr, usable=seen.score is not None)
        if not same_face or seen.obstacle is Reason.SEVERAL_FACES or self._window.is_stale(now_s):
            self.reset()
        # A tracked box may keep a verdict going, but never starts the next attempt.
        if seen.score is None or seen.glimpse is None or (is_tracked and not self._admitted):
            return seen.obstacle or Reason.CHECKING, False
        is_new = self._window.count(seen.glimpse, seen.score, now_s)
        self._repeats = 0 if is_new else self._repeats + 1
        if self._repeats >= _FROZEN_AFTER_REPEATS:
            self.reset()
            return Reason.FROZEN_FEED, False
        return self._decide(seen.box, seen.score, now_s)

    def _decide(self, box: Box, own_score: float, now_s: float) -> tuple[Reason, bool]:
        mean = self._window.mean
        if mean is None or self._window.progress < 1:
            return Reason.CHECKING, False
        if mean < self._threshold:
            reason = Reason.WITHDRAWN if self._admitted else Reason.SPOOF
            self._refusal = Result(reason, mean)
            self._retries.fail(box, share_of_threshold=mean / self._threshold)
            self.reset()
            return reason, reason is Reason.SPOOF
        # Nine live frames can carry one spoof in a mean, so LIVE falls only on a frame that passes.
        if own_score < self._threshold:
            return Reason.CHECKING, False
        if not (self._is_one_still or self._window.stirring.is_recent(now_s)):
            is_frozen = self._window.stirring.is_overdue(now_s)
            return (Reason.FROZEN_FEED if is_frozen else Reason.CHECKING), False
        is_decision, self._admitted = not self._admitted, True
        return Reason.LIVE, is_decision


def _require_time(timestamp_s: object) -> float:
    if timestamp_s is None:
        return time.monotonic()
    # float is named first, because the abstract class is slow to ask on every frame.
    if not (isinstance(timestamp_s, (float, Real)) and math.isfinite(timestamp_s)):
        raise InputError(f"timestamp_s is {timestamp_s!r}; give a finite number of seconds.")
    return float(timestamp_s)
