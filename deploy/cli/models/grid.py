from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from deploy.cli.models.options import Assignments, Device, Workers, is_spokesman
from deploy.cli.options import Data, Json
from deploy.cli.output import say, say_json


def grid(
    plan: Annotated[Path, typer.Argument(help="A TOML file of recipes, seeds and a protocol.")],
    data: Data,
    test_data: Annotated[
        Path | None, typer.Option(help="The other dataset of a cross-dataset protocol.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The runs' folder. [default: runs/PLAN]")
    ] = None,
    assignments: Assignments = None,
    device: Device = "auto",
    workers: Workers = None,
    as_json: Json = False,
) -> None:
    """Compare recipes over several seeds. Run the same command again to resume."""
    from sdk.errors import needs_extra

    with needs_extra("train"):
        from train.recipes import parse_assignments
        from train.study.plan import load_plan

        loaded = load_plan(plan, parse_assignments(assignments or []))
        from train.study.grid import run_grid
        from train.study.results import table_lines

    folder = output or Path("runs") / plan.stem
    report = run_grid(loaded, data, folder, test_data=test_data, device=device, workers=workers)
    if not is_spokesman():
        return
    if as_json:
        say_json(report)
        return
    for line in table_lines(report):
        say(line)
