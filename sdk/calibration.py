"""From scores and an error target to a threshold that keeps it. See docs/calibration.md."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from sdk import metrics
from sdk.binomial import upper_bound
from sdk.errors import CalibrationError
from sdk.targets import Targets, percent
from sdk.trials import Attempts

Scores: TypeAlias = Iterable[float | None]
Groups: TypeAlias = Iterable[object]
_BONA_FIDE = "bona fide"


@dataclass(frozen=True)
class Errors:
    """How the bona fide attempts, or one species of attack, fared at the threshold.

    Attributes:
        rate: The error rate over all attempts; `None` for a species that was never decided.
        trials: How many attempts were counted: one for each group, when certifying.
        bound: What the true rate is at most, with confidence; `None` unless certified.
    """

    rate: float | None
    attempts: int
    undecided: int
    trials: int
    trial_errors: int
    bound: float | None


@dataclass(frozen=True)
class CalibrationResult:
    """A threshold, and what it did on the scores that set it. A score at or above it is live.

    Attributes:
        apcer: That of the worst species, over the attacks that were decided.
        bpcer: Bona fide attempts that were rejected or left undecided.
        eer: The equal error rate of the decided attempts, which `eer_threshold` gives.
    """

    threshold: float
    apcer: float
    bpcer: float
    eer: float
    eer_threshold: float
    targets: Targets
    bona_fide: Errors
    attacks: Mapping[str, Errors]

    @property
    def certified(self) -> bool:
        """Whether the targets hold with confidence, and not just on these scores."""
        return self.targets.method == "certified"

    def to_dict(self) -> dict[str, Any]:
        return {"method": self.targets.method, "certified": self.certified, **asdict(self)}


def calibrate(
    *,
    bona_fide: Scores,
    attacks: Mapping[str, Scores] | Scores,
    max_apcer: float | None = None,
    max_bpcer: float | None = None,
    confidence: float = 0.95,
    empirical: bool = False,
    bona_fide_groups: Groups | None = None,
    attack_groups: Mapping[str, Groups] | Groups | None = None,
) -> CalibrationResult:
    """The threshold that keeps either target or both; with neither, the equal error point.

        result = calibrate(bona_fide=live, attacks={"print": a, "replay": b}, max_apcer=0.05)
        print(result.threshold, result.bpcer)

    Args:
        bona_fide: One score for each attempt, higher for more live; `None` or NaN if undecided.
        attacks: The same for each species of attack, or one list for a single species.
        max_apcer: The share of the worst species' attacks that may pass.
        max_bpcer: The share of bona fide attempts that may be rejected or left undecided.
        confidence: How sure it must be that the true rates keep the targets.
        empirical: Meet the targets on these scores alone, which certifies nothing.
        bona_fide_groups: The person behind each score. Each group counts as one trial.
            Without groups, every score must come from a different person.
        attack_groups: The instrument behind each score, arranged as `attacks` is.

    Raises:
        CalibrationError: The trials are too few, or no threshold meets both targets.
    """
    rates = Targets(max_apcer, max_bpcer, confidence, empirical)
    scores, groups = _by_species(attacks), _by_species(attack_groups)
    if attack_groups is not None and groups.keys() != scores.keys():
        raise CalibrationError(
            f"attack_groups has {sorted(groups)} but attacks has {sorted(scores)}; make them match."
        )
    return meet_targets(
        Attempts.checked(_BONA_FIDE, bona_fide, bona_fide_groups),
        {name: Attempts.checked(name, scores[name], groups.get(name)) for name in scores},
        rates,
    )


def meet_targets(
    bona_fide: Attempts, attacks: Mapping[str, Attempts], targets: Targets
) -> CalibrationResult:
    pooled = np.concatenate([[], *(species.scores for species in attacks.values())])
    balance = metrics.equal_error_point(bona_fide=bona_fide.scores, attacks=pooled)
    certifying = targets.method == "certified"

    def trials(attempts: Attempts) -> NDArray[np.float64]:
        return attempts.one_per_group() if certifying else attempts.scores

    live = trials(bona_fide)
    spoof = {name: trials(species.decided()) for name, species in attacks.items()}
    if certifying:
        _require_enough(live, spoof, targets)
    threshold = balance.threshold if targets.method == "eer" else _threshold(live, spoof, targets)

    def errors(attempts: Attempts, rate: float | None, wrong: NDArray[np.bool_]) -> Errors:
        count, undecided = int(wrong.sum()), int(np.isnan(attempts.scores).sum())
        bound = upper_bound(count, wrong.size, confidence=targets.confidence_each)
        return Errors(
            rate, attempts.scores.size, undecided, wrong.size, count, bound if certifying else None
        )

    passed = {
        name: errors(
            kind, metrics.apcer(kind.scores, threshold=threshold), spoof[name] >= threshold
        )
        for name, kind in attacks.items()
    }
    bpcer = metrics.bpcer(bona_fide.scores, threshold=threshold)
    return CalibrationResult(
        threshold=threshold,
        apcer=max(species.rate or 0.0 for species in passed.values()),
        bpcer=bpcer,
        eer=balance.mean_error,
        eer_threshold=balance.threshold,
        targets=targets,
        bona_fide=errors(bona_fide, bpcer, ~(live >= threshold)),
        attacks=passed,
    )


def _by_species(given: Any) -> dict[str, Any]:
    if isinstance(given, Mapping):
        return {str(name): values for name, values in given.items()}
    return {"attack": given}


def _require_enough(
    live: NDArray[np.float64], spoof: Mapping[str, NDArray[np.float64]], targets: Targets
) -> None:
    kinds = [(name, scores.size, "APCER", targets.max_apcer) for name, scores in spoof.items()]
    shortfalls = [
        f"{name} has {count} of the {targets.trials_needed(rate)} that {measure} "
        f"{percent(rate)} needs"
        for name, count, measure, rate in [
            *kinds,
            (_BONA_FIDE, live.size, "BPCER", targets.max_bpcer),
        ]
        if rate is not None and targets.allowed_errors(count, rate) < 0
    ]
    if shortfalls:
        raise CalibrationError(
            f"Too few independent trials for {percent(targets.confidence)} confidence: "
            f"{', '.join(shortfalls)}. Each person or attack instrument counts once; record more "
            "of them, relax the target, or ask for an uncertified threshold with --empirical."
        )


def _threshold(
    live: NDArray[np.float64], spoof: Mapping[str, NDArray[np.float64]], targets: Targets
) -> float:
    lowest, highest = -math.inf, math.inf
    if (rate := targets.max_apcer) is not None:
        # Species need not share the doubt: the promise fails only if the truly worst one's does.
        lowest = max(
            metrics.threshold_passing(scores, at_most=targets.allowed_errors(scores.size, rate))
            for scores in spoof.values()
        )
    if (rate := targets.max_bpcer) is not None:
        allowed = targets.allowed_errors(live.size, rate)
        highest = metrics.threshold_rejecting(live, at_most=allowed)
        if highest == -math.inf:
            raise CalibrationError(
                f"{np.isnan(live).sum()} of {live.size} bona fide trials were undecided, and BPCER "
                f"{percent(rate)} allows {allowed} failures at any threshold; mend the framing or "
                "light (`fas-edge evaluate` gives the reasons), add trials or relax the target."
            )
    if lowest > highest:
        passing = max(metrics.apcer(scores, threshold=highest) or 0.0 for scores in spoof.values())
        raise CalibrationError(
            f"No threshold meets both targets. The APCER target needs {lowest:.6g} or more, where "
            f"BPCER is {metrics.bpcer(live, threshold=lowest):.1%}; the BPCER target needs "
            f"{highest:.6g} or less, where APCER is {passing:.1%}. Relax one target, add trials, "
            "or train on data from this site."
        )
    if math.isinf(lowest) or math.isinf(highest):
        return highest if math.isinf(lowest) else lowest
    return min(max(lowest / 2 + highest / 2, lowest), highest)
