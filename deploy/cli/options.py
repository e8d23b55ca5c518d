"""Options that several commands share."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

NOT_LIVE_EXIT_CODE = 3

Json = Annotated[bool, typer.Option("--json", help="Print the report as JSON.")]
BundleOption = Annotated[
    Path | None, typer.Option("--bundle", "-b", help="A .fas bundle. [default: the starter]")
]
Backend = Annotated[str, typer.Option(help="What runs the model: auto, onnx or tensorrt.")]
RequireLive = Annotated[
    bool, typer.Option("--require-live", help=f"Exit with {NOT_LIVE_EXIT_CODE} unless LIVE.")
]
Data = Annotated[
    Path, typer.Argument(help="A labelled CSV, or a folder of bona_fide/ and attack/<species>/.")
]
