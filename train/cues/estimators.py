"""Training the networks that label cues, on synthetic pairs made from bona fide pictures."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeAlias

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from sdk.backends.onnx import OnnxModel
from sdk.box import Box
from sdk.errors import InputError, LivenessError
from sdk.preprocess import Crop, Image
from train.checkpoint import FILE_NAME
from train.cues.lookalikes import cluttered, recorded, regraded, relit
from train.cues.networks import (
    WINDOW_PX,
    CueNetwork,
    Demoireing,
    MoireEstimator,
    ReflectionEstimator,
)
from train.cues.synthesis import (
    FULL_REFLECTION_LEVELS,
    add_moire,
    add_reflection,
    add_screen_moire,
    moire_magnitude,
)
from train.jitter import View, view_of
from train.loop import fit, starting_point
from train.pictures import Pool
from train.recipes import MOBILE_TRUNK, EstimatorRecipe, MegcRecipe
from train.task import Batch

# Cues are labelled at the paper's size, whatever size the model then sees.
LABELLING_PX = 256
_REFLECTION_PX = 96
_BATCH_SIZE = 16
_UNREFLECTED_SHARE = 0.25
_GRATINGS_SHARE = 0.35
_log = logging.getLogger(__name__)

# From one (H, W, channels) picture, RGB in [0, 1], to another.
Network: TypeAlias = Callable[[Image], Image]
Pairs: TypeAlias = Callable[[Generator], tuple[Image, Image]]
Labeller: TypeAlias = Callable[[View, int], Image]


@dataclass
class Estimators:
    recipe: MegcRecipe
    bona_fide: Pool
    folder: Path
    device: torch.device

    def reflection(self, name: str) -> Labeller:
        """Our reading: the grey reflection layer. Unless the user has a network, it is our own."""
        if self.recipe.reflection_model:
            separate = onnx_network(self.recipe.reflection_model)
            gain = 255 / FULL_REFLECTION_LEVELS
            return lambda view, side: resized(gain * separate(_rgb(view.crop_bgr)).mean(2), side)
        estimate = self._trained(name, self._reflection_network, self._reflection_pair, effort=2.5)

        def label(view: View, side: int) -> Image:
            picture = _rgb(resized(view.crop_bgr, _REFLECTION_PX))
            # Only what is also found in the mirror image counts.
            found = np.minimum(estimate(picture), estimate(picture[:, ::-1].copy())[:, ::-1])
            return resized(found[..., 0], side)

        return label

    def moire(self, name: str) -> Labeller:
        """The paper's estimator, saved under `name`."""
        demoire = self._demoire

        def stacked(picture_bgr: Image) -> Image:
            return np.dstack([_rgb(picture_bgr), demoire(_rgb(picture_bgr))])

        def pair(rng: Generator) -> tuple[Image, Image]:
            _, patterned, magnitude = self._patterned_patch(rng)
            return stacked(patterned), resized(magnitude, WINDOW_PX // 8)[..., None]

        estimate = self._trained(name, MoireEstimator, pair, effort=0.2)
        return lambda view, side: resized(estimate(stacked(view.crop_bgr))[..., 0], side)

    def moire_residual(self) -> Labeller:
        """The paper's simpler variant: whatever demoiréing takes away."""
        demoire = self._demoire

        def label(view: View, side: int) -> Image:
            picture = _rgb(view.crop_bgr)
            return resized(moire_magnitude(255 * (picture - demoire(picture))), side)

        return label

    @cached_property
    def _demoire(self) -> Network:
        if self.recipe.demoire_model:
            return onnx_network(self.recipe.demoire_model)

        def pair(rng: Generator) -> tuple[Image, Image]:
            clean, patterned, _ = self._patterned_patch(rng)
            return _rgb(patterned), _rgb(patterned) - _rgb(clean)

        return self._trained("demoireing", Demoireing, pair)

    def _reflection_network(self) -> CueNetwork:
        try:
            return ReflectionEstimator(pretrained=self.recipe.reflection_pretrained)
        except InputError as error:
            raise InputError(
                f"Cannot download {MOBILE_TRUNK} for the reflection cue; connect to the internet "
                "once, or add --set reflection_pretrained=false."
            ) from error

    def _crop(self, rng: Generator, size_px: int) -> Image:
        crop = Crop(size_px, min(8.0, self.recipe.context * rng.uniform(0.7, 1.5)))
        picture = self.bona_fide.draw(rng)
        face = picture.box
        # A few dozen faces are soon learnt by heart, and the rooms around them add variety.
        x, y = face.centre + rng.normal(0, 1.0 if rng.random() < 0.3 else 0.15, 2) * face.size
        crop_bgr = view_of(picture, crop, Box.around(x, y, face.w, face.h)).crop_bgr
        return cv2.flip(crop_bgr, 1) if rng.random() < 0.5 else crop_bgr

    def _patterned_patch(self, rng: Generator) -> tuple[Image, Image, Image]:
        """A patch without moiré and with it, under the same grain, and the moiré's map."""
        top, left = rng.integers(0, LABELLING_PX - WINDOW_PX + 1, 2)
        patch = self._crop(rng, LABELLING_PX)[top : top + WINDOW_PX, left : left + WINDOW_PX]
        is_patterned, camera = rng.random() < 0.5, rng.integers(2**32)
        # Where cloth or lettering could explain a pattern, the benefit of the doubt goes to them.
        if rng.random() < (0.2 if is_patterned else 0.5):
            patch = cluttered(patch, rng, size=2.0)
        patch = regraded(patch, rng)
        clean = patterned = recorded(patch, np.random.default_rng(camera))
        if is_patterned:
            add = add_moire if rng.random() < _GRATINGS_SHARE else add_screen_moire
            patterned = recorded(add(patch, rng)[0], np.random.default_rng(camera))
        return clean, patterned, moire_magnitude(cv2.absdiff(patterned, clean))

    def _reflection_pair(self, rng: Generator) -> tuple[Image, Image]:
        seen = resized(self._crop(rng, 2 * _REFLECTION_PX), _REFLECTION_PX)
        if rng.random() < 0.3:
            seen = relit(seen, rng)
        seen = regraded(cluttered(seen, rng) if rng.random() < 0.25 else seen, rng)
        layer = np.zeros(seen.shape[:2], np.float32)
        if rng.random() >= _UNREFLECTED_SHARE:
            room = cv2.resize(self.bona_fide.draw(rng).frame_bgr(), seen.shape[:2])
            seen, layer = add_reflection(seen, np.rot90(room, int(rng.integers(4))).copy(), rng)
        # Shrinking to this size leaves most frames without grain.
        seen = recorded(seen, rng) if rng.random() < 0.3 else seen
        return _rgb(seen), resized(layer.clip(0, 1), len(layer) // 4)[..., None]

    def _trained(
        self, name: str, build: Callable[[], CueNetwork], pairs: Pairs, *, effort: float = 1.0
    ) -> Network:
        """Trained for `effort` times the recipe's steps, unless that has been done."""
        recipe = EstimatorRecipe(
            steps=math.ceil(effort * self.recipe.estimator_steps),
            learning_rate=5e-3,
            trunk_rate_factor=0.25,
            keep="last",
            precision="fp32",
        )
        path = self.folder / name / FILE_NAME
        torch.manual_seed(recipe.seed)
        model, checkpoint = build(), starting_point(path, recipe, {})
        if checkpoint.step < recipe.steps:
            _log.info("Training the %s network on synthetic pairs.", name)
            task = _Regression(pairs, model)
            checkpoint = fit(model, task, checkpoint, path, device=self.device, workers=0)
        model.load_state_dict(checkpoint.weights)
        model.to(self.device).eval()

        @torch.no_grad()
        def network(picture: Image) -> Image:
            batch = torch.from_numpy(picture)[None].permute(0, 3, 1, 2).to(self.device)
            return np.asarray(model(batch)[0].permute(1, 2, 0).cpu())

        return network


@dataclass(frozen=True)
class _Regression:
    pairs: Pairs
    network: CueNetwork

    def batch(self, rng: Generator) -> Batch:
        parts = zip(*(self.pairs(rng) for _ in range(_BATCH_SIZE)), strict=True)
        return tuple(np.stack(part, dtype=np.float32).transpose(0, 3, 1, 2) for part in parts)

    def loss(self, outputs: Tensor, targets: Sequence[Tensor]) -> Tensor:
        return self.network.loss(outputs, targets[0])

    def validate(self, model: nn.Module) -> dict[str, float]:
        return {}


def onnx_network(path: str) -> Network:
    """A user's frozen network, from (1, 3, H, W) RGB in [0, 1] to the same, at any size."""
    try:
        model = OnnxModel(Path(path).read_bytes())
        for side in (WINDOW_PX, LABELLING_PX):
            shape = 1, 3, side, side
            if (found := model(np.zeros(shape, np.float32))[0].shape) != shape:
                raise InputError(f"it turns {shape} into {found}")
    except (OSError, LivenessError) as error:
        raise InputError(
            f"Cannot use {path} ({error}); give an ONNX file that maps (1, 3, H, W) float RGB to "
            "the same shape, for any H and W."
        ) from error
    return lambda picture: model(picture.transpose(2, 0, 1)[None].copy())[0][0].transpose(1, 2, 0)


def resized(picture: Image, side: int) -> Image:
    method = cv2.INTER_AREA if side < len(picture) else cv2.INTER_LINEAR
    return cv2.resize(picture, (side, side), interpolation=method)


def _rgb(picture_bgr: Image) -> Image:
    return np.asarray(picture_bgr[..., ::-1] / np.float32(255))
