from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from deploy.cli.options import Data, Json
from deploy.cli.output import say, say_json


def train(
    data: Data,
    recipe: Annotated[str, typer.Option(help="student, finder, or a TOML file.")] = "student",
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The run's folder. [default: runs/RECIPE]")
    ] = None,
    steps: Annotated[int | None, typer.Option(help="Overrides the recipe's.")] = None,
    seed: Annotated[int | None, typer.Option(help="Overrides the recipe's.")] = None,
    device: Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")] = "auto",
    workers: Annotated[
        int | None,
        typer.Option(min=0, max=64, help="Processes that prepare batches. [default: by device]"),
    ] = None,
    as_json: Json = False,
) -> None:
    """Train a model. Run the same command again to resume."""
    from sdk.errors import needs_extra

    with needs_extra("train"):
        from train import run
        from train.recipes import load_recipe

    given = {name: value for name, value in (("steps", steps), ("seed", seed)) if value is not None}
    folder = output or Path("runs") / Path(recipe).stem
    done = run.train(load_recipe(recipe, given), data, folder, device=device, workers=workers)
    if as_json:
        say_json({"run": str(folder), "steps": done.step, **done.metrics})
        return
    figures = ", ".join(f"{name} {value:.4f}" for name, value in done.metrics.items())
    say(f"Trained {done.step} steps: {figures}")
    is_finder = done.recipe.model == "finder"
    say(f"Next: fas-edge export {'LIVENESS_RUN --finder ' if is_finder else ''}{folder}")
