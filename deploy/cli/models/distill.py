from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import typer

from deploy.cli.models.options import Assignments, Device
from deploy.cli.options import Data, Json
from deploy.cli.output import say, say_json


def distill(
    data: Data,
    recipe: Annotated[str, typer.Option(help="student, or a TOML file on it.")] = "student",
    teacher: Annotated[
        str, typer.Option(help="A DINOv2 model: its name on huggingface.co, or a folder.")
    ] = "facebook/dinov2-small",
    output: Annotated[Path, typer.Option("--output", "-o", help="The run's folder.")] = Path(
        "runs/distilled"
    ),
    assignments: Assignments = None,
    device: Device = "auto",
    as_json: Json = False,
) -> None:
    """Train the student from a large teacher. Run it again to resume."""
    from sdk.errors import needs_extra

    with needs_extra("distill"):
        from train.distillation import run
        from train.recipes import parse_assignments

    overrides: dict[str, Any] = {"teacher": teacher, **parse_assignments(assignments or [])}
    done = run.distill(*run.load_settings(recipe, overrides), data, output, device=device)
    if as_json:
        say_json({"run": str(output), "steps": done.step, **done.metrics})
        return
    figures = ", ".join(f"{name} {round(value, 4)}" for name, value in done.metrics.items())
    say(f"Distilled for {done.step} steps: {figures}")
    say(f"Next: fas-edge export {output}")
