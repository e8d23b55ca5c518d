"""Everything that an evaluation reports, before it becomes text, JSON or a page."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from deploy.site.figures import Rates, Separation, rates, separation, undecided_reasons
from deploy.site.sheet import Sheet
from deploy.site.systems import System
from sdk.errors import DataError
from sdk.targets import percent

MAX_BREAKDOWN_VALUES = 500
# With fewer, even a flawless run leaves an interval that reaches above 10%.
_FEW_TRIALS = 36
_MANY_UNDECIDED = 0.2


@dataclass(frozen=True)
class Measured:
    """One system's figures. `changed_verdicts` counts those that differ from the first system's."""

    system: System
    rates: Rates
    separation: Separation | None
    breakdowns: dict[str, dict[str, Rates]]
    changed_verdicts: int | None

    def to_dict(self) -> dict[str, Any]:
        described = ("name", "model_id", "window", "threshold", "standing")
        blank = dict.fromkeys(Separation.__dataclass_fields__)
        return {
            **{name: getattr(self.system, name) for name in described},
            **asdict(self.rates),
            **(asdict(self.separation) if self.separation else blank),
            "undecided_reasons": undecided_reasons(self.system.sheet),
            "changed_verdicts": self.changed_verdicts,
            "by": {
                column: {value: asdict(part) for value, part in parts.items()}
                for column, parts in self.breakdowns.items()
            },
        }


@dataclass(frozen=True)
class Evaluation:
    data: str
    selection: str
    confidence: float
    systems: list[Measured]
    cautions: list[str]

    def to_dict(self) -> dict[str, Any]:
        return {**vars(self), "systems": [system.to_dict() for system in self.systems]}


def breakdown_columns(sheet: Sheet, asked: Sequence[str]) -> list[str]:
    columns = [sheet.require(name) for name in asked]
    for column in columns:
        if (count := len(set(sheet[column].tolist()))) > MAX_BREAKDOWN_VALUES:
            raise DataError(
                f"{column} has {count} different values, and a breakdown shows at most "
                f"{MAX_BREAKDOWN_VALUES}; choose another column, or narrow the data with --where."
            )
    return columns


def evaluate(
    systems: Sequence[System], *, data: str, selection: str, by: Sequence[str], confidence: float
) -> Evaluation:
    measured = [_measure(system, systems[0], by, confidence) for system in systems]
    cautions = [caution for each in measured for caution in _cautions(each)]
    return Evaluation(data, selection, confidence, measured, list(dict.fromkeys(cautions)))


def _measure(system: System, first: System, by: Sequence[str], confidence: float) -> Measured:
    sheet, threshold = system.sheet, system.threshold
    breakdowns = {
        column: {
            value: rates(sheet.take(rows), threshold, confidence)
            for value, rows in sheet.rows_by(column).items()
        }
        for column in by
    }
    comparable = (
        system is not first
        and None not in (threshold, first.threshold)
        and "path" in sheet.columns
        and np.array_equal(sheet["path"], first.sheet["path"])
    )
    changed = int((system.verdicts != first.verdicts).sum()) if comparable else None
    return Measured(
        system,
        rates(sheet, threshold, confidence),
        separation(sheet, confidence),
        breakdowns,
        changed,
    )


def _cautions(measured: Measured) -> list[str]:
    system, cautions = measured.system, list(measured.system.cautions)
    if system.threshold is None:
        cautions.append(
            f"{system.name} has no threshold, so no APCER or BPCER; calibrate it, or pass "
            "--threshold."
        )
    if measured.separation and measured.separation.auc.value < 0.5:
        cautions.append(
            f"{system.name} scores attacks above bona fide attempts, but higher must mean more "
            "live; check that the labels are not swapped."
        )
    live = measured.rates.bona_fide
    if live and live.undecided.value > _MANY_UNDECIDED:
        reason = next(iter(undecided_reasons(system.sheet)["bona_fide"])).replace("_", " ")
        cautions.append(
            f"Over {percent(_MANY_UNDECIDED)} of the bona fide attempts were undecided, most often "
            f"as '{reason}', and they count in the BPCER. If these pictures are unlike the "
            "camera's, leave them out with --where or score them with --no-gates."
        )
    if ungrouped := int((system.sheet["group"] == "").sum()):
        cautions.append(
            f"{ungrouped} attempts have no group and count as independent. If some show the same "
            "person or instrument, the intervals are too narrow; add a group column."
        )
    kinds = {"bona fide": live, **measured.rates.attacks}
    few = [
        f"{name}: {kind.effective_trials}"
        for name, kind in kinds.items()
        if kind and kind.effective_trials < _FEW_TRIALS
    ]
    if few:
        cautions.append(
            f"Few independent trials ({', '.join(few)}) make the intervals wide; more people and "
            "instruments would narrow them, and more frames would not."
        )
    return cautions
