"""The error rates of ISO/IEC 30107-3 for one set of attempts, each with its interval."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

import numpy as np

from deploy.site.intervals import Estimate, effective_trials, estimate, halfway, worst
from deploy.site.sheet import BONA_FIDE, Sheet
from sdk import metrics
from sdk.binomial import allowed_errors
from sdk.targets import percent
from sdk.trials import Attempts

FIXED_APCERS = (0.1, 0.05, 0.01)


@dataclass(frozen=True)
class Kind:
    """The bona fide attempts, or one species. `error_rate` is their BPCER or APCER."""

    attempts: int
    groups: int
    effective_trials: int
    error_rate: Estimate | None
    undecided: Estimate


@dataclass(frozen=True)
class Rates:
    """What a threshold does. A rate is `None` without a threshold, or attempts to measure it on."""

    apcer: Estimate | None
    bpcer: Estimate | None
    bpcer_decided: Estimate | None
    acer: Estimate | None
    hter: Estimate | None
    bona_fide: Kind | None
    attacks: dict[str, Kind]


@dataclass(frozen=True)
class Separation:
    """How well the scores part the two classes, whatever the threshold."""

    eer: Estimate
    eer_threshold: float
    auc: Estimate
    bpcer_at_apcer: dict[str, Estimate]


def rates(sheet: Sheet, threshold: float | None, confidence: float) -> Rates:
    def kind(attempts: Attempts, error_rate: Estimate | None) -> Kind:
        trials, undecided = effective_trials(attempts), float(np.isnan(attempts.scores).mean())
        groups = np.unique(attempts.groups).size
        return Kind(
            attempts.scores.size,
            groups,
            trials,
            error_rate,
            estimate(undecided, trials, confidence),
        )

    live = sheet.bona_fide
    attacks = {
        name: kind(attempts, _passed(attempts, threshold, confidence))
        for name, attempts in sheet.attacks.items()
    }
    apcer = worst([species.error_rate for species in attacks.values() if species.error_rate])
    bpcer = _failed(live, threshold, confidence)
    return Rates(
        apcer=apcer,
        bpcer=bpcer,
        bpcer_decided=_failed(live.decided(), threshold, confidence),
        acer=halfway(apcer, bpcer),
        hter=halfway(_passed(sheet.pooled_attacks, threshold, confidence), bpcer),
        bona_fide=kind(live, bpcer) if live.scores.size else None,
        attacks=attacks,
    )


def separation(sheet: Sheet, confidence: float) -> Separation | None:
    live, spoof = sheet.bona_fide.decided(), sheet.pooled_attacks.decided()
    if not (live.scores.size and spoof.scores.size):
        return None
    point = metrics.equal_error_point(bona_fide=live.scores, attacks=spoof.scores)
    # At any threshold, the true EER lies between the true APCER and the true BPCER.
    ends = [
        estimate(point.apcer, effective_trials(spoof), confidence),
        estimate(point.bpcer, effective_trials(live), confidence),
    ]
    area = metrics.area_under_curve(bona_fide=live.scores, attacks=spoof.scores)
    return Separation(
        eer=Estimate(point.mean_error, min(e.low for e in ends), max(e.high for e in ends)),
        eer_threshold=point.threshold,
        # An AUC varies no more than a proportion in the smaller class (Birnbaum and Klose).
        auc=estimate(area, min(effective_trials(live), effective_trials(spoof)), confidence),
        bpcer_at_apcer={percent(a): _bpcer_at(sheet, a, confidence) for a in FIXED_APCERS},
    )


def undecided_reasons(sheet: Sheet) -> dict[str, dict[str, int]]:
    """How often each reason left a bona fide attempt, or an attack, undecided."""
    undecided, is_live = np.isnan(sheet.scores), sheet["species"] == BONA_FIDE
    return {
        name: dict(Counter(r or "unknown" for r in sheet["reason"][undecided & rows]).most_common())
        for name, rows in (("bona_fide", is_live), ("attack", ~is_live))
    }


def _passed(attacks: Attempts, threshold: float | None, confidence: float) -> Estimate | None:
    rate = None if threshold is None else metrics.apcer(attacks.scores, threshold=threshold)
    return None if rate is None else estimate(rate, effective_trials(attacks.decided()), confidence)


def _failed(live: Attempts, threshold: float | None, confidence: float) -> Estimate | None:
    if threshold is None or not live.scores.size:
        return None
    rate = metrics.bpcer(live.scores, threshold=threshold)
    return estimate(rate, effective_trials(live), confidence)


def _bpcer_at(sheet: Sheet, apcer: float, confidence: float) -> Estimate:
    """The threshold for an APCER is itself uncertain, so the interval spans its extremes."""
    species = [a for a in map(Attempts.decided, sheet.attacks.values()) if a.scores.size]
    thresholds = np.max([_thresholds_for(apcer, attacks, confidence) for attacks in species], 0)
    live = sheet.bona_fide
    low, value, high = (
        estimate(metrics.bpcer(live.scores, threshold=t), effective_trials(live), confidence)
        for t in thresholds
    )
    return Estimate(value.value, low.low, high.high)


def _thresholds_for(apcer: float, attacks: Attempts, confidence: float) -> list[float]:
    """The lowest, likeliest and highest threshold at which the true APCER may be `apcer`."""
    count, trials, each_side = attacks.scores.size, effective_trials(attacks), (1 + confidence) / 2
    fewest = allowed_errors(trials, rate=apcer, confidence=each_side)
    most = trials - 1 - allowed_errors(trials, rate=1 - apcer, confidence=each_side)
    likeliest = metrics.errors_within(apcer, count)
    passing = [max(likeliest, most * count // trials), likeliest, fewest * count // trials]
    return [metrics.threshold_passing(attacks.scores, at_most=n) for n in passing]
