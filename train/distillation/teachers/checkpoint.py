"""One of our own models as a teacher: MC_FBC, MEGC or another student."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn

from sdk.errors import InputError
from train.checkpoint import Checkpoint
from train.distillation.teachers.answers import GRID, Answers, crops_of
from train.models.factory import restore_model
from train.recipes import LivenessRecipe

# Full bilinear pooling has millions of features, far too many to keep for each view.
_MOST_FEATURES = 2048


class CheckpointTeacher:
    """Its features are what its last linear layer reads."""

    def __init__(self, path: Path, device: torch.device) -> None:
        checkpoint = Checkpoint.load(path)
        if not isinstance(checkpoint.recipe, LivenessRecipe):
            raise InputError(f"{path} does not judge liveness, so it cannot teach; leave it out.")
        self.look, self._device = partial(crops_of, crop=checkpoint.recipe.crop), device
        self._model = restore_model(checkpoint).to(device)
        self._classifier = [m for m in self._model.modules() if isinstance(m, nn.Linear)][-1]
        self.context = checkpoint.recipe.context
        self.identity = weights_digest(self._model) + checkpoint.recipe.model_dump_json().encode()
        self.groups: Sequence[str] = checkpoint.data.get("groups", ())

    @torch.no_grad()
    def answer(self, seen: Sequence[Tensor]) -> Answers:
        read: list[Tensor] = []
        with self._classifier.register_forward_pre_hook(lambda _, inputs: read.extend(inputs)):
            logits = self._model(nn.functional.pad(seen[0].to(self._device), (0, 1)))
        features = read[-1][:, :: -(-read[-1].shape[1] // _MOST_FEATURES)]
        return Answers(logits[:, None], features, torch.empty(len(logits), GRID**2, 0))


def weights_digest(model: nn.Module) -> bytes:
    digest = hashlib.sha256()
    for tensor in model.state_dict().values():
        digest.update(tensor.float().cpu().numpy().tobytes())
    return digest.digest()
