from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from deploy.cli.options import Json
from deploy.cli.output import say, say_json


def inspect(
    bundle: Annotated[Path | None, typer.Argument(help="[default: the starter]")] = None,
    as_json: Json = False,
) -> None:
    """Show what a bundle holds, and where it came from."""
    from deploy.description import describe, description_lines
    from sdk.bundle import Bundle

    description = describe(Bundle.load(bundle))
    if as_json:
        say_json(description)
        return
    for line in description_lines(description):
        say(line)
