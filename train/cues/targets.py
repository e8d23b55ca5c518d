"""Labelling real pictures with depth, reflection and moiré, once, and keeping the maps on disk."""

from __future__ import annotations

import hashlib
import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

import cv2
import numpy as np
import torch
from tqdm import tqdm

from sdk.atomic import replacing
from sdk.box import Box
from sdk.errors import InputError
from sdk.labels import Label
from sdk.preprocess import Crop, Image
from train import distributed
from train.cues.depth import LandmarkDepth, dome_depth
from train.cues.estimators import LABELLING_PX, Estimators, Labeller, onnx_network, resized
from train.jitter import JitteredExamples, view_of
from train.pictures import Picture
from train.recipes import Cue, MegcRecipe

_STORED_PX = 64
# Raise this when the estimators change, so that maps kept by an earlier release are made again.
_DESIGN = 2
_log = logging.getLogger(__name__)

Kind = Literal["bona_fide", "print", "replay", "other"]


class CueMap(NamedTuple):
    """A map of one region of a frame."""

    region: Box
    values: Image

    def within(self, region: Box, side: int) -> Image:
        """The map of a nearby region, so that it is jittered just as the picture was."""
        scale = _STORED_PX / self.region.w
        zoom, offset = region.w / self.region.w, np.subtract(region[:2], self.region[:2]) * scale
        move = np.column_stack([zoom * np.eye(2), offset + (zoom - 1) / 2])
        moved = cv2.warpAffine(
            self.values.astype(np.float32),
            move,
            (_STORED_PX, _STORED_PX),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        return resized(moved, side)


def kind_of(picture: Picture, recipe: MegcRecipe) -> Kind:
    if picture.sample.label is Label.BONA_FIDE:
        return "bona_fide"
    words: dict[Kind, list[str]] = {
        "other": recipe.solid_species,
        "replay": recipe.replay_species,
        "print": recipe.print_species,
    }
    species = picture.sample.species
    return next((kind for kind in words if any(w.lower() in species for w in words[kind])), "other")


def require_cue_models(recipe: MegcRecipe) -> None:
    """Fail at once, not after reading the data, when a model file is missing or unusable."""
    if "depth" in recipe.cues and recipe.depth_target == "landmarks":
        if not Path(recipe.landmark_model).is_file():
            raise InputError(
                f"The depth cue needs a 3D landmark model, and landmark_model is "
                f"{recipe.landmark_model!r}; add --set landmark_model=face_landmark.tflite "
                "(docs/methods.md says where it is), or --set depth_target=dome for a stand-in."
            )
        LandmarkDepth(recipe.landmark_model)
    for path in filter(None, (recipe.reflection_model, recipe.demoire_model)):
        onnx_network(path)


def label_cues(
    recipe: MegcRecipe, pictures: Sequence[Picture], folder: Path, device: torch.device
) -> dict[tuple[Cue, int], CueMap]:
    """The estimated maps, by cue and `id(picture)`."""

    def of_kind(*kinds: Kind) -> list[Picture]:
        return [picture for picture in pictures if kind_of(picture, recipe) in kinds]

    if others := sorted({picture.sample.species for picture in of_kind("other")}):
        _log.warning(
            "No cue is taught on %s; if it is flat, list it in print_species or replay_species.",
            ", ".join(others),
        )
    bona_fide = JitteredExamples(recipe.crop, pictures).bona_fide
    listing = [
        (p.sample.path.name, p.sample.path.stat().st_size, p.box, kind_of(p, recipe))
        for p in pictures
    ]
    folder /= _digest(repr([listing, recipe.context, recipe.estimator_steps, _DESIGN]).encode())
    estimators = Estimators(recipe, bona_fide, folder, device)
    jobs: dict[Cue, tuple[list[Picture], str, Callable[[], Labeller]]] = {}
    if "depth" in recipe.cues:
        if recipe.depth_target == "dome":
            jobs["depth"] = of_kind("bona_fide"), "dome", lambda: dome_depth
        else:
            name = _named("depth", recipe.landmark_model)
            jobs["depth"] = of_kind("bona_fide"), name, lambda: LandmarkDepth(recipe.landmark_model)
    if "reflection" in recipe.cues:
        stem = "reflection" if recipe.reflection_pretrained else "reflection-from-scratch"
        layer = _named(stem, recipe.reflection_model)
        jobs["reflection"] = of_kind("print", "replay"), layer, lambda: estimators.reflection(layer)
    if "moire" in recipe.cues and recipe.moire_target != "synthetic":
        moire = _named(f"moire-{recipe.moire_target}", recipe.demoire_model)
        if recipe.moire_target == "estimated":
            jobs["moire"] = of_kind("replay"), moire, lambda: estimators.moire(moire)
        else:
            jobs["moire"] = of_kind("replay"), moire, estimators.moire_residual
    crop = Crop(LABELLING_PX, recipe.context)
    maps: dict[tuple[Cue, int], CueMap] = {}
    for cue, (subjects, name, prepare) in jobs.items():
        if subjects:
            found = _kept_maps(folder / f"{name}.npz", subjects, crop, prepare)
            maps |= {(cue, id(p)): cue_map for p, cue_map in zip(subjects, found, strict=True)}
    return maps


def _kept_maps(
    path: Path, pictures: Sequence[Picture], crop: Crop, prepare: Callable[[], Labeller]
) -> list[CueMap]:
    def read() -> list[CueMap]:
        # A missing or damaged file is simply made again.
        with suppress(Exception), np.load(path) as stored:
            pairs = zip(stored["regions"].tolist(), stored["values"], strict=True)
            return [CueMap(Box(*region), values) for region, values in pairs]
        return []

    if maps := distributed.from_first(read):
        return maps
    label = prepare()

    def write() -> list[CueMap]:
        made = []
        for picture in tqdm(pictures, desc=path.stem, unit="face", disable=None, leave=False):
            view = view_of(picture, crop)
            made.append(CueMap(view.region, label(view, _STORED_PX).clip(0, 1).astype(np.float16)))
        if unlabelled := sum(np.isnan(cue_map.values).any() for cue_map in made):
            _log.warning("%d of %d faces got no %s map.", unlabelled, len(made), path.stem)
        with replacing(path) as draft:
            np.savez(draft, regions=[m.region for m in made], values=[m.values for m in made])
        return made

    return distributed.from_first(write)


def _named(name: str, model_path: str) -> str:
    return f"{name}-{_digest(Path(model_path).read_bytes())}" if model_path else name


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]
