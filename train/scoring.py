"""Scoring pictures and videos with a PyTorch model, through the runtime's own crop."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from sdk.dataset import Sample
from sdk.labels import Label
from sdk.metrics import equal_error_point
from sdk.preprocess import crop_face, model_input
from train.pictures import Picture
from train.recipes import LivenessRecipe


@torch.no_grad()
def picture_logits(model: nn.Module, recipe: LivenessRecipe, pictures: Sequence[Picture]) -> Tensor:
    device, logits = next(model.parameters()).device, [torch.empty(0)]
    for start in range(0, len(pictures), recipe.batch_size):
        crops = [
            model_input(crop_face(picture.frame_bgr(), picture.box, recipe.crop))
            for picture in pictures[start : start + recipe.batch_size]
        ]
        logits.append(model(torch.from_numpy(np.concatenate(crops)).to(device)).cpu())
    return torch.cat(logits)


def sample_scores(
    model: nn.Module, recipe: LivenessRecipe, pictures: Sequence[Picture]
) -> dict[Sample, float]:
    """Each file's probability of being live. A video's is the mean over its sampled frames."""
    # In 32 bits, every confident score would tie at 1.
    probabilities = picture_logits(model, recipe, pictures).double().sigmoid().tolist()
    frames = defaultdict(list)
    for picture, probability in zip(pictures, probabilities, strict=True):
        frames[picture.sample].append(probability)
    return {sample: float(np.mean(scores)) for sample, scores in frames.items()}


def dev_metrics(
    model: nn.Module, recipe: LivenessRecipe, dev: Sequence[Picture]
) -> dict[str, float]:
    is_live = np.array([picture.sample.label is Label.BONA_FIDE for picture in dev])
    if is_live.all() or not is_live.any():
        return {}
    logits = picture_logits(model, recipe, dev).numpy()
    point = equal_error_point(bona_fide=logits[is_live], attacks=logits[~is_live])
    return {"dev_eer": point.mean_error}
