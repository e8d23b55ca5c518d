from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from deploy.cli.options import NOT_LIVE_EXIT_CODE, Backend, BundleOption, Json, RequireLive
from deploy.cli.output import complain, say_json, say_verdict


def check(
    paths: Annotated[
        list[Path] | None, typer.Argument(help="Pictures, or folders of them.")
    ] = None,
    demo: Annotated[
        bool, typer.Option("--demo", help="Check a built-in portrait and a simulated replay of it.")
    ] = False,
    bundle: BundleOption = None,
    backend: Backend = "auto",
    require_live: RequireLive = False,
    as_json: Json = False,
) -> None:
    """Give a verdict on each still picture."""
    from deploy.stills import check_stills
    from sdk import InputError, LivenessDetector
    from sdk.media import DEMO_FOLDER

    wanted = [*(paths or []), *([DEMO_FOLDER] if demo else [])]
    if not wanted:
        raise InputError("Name some pictures or folders to check, or try --demo.")
    reports = []
    with LivenessDetector(bundle, backend=backend) as detector:
        for report in check_stills(detector, wanted):
            reports.append(report)
            if "error" in report:
                complain(report["error"])
            elif not as_json:
                say_verdict(report, report["path"].removeprefix(f"{DEMO_FOLDER.parent}/"))
    if as_json:
        say_json(reports)
    if any("error" in report for report in reports):
        raise typer.Exit(1)
    if require_live and any(report["verdict"] != "LIVE" for report in reports):
        raise typer.Exit(NOT_LIVE_EXIT_CODE)
