from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from deploy.cli.options import Json
from deploy.cli.output import say, say_json


def quantize(
    bundle: Annotated[Path, typer.Argument(help="The bundle to quantise.")],
    data: Annotated[
        Path, typer.Argument(help="Real frames: a dataset, a folder of pictures, or a video.")
    ],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="[default: BUNDLE, as NAME.int8.fas]")
    ] = None,
    frames: Annotated[int, typer.Option(min=8, max=20_000, help="Frames to measure.")] = 512,
    as_json: Json = False,
) -> None:
    """Make an INT8 bundle, and report how far its scores drift."""
    from sdk.bundle import Bundle, require_bundle_name
    from sdk.errors import needs_extra

    with needs_extra("quantize"):
        from quantize.run import quantize

    source = Bundle.load(bundle)
    output = require_bundle_name(output or bundle.with_suffix(".int8.fas"))
    quantised = quantize(source, data, frames=frames)
    quantised.bundle.save(output)
    drift, convolutions = quantised.drift, quantised.integer_convolutions
    if as_json:
        say_json({"bundle": str(output), "integer_convolutions": convolutions, **vars(drift)})
        return
    say(f"Wrote {output}; all {convolutions} convolutions run as integer kernels.")
    say(f"Drift on {drift.faces} faces: mean {drift.mean_drift:.4f}, most {drift.max_drift:.4f}")
    say(f"Flipped decisions: {drift.flipped}, at {drift.threshold:.3f} ({drift.threshold_from})")
    say(f"Next: fas-edge calibrate {output} DATA")
