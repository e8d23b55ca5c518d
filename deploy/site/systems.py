"""What an evaluation compares: each a set of scored attempts, with the threshold that judges it."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from deploy.description import threshold_standing
from deploy.site.scoring import Scorer, known_groups, some_of, trained_on
from deploy.site.sheet import Sheet
from sdk.bundle import STARTER, Bundle
from sdk.errors import DataError
from sdk.table import Row, path_cell, write_table

MAX_SYSTEMS = 12
_GIVEN = "given with --threshold"


@dataclass(frozen=True)
class System:
    """A bundle at one window length, or another system's scores."""

    name: str
    sheet: Sheet
    threshold: float | None
    standing: str | None = None
    model_id: str | None = None
    window: int | None = None
    cautions: tuple[str, ...] = ()

    @property
    def verdicts(self) -> NDArray[np.str_]:
        if self.threshold is None:
            return np.full(len(self.sheet), "")
        scores = self.sheet.scores
        decided = np.where(scores >= self.threshold, "LIVE", "SPOOF")
        return np.where(np.isnan(scores), "UNDECIDED", decided)


def from_scores(sheet: Sheet, data: Path, threshold: float | None) -> list[System]:
    parts = sheet.by_system()
    _require_few(len(parts))
    systems = []
    for name, part in parts.items():
        stated = Row(str(data), {"threshold": part["threshold"][0]})
        if threshold is not None or not stated["threshold"]:
            standing = None if threshold is None else _GIVEN
            systems.append(System(name or data.name, part, threshold, standing))
        elif len(set(part["threshold"])) > 1:
            raise DataError(f"{data} has several thresholds for one system; pass --threshold.")
        else:
            value = stated.number("threshold")
            systems.append(System(name or data.name, part, value, f"read from {data.name}"))
    return systems


def from_bundles(
    paths: Sequence[Path],
    sheet: Sheet,
    *,
    windows: Sequence[int],
    threshold: float | None,
    backend: str,
    gates: bool,
) -> list[System]:
    """Score the files with each bundle: at its own window if any are clips, and 1 if any not."""
    if max(windows, default=1) > 1 and not sheet.filmed.any():
        raise DataError("Stills measure a window of 1 only; drop --window, or evaluate clips.")
    paths = list(dict.fromkeys(paths)) or [STARTER]
    _require_few(len(paths) * max(1, len(windows)))
    by_name = len({path.name for path in paths}) == len(paths)
    bundles = {path.name if by_name else str(path): Bundle.load(path) for path in paths}
    training = {name: _training_cautions(name, bundle, sheet) for name, bundle in bundles.items()}
    systems = []
    for name, bundle in bundles.items():
        own = [bundle.policy.window if filmed else 1 for filmed in np.unique(sheet.filmed)[::-1]]
        scorer = Scorer(bundle, backend, gates=gates)
        scored = scorer.sheet(sheet, windows or list(dict.fromkeys(own)))
        for window, attempts in scored.items():
            calibration = bundle.calibration_for(window) if threshold is None else None
            cautions = list(training[name])
            setters = calibration.report.get("groups", ()) if calibration else ()
            if reused := known_groups(attempts.samples, setters):
                cautions.append(
                    f"The threshold of {name} was set on {some_of(reused)}, so the rates at it "
                    "are flattered; evaluate on other people and attacks."
                )
            systems.append(
                System(
                    f"{name}, window {window}" if len(scored) > 1 else name,
                    attempts,
                    calibration.threshold if calibration else threshold,
                    threshold_standing(bundle, window) if threshold is None else _GIVEN,
                    bundle.model_id,
                    window,
                    tuple(cautions),
                )
            )
    return systems


def write_scores(path: Path, systems: Sequence[System]) -> None:
    """A row for each attempt and system, which `calibrate` and `evaluate` can read back."""
    ours = ["system", "threshold", "score", "verdict", "reason"]
    theirs = [name for name in systems[0].sheet.columns if name not in ours]
    write_table(path, theirs + ours, (row for system in systems for row in _rows(system, path)))


def _rows(system: System, table: Path) -> Iterator[dict[str, object]]:
    sheet = system.sheet
    for index, (score, verdict) in enumerate(
        zip(sheet.scores.tolist(), system.verdicts.tolist(), strict=True)
    ):
        row = {name: cells[index] for name, cells in sheet.columns.items()}
        if sheet.samples:
            row["path"] = path_cell(sheet.samples[index].path, table)
        score = "" if math.isnan(score) else score
        yield row | {
            "system": system.name,
            "threshold": system.threshold,
            "score": score,
            "verdict": verdict,
        }


def _training_cautions(name: str, bundle: Bundle, sheet: Sheet) -> list[str]:
    seen = trained_on(bundle, sheet.samples)
    if not seen:
        return []
    caution = f"{name} was trained on {some_of(seen)}, which flatters every figure"
    # Whoever asks for the train split knows what it is.
    if "train" not in sheet["split"]:
        raise DataError(f"{caution}; evaluate on others, or rename a group that shares the name.")
    return [f"{caution}."]


def _require_few(count: int) -> None:
    if count > MAX_SYSTEMS:
        raise DataError(f"That is {count} systems side by side; compare at most {MAX_SYSTEMS}.")
