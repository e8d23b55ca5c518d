"""One of our own models as a teacher: MC_FBC, MEGC or another student."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from sdk.errors import InputError
from sdk.preprocess import model_input
from train.checkpoint import Checkpoint
from train.distillation.teachers.answers import GRID, Answers
from train.models.factory import restore_model
from train.recipes import LivenessRecipe
from train.scenes import Scene

# Full bilinear pooling has millions of features, far too many to keep for each view.
_MOST_FEATURES = 2048


class CheckpointTeacher:
    """Its features are what its last linear layer reads."""

    def __init__(self, path: Path, device: torch.device) -> None:
        checkpoint = Checkpoint.load(path)
        if not isinstance(checkpoint.recipe, LivenessRecipe):
            raise InputError(f"{path} does not judge liveness, so it cannot teach; leave it out.")
        self._crop, self._device = checkpoint.recipe.crop, device
        self._model = restore_model(checkpoint).to(device)
        self._classifier = [m for m in self._model.modules() if isinstance(m, nn.Linear)][-1]
        self.context = self._crop.context
        self.identity = weights_digest(self._model) + checkpoint.recipe.model_dump_json().encode()
        self.groups: Sequence[str] = checkpoint.data.get("groups", ())

    @torch.no_grad()
    def __call__(self, scenes: Sequence[Scene]) -> Answers:
        crops = np.concatenate([model_input(scene.crop(self._crop)) for scene in scenes])
        read: list[Tensor] = []
        with self._classifier.register_forward_pre_hook(lambda _, inputs: read.extend(inputs)):
            logits = self._model(torch.from_numpy(crops).to(self._device))
        features = read[-1][:, :: -(-read[-1].shape[1] // _MOST_FEATURES)]
        no_cells = np.empty((len(scenes), GRID**2, 0))
        return Answers(logits[:, None].cpu().numpy(), features.cpu().numpy(), no_cells)


def weights_digest(model: nn.Module) -> bytes:
    digest = hashlib.sha256()
    for tensor in model.state_dict().values():
        digest.update(tensor.float().cpu().numpy().tobytes())
    return digest.digest()
