"""Describing a bundle, for `fas-edge inspect`."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from deploy.site.calibration_text import standing
from sdk.bundle import FORMAT_VERSION, Bundle


def describe(bundle: Bundle) -> dict[str, Any]:
    provenance = copy.deepcopy(dict(bundle.provenance))
    data = provenance["liveness"]["data"]
    data["groups"] = len(data["groups"])
    calibration = bundle.calibration_for(bundle.policy.window)
    calibrations = [asdict(entry) for entry in bundle.calibrations]
    for entry in calibrations:
        entry["report"]["groups"] = len(entry["report"].get("groups", ()))
    return {
        "format_version": FORMAT_VERSION,
        "model_id": bundle.model_id,
        "precision": bundle.precision,
        "threshold": calibration and calibration.threshold,
        "certified": bool(calibration and calibration.certified),
        "standing": threshold_standing(bundle, bundle.policy.window),
        **{name: asdict(getattr(bundle, name)) for name in ("crop", "finder", "policy", "gates")},
        "calibrations": calibrations,
        "members": {
            name: {"bytes": len(content), "sha256": bundle.hashes[name]}
            for name, content in bundle.members.items()
        },
        "provenance": provenance,
    }


def threshold_standing(bundle: Bundle, window: int) -> str | None:
    """What the threshold that serves this window promises; `None` when there is none."""
    calibration = bundle.calibration_for(window)
    if calibration is None:
        return None
    if calibration.window != window:
        return "uncertified (measured on single frames)"
    return standing(calibration.report)


def description_lines(description: dict[str, Any]) -> Iterator[str]:
    liveness, crop = description["provenance"]["liveness"], description["crop"]
    recipe, data, threshold = liveness["recipe"], liveness["data"], description["threshold"]
    rows = {
        "Model": f"{description['model_id']}, {description['precision'].upper()}",
        "Recipe": f"{recipe['model']} on {recipe['trunk']}, {liveness['step']} steps, "
        f"seed {recipe['seed']}",
        "Input": f"{crop['size_px']} px, showing {crop['context']} times the face",
        "Window": f"{description['policy']['window']} frames",
        "Threshold": f"{threshold:.4f}, {description['standing']}"
        if threshold
        else "none; run fas-edge calibrate",
        "Trained on": ", ".join(f"{count} {kind}" for kind, count in data["samples"].items()),
        "Data terms": recipe["data_terms"] or "not stated",
        "Members": ", ".join(
            f"{name} ({member['bytes'] / 1e6:.1f} MB)"
            for name, member in description["members"].items()
        ),
    }
    return (f"{name:<11} {text}" for name, text in rows.items())
