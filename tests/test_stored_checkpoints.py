import json

import numpy as np
import pytest
import torch

from sdk import Box
from sdk.preprocess import crop_face, model_input
from tests.stored import FORMAT_1, drawing
from train.checkpoint import Checkpoint
from train.models.factory import restore_model
from train.optimisers import build_optimiser

RECORDED_LOGITS = json.loads((FORMAT_1 / "checkpoints.json").read_text())


@pytest.mark.parametrize("name", RECORDED_LOGITS)
def test_a_format_1_checkpoint_opens_whole_and_scores_as_it_did(name):
    stored = torch.load(FORMAT_1 / f"{name}.pt", weights_only=True)

    checkpoint = Checkpoint.load(FORMAT_1 / f"{name}.pt")

    assert stored["format_version"] == 1
    assert stored["recipe"].items() <= checkpoint.recipe.model_dump().items()
    for part in ("step", "data", "metrics"):
        assert getattr(checkpoint, part) == stored[part]
    crops = [crop_face(f, Box(*box), checkpoint.recipe.crop) for f, box in map(drawing, range(4))]
    logits = restore_model(checkpoint)(torch.from_numpy(np.vstack(list(map(model_input, crops)))))
    assert logits.tolist() == pytest.approx(RECORDED_LOGITS[name], abs=5e-3)


@pytest.mark.parametrize("name", ["student", "mc-fbc"])
def test_a_format_1_checkpoint_still_fits_the_optimiser_that_resumes_it(name):
    checkpoint = Checkpoint.load(FORMAT_1 / f"{name}.pt")
    model = restore_model(checkpoint)
    optimiser = build_optimiser(model, checkpoint.recipe)

    model.load_state_dict(checkpoint.progress["model"])
    optimiser.load_state_dict(checkpoint.progress["optimiser"])

    assert optimiser.state
    for parameter, state in optimiser.state.items():
        assert state["exp_avg"].shape == parameter.shape
