"""Calibrating a bundle on labelled files, or a threshold on another system's scores."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from deploy.site.scoring import Scorer, some_of, trained_on
from deploy.site.sheet import Sheet
from sdk.bundle import Bundle, Calibration
from sdk.calibration import CalibrationResult, meet_targets
from sdk.errors import CalibrationError
from sdk.metrics import area_under_curve
from sdk.targets import Targets


class Calibrated(NamedTuple):
    """`results` has the deciding window first. `problems` says why a window missed its targets."""

    bundle: Bundle
    results: dict[int, CalibrationResult]
    problems: dict[int, str]


def require_groups(sheet: Sheet) -> None:
    ungrouped = int((sheet["group"] == "").sum())
    if ungrouped:
        raise CalibrationError(
            f"{ungrouped} of {len(sheet)} rows have no group, and frames of one person or "
            "instrument would pass for independent trials; add a group column or a folder for "
            "each group, or pass --independent if every row really shows a different one."
        )


def calibrate_scores(sheet: Sheet, targets: Targets) -> CalibrationResult:
    """The threshold for one system's scores."""
    if len(systems := list(sheet.by_system())) > 1:
        raise CalibrationError(
            f"The scores come from several systems ({some_of(systems)}); "
            f"choose one, as in --where 'system={systems[0]}'."
        )
    area = area_under_curve(bona_fide=sheet.bona_fide.scores, attacks=sheet.pooled_attacks.scores)
    if area < 0.5:
        raise CalibrationError(
            f"Attacks score higher than bona fide attempts (AUC {area:.3f}), but higher must mean "
            "more live; check that the labels are not swapped, or negate another system's scores."
        )
    return meet_targets(sheet.bona_fide, sheet.attacks, targets)


def calibrate_bundle(
    bundle: Bundle, sheet: Sheet, targets: Targets, windows: Sequence[int] = ()
) -> Calibrated:
    """A bundle with a threshold for each window and for stills. The first window is deployed."""
    if seen := trained_on(bundle, sheet.samples):
        raise CalibrationError(
            f"The model was trained on {some_of(seen)}, which would flatter the threshold; "
            "calibrate on other people and attacks, or rename a group that only shares the name."
        )
    filmed = sheet.filmed
    windows, policy = list(windows), bundle.policy
    shares = {kind: filmed[rows].mean() for kind, rows in sheet.rows_by("species").items()}
    if windows:
        policy = replace(policy, window=windows[0])
    else:
        # A few clips among many stills should not be what sets the deployed threshold.
        windows = [policy.window if min(shares.values()) >= 0.5 else 1]
    for kind, share in shares.items():
        if max(windows) > 1 and not share:
            raise CalibrationError(
                f"Stills measure a window of 1 only, and there is no {kind or 'bona fide'} video; "
                "record clips with `fas-edge record`, or pass --window 1."
            )
    results, problems = {}, {}
    for window, attempts in Scorer(bundle).sheet(sheet, list(dict.fromkeys([*windows, 1]))).items():
        try:
            results[window] = _storable(attempts, targets)
        except CalibrationError as error:
            if window == windows[0]:
                raise
            problems[window] = str(error)
            # `check` needs a single-frame threshold, and it is the attacks that it must stop.
            if window == 1 and None not in (targets.max_apcer, targets.max_bpcer):
                results[window] = _storable(attempts, replace(targets, max_bpcer=None))
    groups = sorted({sample.fingerprint() for sample in sheet.samples})
    calibrations = tuple(
        Calibration(n, r.threshold, bundle.model_id, r.certified, {**r.to_dict(), "groups": groups})
        for n, r in results.items()
    )
    return Calibrated(replace(bundle, policy=policy, calibrations=calibrations), results, problems)


def _storable(sheet: Sheet, targets: Targets) -> CalibrationResult:
    result = calibrate_scores(sheet, targets)
    if not 0 < result.threshold <= 1:
        raise CalibrationError(
            f"The target needs a threshold of {result.threshold:.17g}, which would decide every "
            "attempt alike; check the labels, relax the target, or train on data from this site."
        )
    return result
