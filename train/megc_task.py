"""Teaching MEGC its verdict and its cues. A target of NaN means that no gradient flows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.random import Generator
from torch import Tensor, nn

from sdk.preprocess import Image, model_input
from train.cues.estimators import resized
from train.cues.synthesis import add_moire, paste_face
from train.cues.targets import CueMap, Kind, kind_of
from train.jitter import JitteredExamples
from train.losses import cue_loss, focal_loss
from train.models.megc import map_size
from train.pictures import Picture
from train.recipes import CUES, Cue, MegcRecipe
from train.scoring import dev_metrics
from train.task import Batch

# The cues that are known to be absent. Our reading: a mask or a wax figure is not flat, and
# teaches no cue at all.
_ABSENT: dict[Kind, tuple[Cue, ...]] = {
    "bona_fide": ("reflection", "moire", "boundary"),
    "print": ("depth",),
    "replay": ("depth",),
    "other": (),
}


class MegcTask:
    def __init__(
        self,
        recipe: MegcRecipe,
        train: Sequence[Picture],
        dev: Sequence[Picture],
        maps: Mapping[tuple[Cue, int], CueMap],
    ) -> None:
        self._recipe, self._dev, self._maps = recipe, dev, maps
        self._examples = JitteredExamples(recipe.crop, train)

    def batch(self, rng: Generator) -> Batch:
        """Crops, 1:1 bona fide and attack; their labels; and (N, cues, side, side) targets."""
        is_live = np.arange(self._recipe.batch_size) % 2 == 0
        side, crops = map_size(self._recipe), []
        targets = np.full((len(is_live), len(CUES), side, side), np.nan, np.float32)
        for live, target in zip(is_live, targets, strict=True):
            crop_bgr, known = self._example(rng, side, live=live)
            for cue, values in known.items():
                target[CUES.index(cue)] = values
            if rng.random() < 0.5:
                crop_bgr, target[:] = crop_bgr[:, ::-1], target[..., ::-1]
            crops.append(model_input(crop_bgr))
        return np.concatenate(crops), is_live.astype(np.float32), targets

    def loss(self, outputs: tuple[Tensor, dict[str, Tensor]], targets: Sequence[Tensor]) -> Tensor:
        """L = 10·L_cls + 0.1·(L_depth + L_reflection + L_moiré + L_boundary), by default."""
        (logits, maps), (is_live, wanted), recipe = outputs, targets, self._recipe
        verdict = focal_loss(logits, is_live, gamma=recipe.focal_gamma).mean()
        cues = sum(cue_loss(maps[cue], wanted[:, n]) for n, cue in enumerate(CUES) if cue in maps)
        return recipe.class_weight * verdict + recipe.cue_weight * cues

    def validate(self, model: nn.Module) -> dict[str, float]:
        return dev_metrics(model, self._recipe, self._dev)

    def _example(
        self, rng: Generator, side: int, *, live: bool
    ) -> tuple[Image, dict[Cue, Image | float]]:
        recipe, view, lot = self._recipe, self._examples.view(rng, live=live), rng.random()
        # Our reading: what is made up counts as flat, and teaches only the cue it was made for.
        if not live and "boundary" in recipe.cues and lot < recipe.composite_share:
            host = self._examples.view(rng, live=True)
            composite, inside = paste_face(attack=view, live=host, rng=rng)
            return composite, {"depth": 0.0, "boundary": resized(inside, side)}
        is_synthetic = "moire" in recipe.cues and recipe.moire_target == "synthetic"
        if not live and is_synthetic and lot > 1 - recipe.composite_share:
            patterned, magnitude = add_moire(self._examples.view(rng, live=True).crop_bgr, rng)
            return patterned, {"depth": 0.0, "moire": resized(magnitude, side).clip(0, 1)}
        known: dict[Cue, Image | float] = dict.fromkeys(_ABSENT[kind_of(view.picture, recipe)], 0.0)
        for cue in recipe.cues:
            if estimated := self._maps.get((cue, id(view.picture))):
                known[cue] = estimated.within(view.region, side)
        return view.crop_bgr, known
