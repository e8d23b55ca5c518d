"""One picture of why a model scored a face as it did."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch

from sdk.atomic import replacing
from sdk.box import Box
from sdk.bundle import Bundle
from sdk.errors import InputError
from sdk.faces import FaceFinder
from sdk.media import read_image
from sdk.preprocess import Crop, Image, crop_face, model_input
from train.attention import attend
from train.checkpoint import Checkpoint
from train.models.factory import restore_model
from train.models.megc import Megc
from train.recipes import LivenessRecipe

_PANEL_PX, _CAPTION_PX = 256, 26
_SPACES = {"rgb": "RGB", "ycbcr": "YCbCr", "yuv": "YUV", "hsv": "HSV"}


@dataclass(frozen=True)
class Explanation:
    """`rows` holds BGR panels by their captions. `towards` is the side whose evidence is shown."""

    score: float
    towards: str
    box: Box
    rows: list[dict[str, Image]]

    def save(self, path: Path) -> None:
        columns = max(map(len, self.rows))
        height = _CAPTION_PX + _PANEL_PX
        sheet = np.full((len(self.rows) * height, columns * _PANEL_PX, 3), 255, np.uint8)
        for row, panels in enumerate(self.rows):
            for column, (caption, panel) in enumerate(panels.items()):
                x, y = column * _PANEL_PX, row * height + _CAPTION_PX
                sheet[y : y + _PANEL_PX, x : x + _PANEL_PX] = panel
                font = cv2.FONT_HERSHEY_SIMPLEX
                cv2.putText(sheet, caption, (x + 4, y - 8), font, 0.5, (0, 0, 0), 1, cv2.LINE_AA)
        with replacing(path) as draft:
            draft.write_bytes(cv2.imencode(path.suffix, sheet)[1].tobytes())


def explain(run: Path, picture: Path, *, box: Box | None = None) -> Explanation:
    """Explain the largest face that the starter's finder sees, unless a box is given."""
    if run.suffix.lower() == ".fas":
        raise InputError(f"{run} is a bundle, which has no gradients; give the run's folder.")
    checkpoint, frame_bgr = Checkpoint.load(run), read_image(picture)
    recipe = checkpoint.recipe
    if not isinstance(recipe, LivenessRecipe):
        raise InputError(f"{run} is not a liveness model; give the folder of a run that is.")
    box = _face(frame_bgr, picture, box)
    model, crop_bgr = restore_model(checkpoint), crop_face(frame_bgr, box, recipe.crop)
    batch = torch.from_numpy(model_input(crop_bgr))
    with torch.no_grad():
        score = model(batch).double().sigmoid().item()
        cue_maps = model.cue_maps(batch) if isinstance(model, Megc) else {}
    towards = "bona fide" if score >= 0.5 else "attack"
    shown = crop_face(frame_bgr, box, Crop(_PANEL_PX, recipe.context))
    panels = {f"Score {score:.3f}; evidence: {towards}": shown}
    for space, (cam, guided) in attend(model, crop_bgr, towards_live=score >= 0.5).items():
        heat = _coloured(cam / max(cam.max(), 1e-30), cv2.COLORMAP_JET)
        panels[f"Grad-CAM, {_SPACES[space]}"] = cv2.addWeighted(shown, 0.55, heat, 0.45, 0)
        # A few pixels are far brighter than the rest, and would leave them all black.
        bright = max(float(np.quantile(guided, 0.995)), 1e-30)
        panels[f"Guided Grad-CAM, {_SPACES[space]}"] = _coloured(guided / bright, cv2.COLORMAP_BONE)
    cues = {
        f"{cue.capitalize()}, 0 to 1": _coloured(found[0].numpy(), cv2.COLORMAP_INFERNO)
        for cue, found in cue_maps.items()
    }
    return Explanation(score, towards, box, [panels, cues] if cues else [panels])


def _face(frame_bgr: Image, picture: Path, box: Box | None) -> Box:
    if box is None:
        faces = FaceFinder(Bundle.load())(frame_bgr)
        if not faces:
            raise InputError(f"No face was found in {picture}; give its place with --box X Y W H.")
        return faces[0].box
    inside = box.intersection(Box(0, 0, frame_bgr.shape[1], frame_bgr.shape[0]))
    if not inside.area:
        raise InputError(
            f"The box {tuple(box)} covers nothing of {picture}; give X Y W H in pixels."
        )
    return inside


def _coloured(values: Image, colour_map: int) -> Image:
    levels = (255 * values.clip(0, 1)).astype(np.uint8)
    return np.asarray(cv2.applyColorMap(cv2.resize(levels, (_PANEL_PX, _PANEL_PX)), colour_map))
