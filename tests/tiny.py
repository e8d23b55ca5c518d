"""Each preset, cut down until it trains in a second."""

from train.recipes import MOBILE_TRUNK, load_recipe

_ANY = {"pretrained": False, "size_px": 32, "atoms": 16, "steps": 4, "batch_size": 8}
_PAPER = {**_ANY, "trunk": MOBILE_TRUNK, "optimiser": "adamw", "schedule": "cosine", "keep": "last"}
_PAPER |= {"learning_rate": 0.01}
TINY_MC_FBC = {**_PAPER, "trunk_stride": 4, "logit_gain": 4}
TINY_MEGC = {**_PAPER, "trunk_stride": 16, "size_px": 48, "width": 16, "logit_gain": 1}
TINY_MEGC |= {"depth_target": "dome", "estimator_steps": 2, "reflection_pretrained": False}


def tiny_recipe(preset, **changes):
    if preset == "student":
        return load_recipe(preset, {**_ANY, "trunk_stages": 1, "learning_rate": 0.01, **changes})
    return load_recipe(preset, {**(TINY_MEGC if "megc" in preset else TINY_MC_FBC), **changes})
