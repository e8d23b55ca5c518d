from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from deploy.cli.options import Json
from deploy.cli.output import say, say_json


def export(
    run: Annotated[Path, typer.Argument(help="A training run's folder, or its checkpoint.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="[default: model.fas in the run's folder]")
    ] = None,
    finder: Annotated[
        Path | None,
        typer.Option(
            help="A finder's run, or a bundle to take it from. "
            "[default: the starter's; a fine-tuned model keeps its own]"
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """Turn a trained model into an FP32 bundle."""
    from sdk.bundle import require_bundle_name
    from sdk.errors import needs_extra

    with needs_extra("train"):
        from train.export import export

    output = require_bundle_name(output or (run if run.is_dir() else run.parent) / "model.fas")
    exported = export(run, finder=finder)
    exported.bundle.save(output)
    if as_json:
        say_json({"bundle": str(output), "largest_difference": exported.largest_difference})
        return
    say(f"Wrote {output}; its logits are within {exported.largest_difference:.1e} of PyTorch's.")
    say(f"Next: fas-edge quantize {output} DATA")
