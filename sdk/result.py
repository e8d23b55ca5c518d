"""What the detector answers."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from sdk.box import Box
from sdk.preprocess import Image


class Verdict(Enum):
    """Only `LIVE` is truthy."""

    LIVE = "LIVE"
    SPOOF = "SPOOF"
    UNDECIDED = "UNDECIDED"

    def __bool__(self) -> bool:
        return self is Verdict.LIVE


class Reason(Enum):
    """Why a result is what it is. `value` is a stable key for translations."""

    LIVE = "live"
    SPOOF = "spoof"
    CHECKING = "checking"
    NO_FACE = "no_face"
    SEVERAL_FACES = "several_faces"
    TOO_SMALL = "too_small"
    TOO_CLOSE = "too_close"
    CLIPPED = "clipped"
    TURNED_AWAY = "turned_away"
    TOO_DARK = "too_dark"
    TOO_BRIGHT = "too_bright"
    BLURRED = "blurred"
    NO_COLOUR = "no_colour"
    BLACK_FEED = "black_feed"
    FROZEN_FEED = "frozen_feed"
    WITHDRAWN = "withdrawn"
    COOLING_DOWN = "cooling_down"
    TOO_MANY_TRIES = "too_many_tries"
    TIMEOUT = "timeout"

    @property
    def prompt(self) -> str:
        """A short English line for the person at the camera."""
        return _PROMPTS[self]


_PROMPTS = {
    Reason.LIVE: "Thank you",
    Reason.SPOOF: "Could not confirm a live face",
    Reason.CHECKING: "Hold still",
    Reason.NO_FACE: "Look at the camera",
    Reason.SEVERAL_FACES: "One person at a time",
    Reason.TOO_SMALL: "Move closer",
    Reason.TOO_CLOSE: "Move back",
    Reason.CLIPPED: "Centre your face",
    Reason.TURNED_AWAY: "Face the camera",
    Reason.TOO_DARK: "Move into the light",
    Reason.TOO_BRIGHT: "Move out of the glare",
    Reason.BLURRED: "Hold still, or wipe the lens",
    Reason.NO_COLOUR: "The camera shows no colour",
    Reason.BLACK_FEED: "The camera is covered or unlit",
    Reason.FROZEN_FEED: "The camera has frozen",
    Reason.WITHDRAWN: "Please try again in a moment",
    Reason.COOLING_DOWN: "Wait a moment",
    Reason.TOO_MANY_TRIES: "Too many tries; please wait",
    Reason.TIMEOUT: "Out of time; please try again",
}
_VERDICTS = {Reason.LIVE: Verdict.LIVE, Reason.SPOOF: Verdict.SPOOF}


@dataclass(frozen=True)
class Result:
    """The answer for one frame or one attempt. It is truthy only when live.

    Attributes:
        score: From 0 to 1, higher is more live: the mean over the window so far.
        box: The face in `frame`.
        progress: How full the window is, from 0 to 1.
        is_decision: True once for each attempt, on the frame that settled its verdict.
        frame: The array that was judged, not a copy. When live, it cleared the threshold itself.
    """

    reason: Reason
    score: float | None = None
    box: Box | None = None
    progress: float = 0.0
    is_decision: bool = False
    timestamp_s: float | None = None
    frame: Image | None = field(default=None, repr=False, compare=False)

    @property
    def verdict(self) -> Verdict:
        return _VERDICTS.get(self.reason, Verdict.UNDECIDED)

    @property
    def is_live(self) -> bool:
        return self.reason is Reason.LIVE

    def __bool__(self) -> bool:
        # Objects are truthy by default, and `if result:` must not admit an attack.
        return self.is_live

    def to_dict(self) -> dict[str, Any]:
        """The verdict, reason, score and box as JSON values. No pixels."""
        return {
            "verdict": self.verdict.value,
            "reason": self.reason.value,
            "score": self.score,
            "box": self.box and list(self.box),
        }
