"""Replaying labelled files through the deployed pipeline and attempt code, one attempt a file."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from deploy.site.sheet import Sheet
from sdk import Attempt, Camera, Frame, Reason, Result, read_image
from sdk.backends.selection import open_model
from sdk.bundle import Bundle
from sdk.dataset import Sample
from sdk.media import is_video
from sdk.parallel import map_in_order
from sdk.pipeline import Observation, Pipeline
from sdk.preprocess import Image
from sdk.verification import main_obstacle

# No score reaches it, so the first full window ends the attempt and reports its mean.
_OUT_OF_REACH = 2.0


class Outcome(NamedTuple):
    """An attempt's score, or NaN and what stood in its way."""

    score: float
    reason: str = ""


class FirstWindow:
    """One attempt, fed with observations that several window lengths can share."""

    def __init__(self, bundle: Bundle, window: int) -> None:
        self._seen = Observation(Reason.NO_FACE)
        policy = replace(bundle.policy, window=window)
        self._attempt = Attempt(lambda *_: self._seen, threshold=_OUT_OF_REACH, policy=policy)
        self._reasons: Counter[Reason] = Counter()
        self.score: float | None = None

    def update(self, frame: Frame, seen: Observation) -> Result:
        self._seen = seen
        result = self._attempt.update(frame.bgr, frame.timestamp_s)
        self._reasons[result.reason] += 1
        if result.is_decision and self.score is None:
            self.score = result.score
        return result

    @property
    def outcome(self) -> Outcome:
        if self.score is None:
            return Outcome(math.nan, main_obstacle(self._reasons).value)
        return Outcome(self.score)


class Scorer:
    """Without `gates`, every face that is found is scored, as published benchmarks expect."""

    def __init__(self, bundle: Bundle, backend: str = "onnx", *, gates: bool = True) -> None:
        self.bundle, self._gated = bundle, gates
        model = open_model(bundle, backend, threads=1)
        self._pipeline = Pipeline(bundle, model, gates=bundle.gates)

    def observe(self, frame_bgr: Image) -> Observation:
        return self._pipeline.observe(frame_bgr, gated=self._gated)

    def file(self, path: Path, windows: Sequence[int]) -> list[Outcome]:
        """The outcome at each window length. A still is one frame at any length."""
        if not is_video(path):
            seen = self.observe(read_image(path))
            reason = seen.obstacle.value if seen.obstacle else ""
            return [Outcome(math.nan if seen.score is None else seen.score, reason)] * len(windows)
        attempts = [FirstWindow(self.bundle, window) for window in windows]
        with Camera(path) as video:
            while any(a.score is None for a in attempts) and (frame := video.read()):
                seen = self.observe(frame.bgr)
                for attempt in attempts:
                    attempt.update(frame, seen)
        return [attempt.outcome for attempt in attempts]

    def sheet(self, sheet: Sheet, windows: Sequence[int]) -> dict[int, Sheet]:
        """The sheet with its scores, for each window length. Stills count in a window of 1 only."""
        scored = map_in_order(lambda sample: self.file(sample.path, windows), sheet.samples)
        outcomes = list(tqdm(scored, "Scoring", len(sheet), unit="file", leave=False, disable=None))
        sheets = {}
        for window, column in zip(windows, zip(*outcomes, strict=True), strict=True):
            whole = sheet.with_scores((o.score for o in column), [o.reason for o in column])
            sheets[window] = whole.keep(sheet.filmed | (window == 1))
        return sheets


def trained_on(bundle: Bundle, samples: Iterable[Sample]) -> list[str]:
    """The groups, and the ungrouped files, that the bundle's model has seen."""
    return known_groups(samples, bundle.provenance["liveness"]["data"]["groups"])


def known_groups(samples: Iterable[Sample], fingerprints: Iterable[str]) -> list[str]:
    known = set(fingerprints)
    return sorted({s.group or str(s.path) for s in samples if known and s.fingerprint() in known})


def some_of(names: Sequence[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")
