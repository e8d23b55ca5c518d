"""Printing: results to standard output, complaints to standard error."""

from __future__ import annotations

import json
from typing import Any

import typer

_COLOURS = {"LIVE": "green", "SPOOF": "red", "UNDECIDED": "yellow"}


def printable(text: str) -> str:
    """One line that a terminal shows as it is, whatever a file was named."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def say(line: str) -> None:
    typer.echo(printable(line))


def complain(message: str) -> None:
    typer.echo(f"Error: {printable(message)}", err=True)


def say_json(report: Any) -> None:
    typer.echo(json.dumps(report, indent=2))


def say_verdict(result: dict[str, Any], subject: str) -> None:
    verdict, score = result["verdict"], result["score"]
    label = typer.style(f"{verdict:<9}", fg=_COLOURS[verdict], bold=True)
    why = f"  ({result['reason'].replace('_', ' ')})" if verdict == "UNDECIDED" else ""
    typer.echo(
        f"{label}  {'    -' if score is None else f'{score:.3f}'}  {printable(subject)}{why}"
    )
