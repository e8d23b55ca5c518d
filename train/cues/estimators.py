"""Training the networks that label cues, on synthetic pairs made from bona fide pictures."""

from __future__ import annotations

import logging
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
from sdk.errors import InputError, LivenessError
from sdk.preprocess import Crop, Image
from train.camera_effects import tone
from train.checkpoint import FILE_NAME
from train.cues.networks import Demoireing, MoireEstimator, UNet
from train.cues.synthesis import add_moire, add_reflection, moire_magnitude
from train.jitter import View, view_of
from train.loop import fit, starting_point
from train.pictures import Pool
from train.recipes import EstimatorRecipe, MegcRecipe
from train.task import Batch

# Cues are labelled at the paper's size, whatever size the model then sees.
LABELLING_PX = 256
_PATCH_PX = 64
_BATCH_SIZE = 16
_UNTOUCHED_SHARE = 0.25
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

    def reflection(self) -> Labeller:
        """Our reading: the grey reflection layer. Unless the user has a network, it is our own."""
        if self.recipe.reflection_model:
            separate, side_px = onnx_network(self.recipe.reflection_model), LABELLING_PX
        else:
            separate = self._trained("reflection", lambda: UNet(1, levels=3), self._reflection_pair)
            side_px = _PATCH_PX
        return lambda view, side: resized(
            separate(_rgb(resized(view.crop_bgr, side_px))).mean(2), side
        )

    def moire(self, name: str) -> Labeller:
        """The paper's estimator, saved under `name`."""
        demoire = self._demoire

        def stacked(picture_bgr: Image) -> Image:
            return np.dstack([_rgb(picture_bgr), demoire(_rgb(picture_bgr))])

        def pair(rng: Generator) -> tuple[Image, Image]:
            _, patterned, magnitude = self._patterned_patch(rng)
            return stacked(patterned), resized(magnitude, _PATCH_PX // 8)[..., None]

        estimate = self._trained(name, MoireEstimator, pair)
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
            return _rgb(patterned), _rgb(clean)

        return self._trained("demoireing", Demoireing, pair)

    def _crop(self, rng: Generator, size_px: int) -> Image:
        return view_of(self.bona_fide.draw(rng), Crop(size_px, self.recipe.context)).crop_bgr

    def _patterned_patch(self, rng: Generator) -> tuple[Image, Image, Image]:
        top, left = rng.integers(0, LABELLING_PX - _PATCH_PX + 1, 2)
        clean = self._crop(rng, LABELLING_PX)[top : top + _PATCH_PX, left : left + _PATCH_PX]
        if rng.random() < _UNTOUCHED_SHARE:
            return clean, clean, np.zeros(clean.shape[:2], np.float32)
        return clean, *add_moire(clean, rng)

    def _reflection_pair(self, rng: Generator) -> tuple[Image, Image]:
        seen = resized(self._crop(rng, LABELLING_PX), _PATCH_PX)
        # Without dim and tinted walls among the clean pictures, any such wall reads as haze.
        seen = tone(seen, gain=rng.uniform(0.35, 1.15) * np.exp(rng.normal(0, 0.08, 3)))
        layer = np.zeros(seen.shape[:2], np.float32)
        if rng.random() >= _UNTOUCHED_SHARE:
            room = cv2.resize(self.bona_fide.draw(rng).frame_bgr(), (_PATCH_PX, _PATCH_PX))
            seen, layer = add_reflection(seen, np.rot90(room, int(rng.integers(4))).copy(), rng)
        return _rgb(seen), layer[..., None]

    def _trained(self, name: str, build: Callable[[], nn.Module], pairs: Pairs) -> Network:
        recipe = EstimatorRecipe(
            steps=self.recipe.estimator_steps, learning_rate=3e-3, keep="last", precision="fp32"
        )
        path = self.folder / name / FILE_NAME
        torch.manual_seed(recipe.seed)
        model, checkpoint = build(), starting_point(path, recipe, {})
        if checkpoint.step < recipe.steps:
            _log.info("Training the %s network on synthetic pairs.", name)
            task = _Regression(pairs)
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

    def batch(self, rng: Generator) -> Batch:
        parts = zip(*(self.pairs(rng) for _ in range(_BATCH_SIZE)), strict=True)
        return tuple(np.stack(part).astype(np.float32).transpose(0, 3, 1, 2) for part in parts)

    def loss(self, outputs: Tensor, targets: Sequence[Tensor]) -> Tensor:
        return (outputs - targets[0]).square().sum((1, 2, 3)).mean()

    def validate(self, model: nn.Module) -> dict[str, float]:
        return {}


def onnx_network(path: str) -> Network:
    """A user's frozen network, from (1, 3, H, W) RGB in [0, 1] to the same, at any size."""
    try:
        model = OnnxModel(Path(path).read_bytes())
        for side in (_PATCH_PX, LABELLING_PX):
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
