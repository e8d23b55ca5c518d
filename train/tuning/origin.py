"""The bundle that a fine-tuning run starts from, and what the run inherits from it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

from sdk.bundle import LIVENESS_FP32, Bundle
from sdk.dataset import Sample
from sdk.errors import BundleError, InputError
from train.export import export
from train.recipes import TuningRecipe, parse_recipe
from train.run import describe_samples

_ARCHITECTURE = ("trunk", "trunk_stages", "size_px", "context", "atoms", "rank", "sparsity")
R = TypeVar("R", bound=TuningRecipe)


def load_origin(path: Path | None) -> Bundle:
    """A bundle, the starter when no path is given, or a training run as `export` would give it."""
    if path is None or path.suffix.lower() == ".fas":
        return Bundle.load(path)
    return export(path).bundle


def inherited_recipe(recipe: R, origin: Bundle) -> R:
    """The recipe with the origin's architecture, and its data's terms before the new data's."""
    before = origin.provenance.get("liveness", {}).get("recipe", {})
    if missing := [name for name in _ARCHITECTURE if name not in before]:
        raise BundleError(
            f"Only a student can be fine-tuned, and this bundle's recipe has no {missing[0]}; "
            "start from the starter, or from a run of `student` or `distill`."
        )
    if recipe.start_from:
        raise InputError(f"{recipe.model} starts from the model in --from; leave start_from out.")
    architecture = {name: before[name] for name in _ARCHITECTURE}
    architecture["trunk_widths"] = before.get("trunk_widths", [])
    for name, value in architecture.items():
        if getattr(recipe, name) not in (value, type(recipe).model_fields[name].default):
            raise InputError(f"The starting model fixes {name} at {value}; leave that setting out.")
    terms = dict.fromkeys(filter(None, (before.get("data_terms"), recipe.data_terms)))
    settings = {**recipe.model_dump(), **architecture, "data_terms": "; ".join(terms)}
    inherited = parse_recipe(settings, origin="of the starting bundle")
    assert isinstance(inherited, type(recipe))
    return inherited


def inherited_data(samples: Sequence[Sample], origin: Bundle) -> dict[str, Any]:
    """Everything that the model will have learned from, so that `calibrate` can refuse it all."""
    liveness = origin.provenance["liveness"]
    before, now = liveness["data"], describe_samples(samples)
    known = set(before["groups"])
    added = describe_samples([sample for sample in samples if sample.fingerprint() not in known])
    stage = {name: liveness[name] for name in ("recipe", "step", "metrics")}
    stage |= {"digest": before["digest"], "sha256": origin.hashes[LIVENESS_FP32]}
    return {
        **before,
        "samples": dict(Counter(before["samples"]) + Counter(added["samples"])),
        **{name: sorted({*before[name], *now[name]}) for name in ("sources", "groups")},
        "digest": now["digest"],
        "earlier_stages": [*before.get("earlier_stages", ()), stage],
    }
