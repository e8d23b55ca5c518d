from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from deploy.cli.options import Json
from deploy.cli.output import say, say_json
from deploy.cli.site import options


def import_dataset(
    name: Annotated[
        str,
        typer.Argument(
            help="oulu-npu, casia-mfsd, replay-attack, celeba-spoof, msu-ussa, 3dmad, wffd-v, "
            "or plain for our own folders or CSV."
        ),
    ],
    root: Annotated[Path, typer.Argument(help="Where your licensed copy is unpacked.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="[default: NAME.csv]")
    ] = None,
    protocol: Annotated[str, typer.Option(help="A published protocol, such as 3.1.")] = "",
    fold: Annotated[
        str | None, typer.Option(metavar="K/N", help="Split unsplit data by group, as in 1/5.")
    ] = None,
    dev_share: Annotated[
        float | None,
        typer.Option(
            parser=options.parse_rate, metavar="RATE", help="Move this share of train to dev."
        ),
    ] = None,
    skip_missing: Annotated[
        bool, typer.Option("--skip-missing", help="Leave out listed files that are absent.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace an existing CSV.")] = False,
    live_label: options.LiveLabel = None,
    as_json: Json = False,
) -> None:
    """List a public dataset that you hold as a CSV, which every command reads."""
    from deploy.site import importing
    from sdk import InputError

    output = output or Path(f"{name.lower()}.csv")
    options.require_new_file(output, (".csv",), root)
    if output.exists() and not force:
        raise InputError(f"{output} exists; choose another --output, or replace it with --force.")
    samples = options.asking_for_live_label(
        lambda live: importing.read_layout(name, root, protocol=protocol, live_label=live),
        live_label,
    )
    samples = importing.present(samples, skip_missing=skip_missing)
    if fold:
        samples = importing.with_fold(samples, fold)
    if dev_share:
        samples = importing.with_dev(samples, dev_share)
    importing.write_dataset(samples, output)
    counts: dict[str, Counter[str]] = {}
    for sample in samples:
        kinds = counts.setdefault(sample.split or "unsplit", Counter())
        kinds[sample.species or sample.label.value] += 1
    if as_json:
        say_json({"csv": str(output), "files": len(samples), "splits": counts})
        return
    say(f"Wrote {output}, listing {len(samples)} files.")
    for split, kinds in counts.items():
        say(f"  {split}: {', '.join(f'{count} {kind}' for kind, count in sorted(kinds.items()))}")
