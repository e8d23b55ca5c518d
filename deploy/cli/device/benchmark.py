from __future__ import annotations

from typing import Annotated

import typer

from deploy.cli.options import BundleOption, Json
from deploy.cli.output import say, say_json


def benchmark(
    source: Annotated[
        str | None,
        typer.Argument(help="A video, camera or picture. [default: the demo portrait, swaying]"),
    ] = None,
    bundle: BundleOption = None,
    frames: Annotated[int, typer.Option(help="The most frames to time in each run.")] = 500,
    threads: Annotated[int, typer.Option(help="CPU threads for each model call.")] = 1,
    as_json: Json = False,
) -> None:
    """Time each stage, start-up and a verdict, for each backend and precision."""
    from deploy.benchmark import run

    report = run.benchmark(bundle, source, frames=frames, threads=threads)
    if as_json:
        say_json(report)
        return
    for line in run.report_lines(report):
        say(line)
