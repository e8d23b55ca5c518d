import json

import cv2
import numpy as np
import pytest
import torch
from torch import nn
from typer.testing import CliRunner

from deploy.cli.main import program
from sdk import InputError
from sdk.media import DEMO_FOLDER
from tests.scenes import EMPTY_ROOM
from tests.tiny import tiny_recipe
from train import run
from train.attention import attend
from train.models.colour import ColourStreams

PICTURE = DEMO_FOLDER / "astronaut.jpg"


class FakeModel(nn.Module):
    """Red in the first stream speaks for live, and Cb in the second for an attack."""

    def __init__(self):
        super().__init__()
        self.colours = ColourStreams(["rgb", "ycbcr"], mean=[0.6] * 3, deviation=[1.0] * 3)
        self.trunk = nn.Sequential(nn.ReLU(), nn.AvgPool2d(4))

    def forward(self, crops_bgrx):
        features = self.trunk(torch.cat(self.colours(crops_bgrx)))
        return (features[0, 0].mean() - features[1, 1].mean())[None]


@pytest.mark.parametrize(
    ("towards_live", "space", "silent", "corner"),
    [(True, "rgb", "ycbcr", np.s_[:10, :10]), (False, "ycbcr", "rgb", np.s_[-10:, -10:])],
)
def test_attention_falls_on_what_the_model_uses(towards_live, space, silent, corner):
    crop_bgr = np.zeros((32, 32, 3), np.uint8)
    crop_bgr[:8, :8], crop_bgr[-8:, -8:] = (0, 0, 255), (255, 0, 0)

    attention = attend(FakeModel(), crop_bgr, towards_live=towards_live)

    for found in attention[space]:
        assert found[corner].sum() == pytest.approx(found.sum()) and found.any()
    assert not any(found.any() for found in attention[silent])


def explain(*arguments):
    return CliRunner().invoke(program(), ["explain", *map(str, arguments)], catch_exceptions=False)


@pytest.mark.parametrize(
    ("preset", "panels", "rows", "columns"),
    [("student", 3, 1, 3), ("mc-fbc-vgg16", 5, 1, 5), ("megc", 9, 2, 5)],
)
def test_explain_draws_each_stream_and_cue(preset, panels, rows, columns, tiny_dataset, tmp_path):
    run.train(tiny_recipe(preset), tiny_dataset, tmp_path, device="cpu")

    report = json.loads(explain(tmp_path, PICTURE, "-o", tmp_path / "why.png", "--json").stdout)

    assert len(report["panels"]) == panels and 0 < report["score"] < 1
    assert cv2.imread(report["picture"]).shape == (282 * rows, 256 * columns, 3)


def test_explain_names_what_it_cannot_use(tiny_run, tmp_path):
    room, output = tmp_path / "room.png", tmp_path / "why.png"
    cv2.imwrite(str(room), EMPTY_ROOM)
    for arguments, message in [
        ((tiny_run, room, "-o", output), "No face was found"),
        ((tiny_run, room, "-o", output, "--box", 900, 0, 9, 9), "covers nothing"),
        ((tiny_run, room, "-o", room), "is the picture to explain"),
        ((tiny_run, room, "-o", tiny_run / "checkpoint.pt"), "end its name in .png"),
        ((tiny_run / "model.fas", room, "-o", output), "has no gradients"),
    ]:
        with pytest.raises(InputError, match=message):
            explain(*arguments)
    assert not output.exists()
