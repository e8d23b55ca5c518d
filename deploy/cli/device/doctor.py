from __future__ import annotations

from typing import Annotated

import typer

from deploy.cli.options import BundleOption, Json
from deploy.cli.output import say, say_json


def doctor(
    bundle: BundleOption = None,
    self_test: Annotated[
        bool,
        typer.Option("--self-test", help="Also build, compare and time every kind of engine."),
    ] = False,
    as_json: Json = False,
) -> None:
    """Check the board, its libraries, cameras and engines, and say how to fix each problem."""
    from deploy.doctor.run import examine

    findings = []
    for finding in examine(bundle, self_test=self_test):
        findings.append(finding)
        if not as_json:
            say(f"{finding.status:<8}{finding.topic:<12}{finding.detail}")
    if as_json:
        say_json([vars(finding) for finding in findings])
    if any(finding.status == "problem" for finding in findings):
        raise typer.Exit(1)
