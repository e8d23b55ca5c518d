"""The class that integrators embed."""

from __future__ import annotations

import threading
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeAlias
from weakref import WeakKeyDictionary

from sdk.attempt import Attempt
from sdk.audit import AuditLog
from sdk.backends.selection import open_model
from sdk.box import Box
from sdk.bundle import Bundle
from sdk.camera import Camera
from sdk.errors import BundleError
from sdk.frames import Frame, FrameSource, IterableSource
from sdk.pipeline import Boxes, Finder, Pipeline
from sdk.preprocess import Image
from sdk.result import Reason, Result
from sdk.retries import Retries
from sdk.settings import Gates, Policy
from sdk.validation import require_face, require_frame, require_threads, require_timeout
from sdk.verification import POLL_S, Verification

Frames: TypeAlias = Iterable[Image | Frame]
AsyncFrames: TypeAlias = Frames | AsyncIterable[Image | Frame]


class LivenessDetector:
    """Tells a live face from a print or a screen. Threads and cameras may share one.

        detector = LivenessDetector()
        with Camera(0) as camera:
            result = detector.verify(camera, timeout_s=5)
        print(result.verdict, result.reason.prompt)

    Args:
        bundle: A `.fas` file. The default is the starter model.
        backend: What runs the model; see `backend`.
        threads: CPU threads for each model call. These models are too small to gain from many.
        window: How many frames one verdict averages; short for `policy`'s field of that name.
        policy: Replaces the bundle's rules for attempts.
        gates: Replaces the bundle's quality gates.
        finder: Your own face finder, from a BGR frame to every face's (x, y, w, h).
        audit: Where to record decisions: an `AuditLog`, or the path of one.
    """

    def __init__(
        self,
        bundle: str | Path | Bundle | None = None,
        *,
        backend: str = "auto",
        threads: int = 1,
        window: int | None = None,
        policy: Policy | None = None,
        gates: Gates | None = None,
        finder: Finder | None = None,
        audit: AuditLog | str | Path | None = None,
    ) -> None:
        require_threads(threads)
        loaded = bundle if isinstance(bundle, Bundle) else Bundle.load(bundle, only_to_run=True)
        policy = policy or loaded.policy
        self.policy = policy if window is None else replace(policy, window=window)
        self.gates = gates or loaded.gates
        self.model_id = loaded.model_id
        self._calibrations = {n: loaded.calibration_for(n) for n in (1, self.policy.window)}
        self._audit = AuditLog(audit) if isinstance(audit, str | Path) else audit
        model = open_model(loaded, backend, threads=threads)
        self._pipeline = Pipeline(loaded, model, gates=self.gates, finder=finder, threads=threads)
        self._retries: WeakKeyDictionary[Camera, Retries] = WeakKeyDictionary()
        self._retries_lock = threading.Lock()

    @property
    def backend(self) -> str:
        """What runs the liveness model."""
        return self._pipeline.model.name

    @property
    def threshold(self) -> float | None:
        """The mean score that a window must reach; `None` for an uncalibrated bundle."""
        calibration = self._calibrations[self.policy.window]
        return calibration.threshold if calibration else None

    def find_faces(self, frame_bgr: Image) -> list[Box]:
        """Every face in the frame, largest first."""
        return [face.box for face in self._pipeline.find(require_frame(frame_bgr))[0]]

    def score(self, frame_bgr: Image, box: Iterable[float]) -> float:
        """From 0 to 1, higher is more live, for the face at (x, y, w, h). No gates, no verdict."""
        face = require_face(box, require_frame(frame_bgr).shape)
        return self._pipeline.score(self._pipeline.crop(frame_bgr, face.box))

    def check(self, frame_bgr: Image, *, boxes: Boxes | None = None) -> Result:
        """Judge one still against the single-frame threshold. For a camera, use `verify`."""
        threshold = self._required_threshold(1)
        obstacle, box, _, score, _, _ = self._pipeline.observe(frame_bgr, boxes)
        if score is None:
            result = Result(obstacle or Reason.NO_FACE, box=box, frame=frame_bgr)
        else:
            reason = Reason.LIVE if score >= threshold else Reason.SPOOF
            result = Result(reason, score, box, 1.0, is_decision=True, frame=frame_bgr)
        self._record(result, threshold=threshold)
        return result

    def attempt(self) -> Attempt:
        """The state behind `stream`, for applications that own their loop."""
        return self._attempt_on(None)

    def stream(self, frames: Frames) -> Iterator[Result]:
        """One result for each frame, until the frames end."""
        source = _source(frames)
        return _results(self._attempt_on(source), source)

    def verify(self, frames: Frames, timeout_s: float | None = 5.0) -> Result:
        """One attempt, one verdict: undecided if the time or the frames run out first."""
        verification = self._verification(_source(frames), timeout_s)
        while (result := verification.step()) is None:
            pass
        return result

    async def stream_async(self, frames: AsyncFrames) -> AsyncIterator[Result]:
        """`stream` for asyncio. The work runs off the event loop."""
        import asyncio  # Here, because it would add a tenth to every program's start-up.

        with _async_source(frames) as source:
            attempt = self._attempt_on(source)
            while not source.ended:
                if (result := await asyncio.to_thread(_next_result, attempt, source)) is not None:
                    yield result

    async def verify_async(self, frames: AsyncFrames, timeout_s: float | None = 5.0) -> Result:
        """`verify` for asyncio. The work runs off the event loop, and may be cancelled."""
        import asyncio

        with _async_source(frames) as source:
            verification = self._verification(source, timeout_s)
            while (result := await asyncio.to_thread(verification.step)) is None:
                pass
        return result

    def close(self) -> None:
        """Free what the backend holds."""
        self._pipeline.model.close()

    def __enter__(self) -> LivenessDetector:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def _attempt_on(self, source: FrameSource | None) -> Attempt:
        threshold = self._required_threshold(self.policy.window)
        retries = None
        if isinstance(source, Camera):
            # Kept by camera, or calling `verify` in a loop would give unlimited tries.
            with self._retries_lock:
                retries = self._retries.setdefault(source, Retries(self.policy))
        return Attempt(
            self._pipeline.observe,
            threshold=threshold,
            policy=self.policy,
            retries=retries,
            record=partial(self._record, threshold=threshold, camera=_name(source)),
        )

    def _verification(self, source: FrameSource, timeout_s: float | None) -> Verification:
        return Verification(
            self._attempt_on(source),
            source,
            timeout_s=require_timeout(timeout_s),
            recorded=isinstance(source, Camera) and not source.is_live,
            record=partial(self._record, threshold=self.threshold, camera=_name(source)),
        )

    def _required_threshold(self, window: int) -> float:
        calibration = self._calibrations[window]
        if calibration is None:
            raise BundleError(
                "This bundle has no threshold, so it gives scores but no verdicts; run "
                "`fas-edge calibrate BUNDLE DATA` on data that it was not trained on."
            )
        return calibration.threshold

    def _record(
        self, result: Result, *, threshold: float | None, camera: str | None = None
    ) -> None:
        if self._audit:
            self._audit.write(result, threshold=threshold, model=self.model_id, camera=camera)


def _name(source: FrameSource | None) -> str | None:
    return source.name if isinstance(source, Camera) else None


def _source(frames: Frames) -> FrameSource:
    return frames if isinstance(frames, Camera) else IterableSource(frames)


@contextmanager
def _async_source(frames: AsyncFrames) -> Iterator[FrameSource]:
    if not isinstance(frames, AsyncIterable):
        yield _source(frames)
        return
    from sdk.asynchronous import AsyncSource

    source = AsyncSource(frames)
    try:
        yield source
    finally:
        source.close()


def _next_result(attempt: Attempt, source: FrameSource) -> Result | None:
    frame = source.read(POLL_S)
    return None if frame is None else attempt.update(frame.bgr, frame.timestamp_s)


def _results(attempt: Attempt, source: FrameSource) -> Iterator[Result]:
    while not source.ended:
        if (result := _next_result(attempt, source)) is not None:
            yield result
