from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from deploy.cli.models.options import Assignments
from deploy.cli.options import Json
from deploy.cli.output import say, say_json


def inspect(
    subject: Annotated[
        Path | None,
        typer.Argument(help="A bundle, a recipe's name or its TOML file. [default: the starter]"),
    ] = None,
    assignments: Assignments = None,
    as_json: Json = False,
) -> None:
    """Show what a bundle holds and where it came from, or what a recipe's model costs."""
    from sdk.errors import InputError, needs_extra

    lines: Iterable[str]
    if subject and _names_a_recipe(subject):
        with needs_extra("train"):
            from train.recipes import load_recipe, parse_assignments

            recipe = load_recipe(str(subject), parse_assignments(assignments or []))
            from train.cost import describe_recipe

        description = describe_recipe(recipe)
        lines = _recipe_lines(description)
    elif assignments:
        raise InputError("--set changes a recipe, not a bundle; name a recipe, or leave it out.")
    else:
        from deploy.description import describe, description_lines
        from sdk.bundle import Bundle

        description = describe(Bundle.load(subject))
        lines = description_lines(description)
    if as_json:
        say_json(description)
        return
    for line in lines:
        say(line)


def _names_a_recipe(subject: Path) -> bool:
    is_bare_name = str(subject) == subject.stem and not subject.is_file()
    return is_bare_name or subject.suffix.lower() == ".toml"


def _recipe_lines(description: dict[str, Any]) -> Iterator[str]:
    width, height = description["input_px"]
    yield f"Parameters            {description['parameters']:,}"
    yield f"Multiply-accumulates  {description['multiply_accumulates']:,} at {width}x{height}"
    yield ""
    for name, value in description["recipe"].items():
        yield f"{name:<21} {json.dumps(value)}"
