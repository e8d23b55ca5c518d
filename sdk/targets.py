"""Error rates that a threshold is asked to keep."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Real

from sdk.binomial import allowed_errors, trials_needed
from sdk.errors import CalibrationError
from sdk.metrics import errors_within

_SMALLEST_RATE = 1e-9


@dataclass(frozen=True)
class Targets:
    """With neither rate, the aim is the equal error point."""

    max_apcer: float | None = None
    max_bpcer: float | None = None
    confidence: float = 0.95
    empirical: bool = False

    def __post_init__(self) -> None:
        # No number of trials proves a rate of 0, but a sample can show one.
        least = 0 if self.empirical else _SMALLEST_RATE
        for name in ("max_apcer", "max_bpcer"):
            rate = getattr(self, name)
            if rate is not None and not (isinstance(rate, Real) and least <= float(rate) < 1):
                raise CalibrationError(
                    f"{name} is {rate!r}; give a fraction between 0 and 1, such as 0.05 for 5%."
                )
        require_confidence(self.confidence)

    @property
    def method(self) -> str:
        if self.max_apcer is None and self.max_bpcer is None:
            return "eer"
        return "empirical" if self.empirical else "certified"

    @property
    def confidence_each(self) -> float:
        """Two targets share the doubt, so that they hold together at `confidence`."""
        both = self.max_apcer is not None and self.max_bpcer is not None
        return (1 + self.confidence) / 2 if both else self.confidence

    def trials_needed(self, rate: float) -> int:
        return trials_needed(rate=rate, confidence=self.confidence_each)

    def allowed_errors(self, trials: int, rate: float) -> int:
        if self.empirical:
            return errors_within(rate, trials)
        return allowed_errors(trials, rate=rate, confidence=self.confidence_each)


def require_confidence(confidence: object) -> None:
    if not (isinstance(confidence, Real) and 0.5 <= float(confidence) < 1):
        raise CalibrationError(
            f"confidence is {confidence!r}; give a fraction from 0.5 to below 1, such as 0.95."
        )


def percent(rate: float) -> str:
    """A target as it was typed: 5%, 0.1%."""
    return f"{100 * rate:g}%"
