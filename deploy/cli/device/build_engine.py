from __future__ import annotations

import shlex
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from deploy.cli.options import Json
from deploy.cli.output import say, say_json


class Precision(str, Enum):
    INT8 = "int8"
    FP16 = "fp16"
    FP32 = "fp32"


class Fbc(str, Enum):
    AUTO = "auto"
    PLUGIN = "plugin"
    NATIVE = "native"


def build_engine(
    bundle: Annotated[Path | None, typer.Argument(help="[default: the starter]")] = None,
    precision: Annotated[
        Precision | None,
        typer.Option(case_sensitive=False, help="[default: int8 if quantised, or else fp16]"),
    ] = None,
    fbc: Annotated[
        Fbc, typer.Option(case_sensitive=False, help="What pools the FBC codes; auto tries both.")
    ] = Fbc.AUTO,
    target: Annotated[
        str | None,
        typer.Option("--for", help="Build for an RTX GPU elsewhere, such as sm86; needs no GPU."),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The .engine file that --for writes.")
    ] = None,
    source: Annotated[
        Path | None, typer.Option("--from", help="Check and keep an engine made with --for.")
    ] = None,
    log: Annotated[Path | None, typer.Option(help="Add TensorRT's full log to this file.")] = None,
    as_json: Json = False,
) -> None:
    """Build a TensorRT engine, so that the model runs on this GPU from now on."""
    from sdk.backends.engine_cache import SUFFIX
    from sdk.backends.tensorrt.gpu import current_platform
    from sdk.bundle import Bundle
    from sdk.errors import InputError, needs_extra

    if (target is None) != (output is None):
        raise InputError("--for and --output go together; leave out both to build for this GPU.")
    if source and (target is not None or precision or fbc is not Fbc.AUTO):
        raise InputError("--from takes an engine as it is; leave out --for, --precision and --fbc.")
    if output and output.suffix.lower() != SUFFIX:
        raise InputError(f"Cannot write an engine as {output}; end its name in {SUFFIX}.")
    if log and log.suffix.lower() not in (".log", ".txt"):
        raise InputError(f"Cannot write a log as {log}; end its name in .log or .txt.")
    loaded = Bundle.load(bundle)
    # First, because a missing TensorRT or GPU matters more than a missing extra.
    platform = None if output else current_platform()
    with needs_extra("jetson" if platform else "quantize"):
        from deploy.engine import run

    chosen = precision.value if precision else run.default_precision(loaded)
    if platform is None:
        assert target is not None and output is not None
        target = target.lower().replace("_", "")
        engine = run.build_ahead(loaded, target, precision=chosen, fbc=fbc.value, log=log)
        engine.save(output)
        if as_json:
            built_for = {"for": target, "tensorrt_rtx": engine.platform.version}
            say_json({"engine": str(output), "precision": chosen, **built_for, "checked": False})
            return
        say(f"Wrote {output}: {chosen.upper()} for {target}. It has not been run or checked.")
        say(f"Next, on the kiosk: {_command(bundle and Path(bundle.name), '--from', output.name)}")
        return

    options = ["--precision", chosen] if precision else []
    options += [] if fbc is Fbc.AUTO else ["--fbc", fbc.value]
    command = _command(bundle and bundle.absolute(), *options)
    if source:
        built = run.adopt_engine(loaded, platform, source, command=command, log=log)
    else:
        built = run.build_engine(
            loaded, platform, precision=chosen, fbc=fbc.value, command=command, log=log
        )
    if as_json:
        trials = [trial.report() for trial in built.trials]
        report = {"engine": str(built.path), **built.kept.report(), "cpu_ms": built.cpu_ms}
        say_json({**report, "platform": vars(platform), "trials": trials})
        return
    for trial in built.trials:
        say(str(trial))
    say(f"On one CPU thread: {built.cpu_ms:.2f} ms")
    rivals = sum(trial.problem is None for trial in built.trials) > 1
    kept = f"{built.kept.precision.upper()} {built.kept.fbc}{', the faster,' if rivals else ''}"
    say(f"Kept {kept} as {built.path}. This model now runs on {platform.gpu}.")
    if built.cpu_ms < (built.kept.latency_ms or 0):
        say("The CPU answered sooner, though; --backend onnx keeps the model there.")


def _command(bundle: Path | None, *options: str) -> str:
    return shlex.join(["fas-edge", "build-engine", *([str(bundle)] if bundle else []), *options])
