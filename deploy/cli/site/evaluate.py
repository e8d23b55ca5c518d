from __future__ import annotations

import math
from pathlib import Path
from typing import Annotated

import typer

from deploy.cli.options import Backend, Json
from deploy.cli.output import say, say_json
from deploy.cli.site import options


def evaluate(
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="[BUNDLE...] DATA",
            help="Bundles, or else the starter, and a dataset; or just a CSV of scores.",
        ),
    ],
    split: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME[,NAME...]", help="Splits to pool, or all. [default: test]"),
    ] = None,
    where: options.Where = None,
    by: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Break the rates down by a column. May be repeated."),
    ] = None,
    window: Annotated[
        list[str] | None,
        typer.Option(metavar="N[,N...]", help="Window lengths for clips. [default: the bundle's]"),
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(help="Judge at this score. [default: the bundle's]")
    ] = None,
    gates: Annotated[
        bool, typer.Option(help="Leave unfit faces undecided, as deployment does.")
    ] = True,
    confidence: options.Confidence = 0.95,
    html: Annotated[Path | None, typer.Option(help="Write a self-contained report here.")] = None,
    faces: Annotated[
        bool, typer.Option("--faces", help="Put pictures of the worst errors in the report.")
    ] = False,
    scores: Annotated[Path | None, typer.Option(help="Write every score to this CSV.")] = None,
    live_label: options.LiveLabel = None,
    backend: Backend = "auto",
    as_json: Json = False,
) -> None:
    """Measure APCER, BPCER, EER and more on labelled data, for one bundle or several."""
    from deploy.site import evaluation, systems
    from deploy.site.sheet import read_sheet, select
    from deploy.site.tables import evaluation_lines
    from sdk.errors import InputError, needs_extra
    from sdk.targets import require_confidence

    bundles, data = options.bundles_and_data(paths)
    splits, windows = options.splits_named(split, "test"), options.windows_named(window)
    require_confidence(confidence)
    options.require_new_file(html, (".html", ".htm"), data)
    options.require_new_file(scores, (".csv",), data)
    if threshold is not None and not math.isfinite(threshold):
        raise InputError(f"--threshold is {threshold}; give a finite number.")
    if faces and not html:
        raise InputError("--faces puts pictures in the report; add --html report.html.")
    if html:
        with needs_extra("report"):
            from deploy.site.report import write_report
    sheet = options.asking_for_live_label(
        lambda live: read_sheet(data, rescore=bool(bundles), live_label=live), live_label
    )
    sheet = select(sheet, splits=splits, where=where or ())
    columns = evaluation.breakdown_columns(sheet, options.listed(by))
    if sheet.samples:
        compared = systems.from_bundles(
            bundles, sheet, windows=windows, threshold=threshold, backend=backend, gates=gates
        )
    elif faces or windows or not gates:
        raise InputError(
            f"{data} holds finished scores; drop --faces, --window and --no-gates, or name a "
            "bundle to score the files with."
        )
    else:
        compared = systems.from_scores(sheet, data, threshold)
    present = " and ".join(sheet.rows_by("split"))
    chosen = [f"{present} split" if present else "no splits", *(where or ())]
    selection = ", ".join(chosen if gates else [*chosen, "quality gates off"])
    report = evaluation.evaluate(
        compared, data=str(data), selection=selection, by=columns, confidence=confidence
    )
    if scores:
        systems.write_scores(scores, compared)
    if html:
        write_report(html, report, faces=faces)
    if as_json:
        say_json(report.to_dict())
        return
    for line in (*evaluation_lines(report), *(f"Wrote {path}." for path in (scores, html) if path)):
        say(line)
