"""Teaching a model to tell bona fide faces from attacks."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from sdk.labels import Label
from sdk.metrics import equal_error_point
from sdk.preprocess import crop_face, model_input
from train.examples import Examples
from train.losses import focal_loss
from train.pictures import Picture
from train.recipes import StudentRecipe
from train.task import Batch


class LivenessTask:
    def __init__(
        self, recipe: StudentRecipe, train: Sequence[Picture], dev: Sequence[Picture]
    ) -> None:
        self._recipe = recipe
        self._examples = Examples(recipe, train)
        self._dev = dev

    def batch(self, rng: Generator) -> Batch:
        is_live = np.arange(self._recipe.batch_size) % 2 == 0
        crops = [model_input(self._examples.draw(rng, live=live)) for live in is_live]
        return np.concatenate(crops), is_live.astype(np.float32)

    def loss(self, outputs: Tensor, targets: Sequence[Tensor]) -> Tensor:
        return focal_loss(outputs, targets[0], gamma=self._recipe.focal_gamma).mean()

    def validate(self, model: nn.Module) -> dict[str, float]:
        is_live = np.array([p.sample.label is Label.BONA_FIDE for p in self._dev])
        if is_live.all() or not is_live.any():
            return {}
        device = next(model.parameters()).device
        logits = []
        for start in range(0, len(self._dev), self._recipe.batch_size):
            crops = [
                model_input(crop_face(picture.frame_bgr(), picture.box, self._recipe.crop))
                for picture in self._dev[start : start + self._recipe.batch_size]
            ]
            logits.append(model(torch.from_numpy(np.concatenate(crops)).to(device)).cpu())
        scores = torch.cat(logits).numpy()
        point = equal_error_point(bona_fide=scores[is_live], attacks=scores[~is_live])
        return {"dev_eer": point.mean_error}
