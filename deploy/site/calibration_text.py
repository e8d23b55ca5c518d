"""A calibration in words and tables."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sdk.calibration import CalibrationResult
from sdk.targets import percent


def aligned(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def shown(rate: float | None) -> str:
    if rate is None:
        return "-"
    return f"{100 * rate:.2g}%" if 0 < rate < 0.001 else f"{rate:.1%}"


def standing(report: Mapping[str, Any]) -> str:
    """What a calibration's report promises, if anything."""
    if report.get("method") not in ("certified", "empirical"):
        return "uncertified (the equal error point)"
    targets = report["targets"]
    aims = " and ".join(
        f"{name} at most {percent(rate)}"
        for name in ("APCER", "BPCER")
        if (rate := targets[f"max_{name.lower()}"]) is not None
    )
    if report["method"] == "empirical":
        return f"uncertified ({aims} on the calibration data alone)"
    return (
        f"certified for {aims} with {percent(targets['confidence'])} confidence, "
        f"against {', '.join(report['attacks'])}"
    )


def result_lines(result: CalibrationResult) -> Iterator[str]:
    # In full, because a rounded threshold can let through the very attack that set it.
    yield f"Threshold {result.threshold!r}, {standing(result.to_dict())}."
    yield ""
    kinds = {f"APCER {name}": errors for name, errors in result.attacks.items()}
    rows = [["", "On this data", "Attempts", "Undecided", "Errors in trials", "True rate at most"]]
    for name, errors in {**kinds, "BPCER": result.bona_fide}.items():
        counts = [str(errors.attempts), str(errors.undecided)]
        proof = [f"{errors.trial_errors} in {errors.trials}", shown(errors.bound)]
        rows.append([name, shown(errors.rate), *counts, *proof])
    yield from aligned([row if result.certified else row[:4] for row in rows])
    yield ""
    yield f"EER of the decided attempts: {shown(result.eer)}, at {result.eer_threshold:.6g}."


def window_lines(
    results: Mapping[int, CalibrationResult], problems: Mapping[int, str]
) -> Iterator[str]:
    rows = [["Window", "Threshold", "APCER", "BPCER", "EER", "Undecided bona fide"]]
    for window, result in sorted(results.items()):
        undecided = result.bona_fide.undecided / result.bona_fide.attempts
        rates = map(shown, (result.apcer, result.bpcer, result.eer, undecided))
        rows.append([str(window), f"{result.threshold:.6g}", *rates])
    yield from aligned(rows)
    for window, problem in problems.items():
        fate = "keeps the APCER target alone" if window in results else "has no threshold"
        yield f"A window of {window} {fate}. {problem}"
