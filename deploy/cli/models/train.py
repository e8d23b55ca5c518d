from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from deploy.cli.models.options import Assignments, Device, Workers, is_spokesman
from deploy.cli.options import Data, Json
from deploy.cli.output import say, say_json

_RECIPES = (
    "student, adapt, int8, finder, mc-fbc-vgg16, mc-fbc-resnet50, megc, megc-fbc, or a TOML file."
)


def train(
    data: Data,
    recipe: Annotated[str, typer.Option(help=_RECIPES)] = "student",
    origin: Annotated[
        Path | None,
        typer.Option(
            "--from",
            metavar="BUNDLE_OR_RUN",
            help="The model that adapt or int8 fine-tunes. [default: the starter]",
        ),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The run's folder. [default: runs/RECIPE]")
    ] = None,
    steps: Annotated[int | None, typer.Option(help="Overrides the recipe's.")] = None,
    seed: Annotated[int | None, typer.Option(help="Overrides the recipe's.")] = None,
    assignments: Assignments = None,
    device: Device = "auto",
    workers: Workers = None,
    as_json: Json = False,
) -> None:
    """Train a model. Run the same command again to resume."""
    from sdk.errors import InputError, needs_extra

    given = {name: value for name, value in (("steps", steps), ("seed", seed)) if value is not None}
    with needs_extra("train"):
        from train.recipes import TuningRecipe, load_recipe, parse_assignments

        # A slip in the recipe is reported before the seconds that torch takes to load.
        loaded = load_recipe(recipe, parse_assignments(assignments or []) | given)
        if origin and not isinstance(loaded, TuningRecipe):
            raise InputError(f"{recipe} trains from scratch; --from needs --recipe adapt or int8.")
        from train import run
        from train.tuning.run import fine_tune

    folder = output or Path("runs") / Path(recipe).stem
    if isinstance(loaded, TuningRecipe):
        done = fine_tune(loaded, data, folder, origin_path=origin, device=device, workers=workers)
    else:
        done = run.train(loaded, data, folder, device=device, workers=workers)
    if not is_spokesman():
        return
    if as_json:
        say_json({"run": str(folder), "steps": done.step, **done.metrics})
        return
    figures = ", ".join(f"{name} {round(value, 4)}" for name, value in done.metrics.items())
    say(f"Trained {done.step} steps: {figures}")
    is_finder = done.recipe.model == "finder"
    say(f"Next: fas-edge export {'LIVENESS_RUN --finder ' if is_finder else ''}{folder}")
