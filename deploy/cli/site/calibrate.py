from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from deploy.cli.options import Data, Json
from deploy.cli.output import say, say_json


def calibrate(
    bundle: Annotated[Path, typer.Argument(help="The bundle to calibrate.")],
    data: Data,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="[default: NAME.calibrated.fas]")
    ] = None,
    as_json: Json = False,
) -> None:
    """Set a bundle's threshold at the equal error point of unseen data."""
    from sdk.bundle import Bundle, require_bundle_name
    from sdk.calibration import calibrate_bundle

    source = Bundle.load(bundle)
    output = require_bundle_name(output or bundle.with_suffix(".calibrated.fas"))
    calibrated = calibrate_bundle(source, data)
    calibrated.save(output)
    [calibration] = calibrated.calibrations
    if as_json:
        say_json({"bundle": str(output), **vars(calibration)})
        return
    report = calibration.report
    say(f"Wrote {output}, with the uncertified threshold {calibration.threshold:.4f}.")
    say(f"On this data: APCER {report['apcer']:.1%}, BPCER {report['bpcer']:.1%}")
