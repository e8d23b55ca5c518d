from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from deploy.cli.options import Json
from deploy.cli.output import say, say_json
from deploy.cli.site import options

if TYPE_CHECKING:
    from deploy.site.calibrating import Calibrated


def calibrate(
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="[BUNDLE] DATA",
            help="A bundle, or else the starter, and a dataset; or just a CSV of scores.",
        ),
    ],
    max_apcer: options.MaxApcer = None,
    max_bpcer: options.MaxBpcer = None,
    confidence: options.Confidence = 0.95,
    empirical: Annotated[
        bool, typer.Option("--empirical", help="Meet the targets on this data alone: uncertified.")
    ] = False,
    independent: Annotated[
        bool,
        typer.Option("--independent", help="Each ungrouped row is another person or instrument."),
    ] = False,
    window: Annotated[
        list[str] | None,
        typer.Option(metavar="N[,N...]", help="Window lengths to compare. The first is deployed."),
    ] = None,
    split: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="dev, train or both. [default: dev]")
    ] = None,
    where: options.Where = None,
    live_label: options.LiveLabel = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="[default: NAME.calibrated.fas]")
    ] = None,
    as_json: Json = False,
) -> None:
    """Set a threshold that keeps an error target, or with none, the equal error point."""
    from deploy.site.calibrating import calibrate_bundle, calibrate_scores, require_groups
    from deploy.site.calibration_text import result_lines
    from deploy.site.sheet import read_sheet, select
    from sdk import InputError
    from sdk.bundle import STARTER, Bundle, require_bundle_name
    from sdk.targets import Targets

    targets = Targets(max_apcer, max_bpcer, confidence, empirical)
    bundles, data = options.bundles_and_data(paths)
    splits, windows = options.splits_named(split, "dev"), options.windows_named(window)
    if len(bundles) > 1:
        raise InputError("Calibrate one bundle at a time; `fas-edge evaluate` compares several.")
    if {"test", "all"} & set(splits):
        raise InputError("A threshold set on the test split cannot be tested; use dev or train.")
    sheet = options.asking_for_live_label(
        lambda live: read_sheet(data, rescore=bool(bundles), live_label=live), live_label
    )
    sheet = select(sheet, splits=splits, where=where or ())
    if targets.method == "certified" and not independent:
        require_groups(sheet)
    if not sheet.samples:
        if output or windows:
            raise InputError(
                f"{data} holds finished scores, which give a threshold but no bundle; drop "
                "--output and --window, or name a bundle to score the files with."
            )
        result = calibrate_scores(sheet, targets)
        if as_json:
            say_json(result.to_dict())
        else:
            for line in result_lines(result):
                say(line)
        return
    source = bundles[0] if bundles else None
    default_output = (source or Path(STARTER.name)).with_suffix(".calibrated.fas")
    output = require_bundle_name(output or default_output)
    calibrated = calibrate_bundle(Bundle.load(source), sheet, targets, windows)
    calibrated.bundle.save(output)
    _report(calibrated, output, as_json=as_json)


def _report(calibrated: Calibrated, output: Path, *, as_json: bool) -> None:
    from deploy.site.calibration_text import result_lines, window_lines

    bundle, results, problems = calibrated
    window, result = next(iter(results.items()))
    if as_json:
        windows = [{"window": n, **each.to_dict()} for n, each in results.items()]
        say_json({"bundle": str(output), **windows[0], "windows": windows, "problems": problems})
        return
    say(f"Wrote {output}, calibrated for a window of {window}.")
    lines = list(result_lines(result))
    if len(results) > 1 or problems:
        lines += ["", *window_lines(results, problems)]
    if window != bundle.policy.window:
        lines.append(
            f"Stills measure a window of 1 only. Cameras average {bundle.policy.window} frames "
            "and borrow this threshold, uncertified; calibrate on clips to measure theirs."
        )
    for line in lines:
        say(line)
