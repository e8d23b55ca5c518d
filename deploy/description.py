"""Describing a bundle, for `fas-edge inspect`."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from sdk.bundle import FORMAT_VERSION, Bundle


def describe(bundle: Bundle) -> dict[str, Any]:
    provenance = copy.deepcopy(dict(bundle.provenance))
    data = provenance["liveness"]["data"]
    data["groups"] = len(data["groups"])
    calibration = bundle.calibration_for(bundle.policy.window)
    return {
        "format_version": FORMAT_VERSION,
        "model_id": bundle.model_id,
        "precision": bundle.precision,
        "threshold": calibration and calibration.threshold,
        "certified": bool(calibration and calibration.certified),
        **{name: asdict(getattr(bundle, name)) for name in ("crop", "finder", "policy", "gates")},
        "calibrations": [asdict(entry) for entry in bundle.calibrations],
        "members": {
            name: {"bytes": len(content), "sha256": bundle.hashes[name]}
            for name, content in bundle.members.items()
        },
        "provenance": provenance,
    }


def description_lines(description: dict[str, Any]) -> Iterator[str]:
    liveness, crop = description["provenance"]["liveness"], description["crop"]
    recipe, data, threshold = liveness["recipe"], liveness["data"], description["threshold"]
    standing = "certified" if description["certified"] else "uncertified"
    rows = {
        "Model": f"{description['model_id']}, {description['precision'].upper()}",
        "Recipe": f"{recipe['model']} on {recipe['trunk']}, {liveness['step']} steps, "
        f"seed {recipe['seed']}",
        "Input": f"{crop['size_px']} px, showing {crop['context']} times the face",
        "Window": f"{description['policy']['window']} frames",
        "Threshold": f"{threshold:.4f}, {standing}"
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
