from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from deploy.cli.options import BundleOption, Json
from deploy.cli.output import complain, printable, say_json
from deploy.cli.site import options

if TYPE_CHECKING:
    from deploy.site.recording import Clip, Recorder
    from sdk.dataset import Sample

_USUAL_APCER = 0.05


def record(
    folder: Annotated[Path, typer.Argument(help="The dataset folder to start or add to.")],
    bona_fide: Annotated[bool, typer.Option("--bona-fide", help="Record real people.")] = False,
    attack: Annotated[
        str | None, typer.Option(metavar="SPECIES", help="Record attacks: print, replay...")
    ] = None,
    camera: Annotated[
        str, typer.Option(help="A camera number, video file, RTSP URL, csi://N or pipeline.")
    ] = "0",
    group: Annotated[
        str | None, typer.Option(help="Record one clip of this person or instrument, unprompted.")
    ] = None,
    split: Annotated[str, typer.Option(help="File the clips under train, dev or test.")] = "",
    seconds: Annotated[float, typer.Option(min=0.1, max=60, help="Each clip's length.")] = 3.0,
    max_apcer: options.MaxApcer = None,
    max_bpcer: options.MaxBpcer = None,
    confidence: options.Confidence = 0.95,
    bundle: BundleOption = None,
    preview: Annotated[bool, typer.Option(help="Show a window, if there is a display.")] = True,
    as_json: Json = False,
) -> None:
    """Record labelled clips, counting down the trials that a target needs (APCER 5% unless set)."""
    from deploy.site.recording import Recorder, require_name
    from deploy.site.scoring import Scorer
    from sdk import Camera, InputError
    from sdk.bundle import Bundle
    from sdk.labels import Label, label_named, parse_split
    from sdk.targets import Targets

    if bona_fide == (attack is not None):
        raise InputError("Say what the camera will see: either --bona-fide or --attack SPECIES.")
    species = "" if attack is None else require_name(attack).lower()
    if label_named(species) is Label.BONA_FIDE:
        raise InputError(f"{attack} is no attack; use --bona-fide, or a species such as print.")
    if max_apcer is None and max_bpcer is None:
        max_apcer = _USUAL_APCER
    targets = Targets(max_apcer, max_bpcer, confidence)
    scorer = Scorer(Bundle.load(bundle))
    recorder = Recorder(folder, scorer, species=species, split=parse_split(split, "--split"))
    planned = _asked(recorder, species) if group is None else [recorder.plan(group)]
    clips = []
    with Camera(camera) as source, suppress(KeyboardInterrupt, typer.Abort):
        if group is None:
            _tell_progress(recorder.progress(targets))
        for sample in planned:
            clip = recorder.film(source, sample, seconds=seconds, preview=preview)
            if clip is None:
                problem = f"No face appeared on {source.name}, so nothing was saved; check its aim."
                if group is not None:
                    raise InputError(problem)
                complain(problem)
            else:
                clips.append(_described(clip))
                _tell_progress(recorder.progress(targets))
            if source.ended or (clip and clip.stopped):
                break
    if as_json:
        say_json({"folder": str(folder), "clips": clips, "trials": recorder.progress(targets)})


def _asked(recorder: Recorder, species: str) -> Iterator[Sample]:
    """A clip for each answer. A name that was used before adds to that group."""
    from sdk import LivenessError

    subject = f"{species} instrument" if species else "person"
    _tell(f"Press Enter for each new {subject}, or type a name to reuse or choose one. q stops.")
    while True:
        name = typer.prompt(f"Next {subject}", default=recorder.new_group(), err=True).strip()
        if name.lower() == "q":
            return
        try:
            yield recorder.plan(name)
        except LivenessError as error:
            complain(str(error))


def _described(clip: Clip) -> dict[str, Any]:
    path, reason = clip.sample.path, clip.outcome.reason
    _tell(f"Saved {path} ({clip.frames} frames).")
    if reason:
        effect = "is no trial" if clip.sample.species else "counts as a rejection"
        _tell(f"It was undecided ({reason.replace('_', ' ')}), so it {effect}.")
    return {
        "path": str(path),
        "group": clip.sample.group,
        "frames": clip.frames,
        "undecided": reason or None,
    }


def _tell_progress(rows: list[dict[str, Any]]) -> None:
    from sdk.targets import percent

    for row in rows:
        line = f"  {row['kind'].replace('bona_fide', 'bona fide')}: {row['trials']}"
        if row["target"] is None:
            _tell(f"{line} so far")
        else:
            measure = "BPCER" if row["kind"] == "bona_fide" else "APCER"
            left = f"{row['missing']} more needed" if row["missing"] else "enough"
            _tell(
                f"{line} of {row['needed']} trials, {left} for {measure} {percent(row['target'])}"
            )


def _tell(line: str) -> None:
    # Beside the prompts, which leaves standard output to --json.
    typer.echo(printable(line), err=True)
