"""Teaching a student one site's recordings, while it keeps what it knew of everywhere else.

The data that it first learned from is not at hand, so its own logits stand in for that data.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from sdk.labels import Label
from sdk.preprocess import model_input
from train.camera_effects import shade
from train.examples import Examples
from train.models.student import Student
from train.pictures import Picture, Pool
from train.recipes import AdaptRecipe
from train.recolouring import borrow_colours, with_face_of
from train.scenes import Scene
from train.scoring import dev_metrics
from train.surroundings import transplant
from train.task import Batch
from train.tuning.imitation import OriginLogits

# Half of a batch is recorded and labelled. The other half is made up, and keeps its old logits.
_MIX = ("bona_fide", "attack", "stranger", "moved", "bona_fide", "attack", "stranger", "simulated")
_OUTSIDER_SHARE = 0.25


class AdaptationTask:
    """`outsiders` are pictures of people from anywhere else. Their labels are not used."""

    def __init__(
        self,
        recipe: AdaptRecipe,
        origin_logits: OriginLogits,
        *,
        train: Sequence[Picture],
        dev: Sequence[Picture],
        outsiders: Sequence[Picture],
    ) -> None:
        self._recipe, self._origin_logits, self._dev = recipe, origin_logits, dev
        self._examples = Examples(recipe.model_copy(update={"simulated_share": 1.0}), train)
        self._recorded = {
            label.value: Pool([p for p in train if p.sample.label is label], balance=1.0)
            for label in (Label.BONA_FIDE, Label.ATTACK)
        }
        self._outsiders = Pool(outsiders)
        self._anywhere = Pool([p for p in (*train, *outsiders) if p.faces])

    def batch(self, rng: Generator) -> Batch:
        kinds = np.resize(np.roll(_MIX, rng.integers(len(_MIX))), self._recipe.batch_size)
        scenes = (self._scene(kind, rng) for kind in kinds)
        crops = np.concatenate([model_input(scene.crop(self._recipe.crop)) for scene in scenes])
        # What the model already gets clearly right is left as it is, so that it changes least.
        lowest = np.where(kinds == "bona_fide", self._recipe.margin, -math.inf)
        highest = np.where(kinds == "attack", -self._recipe.margin, math.inf)
        return crops, self._origin_logits(crops).clip(lowest, highest).astype(np.float32)

    def loss(self, outputs: Tensor, targets: Sequence[Tensor]) -> Tensor:
        # Not squared, or a few mislabelled frames would outweigh the rest.
        return functional.smooth_l1_loss(outputs, targets[0])

    def validate(self, model: nn.Module) -> dict[str, float]:
        return dev_metrics(model, self._recipe, self._dev)

    def _scene(self, kind: str, rng: Generator) -> Scene:
        if kind in self._recorded:
            return self._examples.as_it_is(self._recorded[kind].draw(rng), rng)
        if kind == "stranger":
            return self._stranger(rng)
        return self._examples.scene(rng, live=kind == "moved")

    def _stranger(self, rng: Generator) -> Scene:
        """A face from an attack, off its screen or paper.

        A site has few people, so the easiest lesson would be that everyone else is an attack.
        """
        is_outsider = self._outsiders and rng.random() < _OUTSIDER_SHARE
        people = self._outsiders if is_outsider else self._recorded["attack"]
        guest = self._examples.as_it_is(people.draw(rng), rng)
        host = self._examples.scene(rng, live=True)
        if rng.random() < 0.4:
            return with_face_of(host, guest)
        backdrop = host.bgr
        if rng.random() < 0.4:
            wall = np.full_like(backdrop, rng.uniform(60, 250) * rng.uniform(0.45, 1, 3))
            backdrop = shade(wall, rng, 0.3)
        elif rng.random() < 0.6:
            elsewhere = self._examples.as_it_is(self._anywhere.draw(rng), rng).bgr
            backdrop = cv2.resize(cv2.flip(elsewhere, 0), backdrop.shape[1::-1])
        if rng.random() < 0.5:
            guest = borrow_colours(guest, host, rng.uniform(0.5, 1))
        return host._replace(bgr=transplant(guest.bgr, guest.face, backdrop, host.face))


def freeze_early_layers(model: Student, *, tuned_stages: int) -> None:
    """Leaves the head and the trunk's last `tuned_stages`. The fewer learn, the less is lost."""
    stem_norm, *stages = model.trunk.layers
    for module in (model.trunk.stem, stem_norm, *stages[::-1][tuned_stages:]):
        module.requires_grad_(False)
