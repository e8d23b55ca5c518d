"""An evaluation's tables, which the terminal and the page both show."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from deploy.site.calibration_text import aligned, shown
from deploy.site.evaluation import Evaluation, Measured
from deploy.site.figures import FIXED_APCERS, Kind, Rates, undecided_reasons
from deploy.site.intervals import Estimate
from sdk.targets import percent


class Cell(NamedTuple):
    """A figure and its interval, or a row's name and what it means."""

    text: str
    detail: str = ""


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[Cell]]


def cell(estimate: Estimate | None, show: Callable[[float], str] = shown) -> Cell:
    if estimate is None:
        return Cell("-")
    return Cell(show(estimate.value), f"{show(estimate.low).rstrip('%')}–{show(estimate.high)}")


def summary_tables(evaluation: Evaluation) -> list[Table]:
    def table(title: str, rows: Callable[[Measured], dict[Cell, Cell]]) -> Table:
        columns = [rows(measured) for measured in evaluation.systems]
        names = dict.fromkeys(name for column in columns for name in column)
        body = [[name, *(column.get(name, Cell("-")) for column in columns)] for name in names]
        header = ["", *(measured.system.name for measured in evaluation.systems)]
        return Table(title, header, [row for row in body if set(row[1:]) != {Cell("-")}])

    tables = [
        table("At the threshold", _at_threshold),
        table("At any threshold", _at_any_threshold),
        table("Undecided attempts", _undecided),
        table("Data", _data),
    ]
    return [table for table in tables if table.rows]


def breakdown_tables(evaluation: Evaluation) -> Iterator[Table]:
    header = ["Bona fide", "BPCER", "Undecided", "Attacks", "APCER"]
    for column in evaluation.systems[0].breakdowns:
        for measured in evaluation.systems:
            whose = f": {measured.system.name}" if len(evaluation.systems) > 1 else ""
            parts = measured.breakdowns[column].items()
            rows = [[Cell(value or "(blank)"), *_breakdown_row(part)] for value, part in parts]
            yield Table(f"By {column}{whose}", ["", *header], rows)


def evaluation_lines(evaluation: Evaluation) -> Iterator[str]:
    yield f"{evaluation.data}, {evaluation.selection}"
    for system in (measured.system for measured in evaluation.systems):
        if system.threshold is not None:
            yield f"{system.name}: threshold {system.threshold:.6g}, {system.standing}"
    for table in (*summary_tables(evaluation), *breakdown_tables(evaluation)):
        body = [[row[0].text, *map(_plain, row[1:])] for row in table.rows]
        yield ""
        yield from aligned([[table.title, *table.header[1:]], *body])
    yield ""
    yield f"Ranges are {percent(evaluation.confidence)} intervals that respect groups."
    yield from evaluation.cautions


def _plain(figure: Cell) -> str:
    return f"{figure.text:>6} ({figure.detail})" if figure.detail else f"{figure.text:>6}"


def _at_threshold(measured: Measured) -> dict[Cell, Cell]:
    rates, changed = measured.rates, measured.changed_verdicts
    return {
        Cell("APCER", "Attacks of the worst species that passed"): cell(rates.apcer),
        **{Cell(f"  {name}"): cell(kind.error_rate) for name, kind in rates.attacks.items()},
        Cell("BPCER", "Bona fide attempts rejected or left undecided"): cell(rates.bpcer),
        Cell("  when decided", "Leaving out the undecided"): cell(rates.bpcer_decided),
        Cell("ACER", "Mean of APCER and BPCER"): cell(rates.acer),
        Cell("HTER", "The same, with all species pooled"): cell(rates.hter),
        Cell("Changed verdicts", "Against the first column"): Cell(
            "-" if changed is None else f"{changed} of {len(measured.system.sheet)}"
        ),
    }


def _at_any_threshold(measured: Measured) -> dict[Cell, Cell]:
    if (separation := measured.separation) is None:
        return {}
    three_places = partial(cell, show="{:.3f}".format)
    return {
        Cell("EER", "Where the two errors meet, among decided attempts"): cell(separation.eer),
        Cell("AUC", "Chance that a bona fide score beats an attack's"): three_places(
            separation.auc
        ),
        **{
            Cell(f"BPCER at APCER {rate}"): cell(separation.bpcer_at_apcer[rate])
            for rate in map(percent, FIXED_APCERS)
        },
    }


def _kinds(rates: Rates) -> dict[Cell, Kind]:
    live = {Cell("Bona fide"): rates.bona_fide} if rates.bona_fide else {}
    return live | {Cell(f"Attack: {name}"): kind for name, kind in rates.attacks.items()}


def _undecided(measured: Measured) -> dict[Cell, Cell]:
    rows = {name: cell(kind.undecided) for name, kind in _kinds(measured.rates).items()}
    live, spoof = undecided_reasons(measured.system.sheet).values()
    for reason in live | spoof:
        counts = f"{live.get(reason, 0)} bona fide, {spoof.get(reason, 0)} attack"
        total = live.get(reason, 0) + spoof.get(reason, 0)
        rows[Cell(f"Reason: {reason.replace('_', ' ')}")] = Cell(str(total), counts)
    return rows


def _data(measured: Measured) -> dict[Cell, Cell]:
    return {
        name: Cell(
            str(kind.attempts),
            f"{_counted(kind.groups, 'group')}, worth {_counted(kind.effective_trials, 'trial')}",
        )
        for name, kind in _kinds(measured.rates).items()
    }


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def _breakdown_row(rates: Rates) -> list[Cell]:
    live = rates.bona_fide
    return [
        Cell(str(live.attempts if live else 0)),
        cell(rates.bpcer),
        Cell(shown(live.undecided.value if live else None)),
        Cell(str(sum(kind.attempts for kind in rates.attacks.values()))),
        cell(rates.apcer),
    ]
