from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from deploy.cli.models.options import Assignments, Device, Workers
from deploy.cli.options import Data, Json
from deploy.cli.output import say, say_json


def distill(
    data: Data,
    recipe: Annotated[str, typer.Option(help="student, or a TOML file on it.")] = "student",
    teacher: Annotated[
        list[str] | None,
        typer.Option(
            help="A training run, or a DINOv2 model's name or folder; repeat it for more. "
            "The default is the recipe's teachers, or else facebook/dinov2-small."
        ),
    ] = None,
    unlabelled: Annotated[
        Path | None, typer.Option(help="Pictures or videos for the teachers alone to judge.")
    ] = None,
    lessons: Annotated[
        Path | None,
        typer.Option(help="Keep the teachers' answers here, where other runs can reuse them."),
    ] = None,
    output: Annotated[Path, typer.Option("--output", "-o", help="The run's folder.")] = Path(
        "runs/distilled"
    ),
    assignments: Assignments = None,
    device: Device = "auto",
    workers: Workers = None,
    as_json: Json = False,
) -> None:
    """Train the student from larger teachers. Run it again to resume."""
    from sdk.errors import needs_extra

    with needs_extra("distill"):
        from train.distillation import run
        from train.distillation.teaching import load_settings
        from train.recipes import parse_assignments

    overrides = parse_assignments(assignments or []) | ({"teachers": teacher} if teacher else {})
    done = run.distill(
        *load_settings(recipe, overrides),
        data,
        output,
        unlabelled=unlabelled,
        lessons_folder=lessons,
        device=device,
        workers=workers,
    )
    if as_json:
        say_json({"run": str(output), "steps": done.step, **done.metrics})
        return
    figures = ", ".join(f"{name} {round(value, 4)}" for name, value in done.metrics.items())
    say(f"Distilled for {done.step} steps: {figures}")
    say(f"Next: fas-edge export {output}")
