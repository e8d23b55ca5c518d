"""The `fas-edge` program."""

from __future__ import annotations

import logging
import os
import signal
import sys
from collections.abc import Callable

import typer

from deploy.cli import check, run
from deploy.cli.output import complain

_JUDGING: tuple[Callable[..., None], ...] = (check.check, run.run)


def program(*, judging_only: bool = False) -> typer.Typer:
    app = typer.Typer(
        help="Tell a live face from a print or a screen. Try: fas-edge check --demo",
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    commands = _JUDGING
    if not judging_only:
        from deploy.cli import device, models, site

        commands += site.COMMANDS + device.COMMANDS + models.COMMANDS
    for command in commands:
        app.command()(command)
    return app


def main() -> None:
    is_judging = any(sys.argv[1:2] == [command.__name__] for command in _JUDGING)
    _configure_process(is_judging=is_judging)
    try:
        # Reading the other commands' options would add a tenth to the wait for a first verdict.
        program(judging_only=is_judging)()
    except ImportError as error:
        if error.name != "cv2" and "cv2" not in (error.path or ""):
            raise
        complain(
            f"OpenCV will not load ({error}); on Debian or Ubuntu run apt install libgl1 "
            "libglib2.0-0, and on a Jetson make the environment with --system-site-packages."
        )
        sys.exit(1)
    except Exception as error:
        from sdk.errors import LivenessError

        if not isinstance(error, LivenessError | OSError):
            raise
        complain(str(error))
        sys.exit(1)


def _configure_process(*, is_judging: bool) -> None:
    if is_judging:
        # Nothing there multiplies large matrices, and the idle threads spin as numpy loads.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        # The cores are already shared out, between files or between decoding and scoring.
        os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")
    # OpenCV reads these as it loads. Its own messages would only garble ours.
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    os.environ.setdefault("OPENCV_IO_MAX_IMAGE_PIXELS", str(2**28))
    # A service manager's stop then finishes files, as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    logging.basicConfig(format="%(message)s", level=logging.WARNING)
    for package in ("sdk", "train", "quantize", "deploy"):
        logging.getLogger(package).setLevel(logging.INFO)
