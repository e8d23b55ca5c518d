from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import typer

from deploy.cli.options import NOT_LIVE_EXIT_CODE, Backend, BundleOption, Json, RequireLive
from deploy.cli.output import say, say_json, say_verdict


def run(
    source: Annotated[
        str, typer.Argument(help="A camera number, video file, RTSP URL, csi://N or pipeline.")
    ],
    bundle: BundleOption = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write an annotated video here.")
    ] = None,
    preview: Annotated[bool, typer.Option(help="Show a window, if there is a display.")] = True,
    once: Annotated[bool, typer.Option("--once", help="Stop at the first verdict.")] = False,
    window: Annotated[int | None, typer.Option(help="Frames to average for a verdict.")] = None,
    timeout: Annotated[float, typer.Option(help="Seconds a camera may give nothing.")] = 60.0,
    audit: Annotated[Path | None, typer.Option(help="Append decisions to this JSON log.")] = None,
    backend: Backend = "auto",
    require_live: RequireLive = False,
    as_json: Json = False,
) -> None:
    """Judge each face that a camera or video shows. Stop with Q or Ctrl-C."""
    from deploy.read_ahead import ReadAheadCamera
    from deploy.watching import watch
    from sdk import InputError, LivenessDetector

    def announce(decision: dict[str, Any]) -> None:
        if not as_json:
            say_verdict(decision, f"at {decision['time_s']:.2f} s")

    for written in (output, audit):
        if written and written.exists() and Path(source).is_file() and written.samefile(source):
            raise InputError(f"{written} is the video being read; write to another file.")
    with (
        LivenessDetector(bundle, backend=backend, window=window, audit=audit) as detector,
        ReadAheadCamera(source, timeout_s=timeout) as camera,
    ):
        report = watch(detector, camera, announce, output=output, preview=preview, once=once)
    if as_json:
        say_json(report)
    elif report["decisions"]:
        say(f"First verdict on {camera.name}: {report['verdict']} ({report['frames']} frames read)")
    else:
        say_verdict(report, camera.name)
    if require_live and report["verdict"] != "LIVE":
        raise typer.Exit(NOT_LIVE_EXIT_CODE)
