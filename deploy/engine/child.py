"""Running native code in a process of its own, so that a crash becomes an error."""

from __future__ import annotations

import logging
import multiprocessing
import os
import signal
import tempfile
import threading
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, TypeVar

from tqdm import tqdm

from sdk.errors import BackendError, LivenessError

Outcome = TypeVar("Outcome")


def in_child(
    job: Callable[[Callable[[str], None]], Outcome], *, title: str, log: Path | None = None
) -> Outcome:
    """Call `job(progress)`. All that it prints or logs is added to `log`."""
    # Spawned, because a forked process cannot use its parent's CUDA.
    processes = multiprocessing.get_context("spawn")
    ours, theirs = processes.Pipe()
    shape = "{desc} [{elapsed}{postfix}]"
    with (
        tempfile.TemporaryDirectory() as folder,
        tqdm(desc=title, bar_format=shape, disable=None, leave=False) as bar,
    ):
        output = log or Path(folder) / "output"
        output.parent.mkdir(parents=True, exist_ok=True)
        output.touch()
        child = processes.Process(target=_serve, args=(theirs, output, log is not None))
        child.start()
        theirs.close()
        try:
            ours.send(job)
            while True:
                if ours.poll(1):
                    kind, content = ours.recv()
                    if kind == "error":
                        raise content
                    if kind == "outcome":
                        outcome: Outcome = content
                        return outcome
                    bar.set_postfix_str(content, refresh=False)
                bar.update()
        except (EOFError, ConnectionError):
            child.join()
            raise _crash(child.exitcode or 0, output) from None
        finally:
            child.kill()
            child.join()
            ours.close()


def _serve(parent: Connection, output: Path, verbose: bool) -> None:
    with output.open("ab") as file:
        for descriptor in (1, 2):
            os.dup2(file.fileno(), descriptor)
    logging.basicConfig(format="%(message)s", level=logging.DEBUG if verbose else logging.WARNING)
    sending = threading.Lock()  # TensorRT reports progress from several threads.

    def send(kind: str, content: Any) -> None:
        with sending:
            parent.send((kind, content))

    try:
        send("outcome", parent.recv()(lambda text: send("progress", text)))
    except LivenessError as error:
        send("error", error)


def _crash(exit_code: int, output: Path) -> BackendError:
    how = signal.strsignal(-exit_code) if exit_code < 0 else f"exit code {exit_code}"
    last_words = output.read_text(errors="replace").strip().splitlines()[-1:]
    return BackendError(
        f"TensorRT's process died ({': '.join([str(how), *last_words])}); close other programs "
        "in case memory ran out, or try --fbc native, with --log FILE for the details."
    )
