from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from deploy.cli.options import Json
from deploy.cli.output import say, say_json


def explain(
    run: Annotated[Path, typer.Argument(help="A training run's folder, or its checkpoint.")],
    picture: Annotated[Path, typer.Argument(help="A picture with a face in it.")],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="A PNG or JPEG. [default: NAME.explained.png, here]"),
    ] = None,
    box: Annotated[
        tuple[int, int, int, int] | None,
        typer.Option(metavar="X Y W H", help="The face. [default: the largest one found]"),
    ] = None,
    as_json: Json = False,
) -> None:
    """Draw where a trained model looks, and the cues that it sees."""
    from sdk.box import Box
    from sdk.errors import InputError, needs_extra

    output = output or Path(f"{picture.stem}.explained.png")
    if output.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise InputError(f"Cannot write a picture as {output}; end its name in .png or .jpg.")
    if output.exists() and picture.exists() and output.samefile(picture):
        raise InputError(f"{output} is the picture to explain; give another --output.")
    with needs_extra("train"):
        from train.explain import explain

    explanation = explain(run, picture, box=Box(*box) if box else None)
    explanation.save(output)
    score, towards = explanation.score, explanation.towards
    if as_json:
        panels = [caption for row in explanation.rows for caption in row]
        report = {"score": score, "evidence_for": towards, "box": explanation.box, "panels": panels}
        say_json({"picture": str(output), **report})
        return
    say(f"Wrote {output}; the score is {score:.3f}, so it shows the evidence for {towards}.")
