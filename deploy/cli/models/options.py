"""Options that the training commands share."""

from __future__ import annotations

import os
from typing import Annotated

import typer

Device = Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")]
Workers = Annotated[
    int | None,
    typer.Option(min=0, max=64, help="Processes that prepare batches. [default: by device]"),
]
Assignments = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="Overrides a recipe setting. Repeatable."),
]


def is_spokesman() -> bool:
    """Of the processes that torchrun starts, only the first reports."""
    return "TORCHELASTIC_RUN_ID" not in os.environ or os.environ["RANK"] == "0"
