"""Teaching the finder, on collages of faces and face-free pictures."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor, nn

from sdk.errors import DataError
from sdk.faces import TURN_GAIN, decode_faces
from sdk.preprocess import FINDER_STRIDE_PX, finder_size, model_input, shrink_for_finder
from train.collage import Collage, PastedFace
from train.losses import focal_loss
from train.pictures import Picture, Pool
from train.recipes import FinderRecipe
from train.task import Batch

_ASPECTS = (4 / 3, 4 / 3, 1, 1, 16 / 9, 3 / 4, 9 / 16)
_IGNORED = -1.0


class FinderTask:
    def __init__(
        self, recipe: FinderRecipe, train: Sequence[Picture], dev: Sequence[Picture]
    ) -> None:
        self._recipe, self._dev = recipe, dev
        faces = Pool([picture for picture in train if picture.faces])
        face_free = Pool([picture for picture in train if not picture.faces])
        if not (faces and face_free):
            raise DataError(
                f"The finder found {len(faces)} pictures with a face and {len(face_free)} labelled "
                "no_face; it needs both kinds."
            )
        self._collage = Collage(faces, face_free)

    def batch(self, rng: Generator) -> Batch:
        width, height = finder_size(rng.choice(_ASPECTS), 1, self._recipe.area_px)
        frames, targets = [], []
        for _ in range(self._recipe.batch_size):
            frame_bgr, faces = self._collage.compose(width, height, rng)
            frames.append(model_input(frame_bgr))
            targets.append(encode_faces(faces, width, height))
        return np.concatenate(frames), np.stack(targets)

    def loss(self, outputs: tuple[Tensor, Tensor], targets: Sequence[Tensor]) -> Tensor:
        logits, geometry = outputs[0][:, 0], outputs[1]
        presence, weight, wanted = targets[0][:, 0], targets[0][:, 1], targets[0][:, 2:]
        missed = focal_loss(logits, presence.clamp(min=0), gamma=1.5)
        found = (missed * torch.where(presence > 0, weight, presence == 0)).sum()
        # Offsets count relative to the face's size, as they do in IoU.
        shift = (geometry[:, :2] - wanted[:, :2]).abs() / wanted[:, 2:4].exp()
        stretch = (geometry[:, 2:4] - wanted[:, 2:4]).abs()
        turn = (geometry[:, 4] - wanted[:, 4].nan_to_num()).abs() * wanted[:, 4].isfinite()
        placed = (((2 * shift + stretch).sum(1) + turn / 2) * weight).sum()
        return (found + placed) / weight.sum().clamp(min=1)

    def validate(self, model: nn.Module) -> dict[str, float]:
        device = next(model.parameters()).device
        errors: dict[str, list[bool]] = {}
        for picture in self._dev:
            frame_bgr = picture.frame_bgr()
            small = torch.from_numpy(
                model_input(shrink_for_finder(frame_bgr, self._recipe.area_px))
            )
            logits, geometry = (output.cpu().numpy() for output in model(small.to(device)))
            found = decode_faces(logits, geometry, frame_bgr.shape, self._recipe.min_confidence)
            if picture.faces:
                hit = any(face.box.iou(picture.box) > 0.5 for face in found)
                errors.setdefault("dev_missed", []).append(not hit)
            else:
                errors.setdefault("dev_false_alarms", []).append(bool(found))
        return {name: float(np.mean(outcomes)) for name, outcomes in errors.items()}


def encode_faces(faces: Sequence[PastedFace], width: int, height: int) -> NDArray[np.float32]:
    """(7, rows, columns): presence (1, 0 or ignored), the box's weight, the box, the turn.

    Cells near a face's centre must find it. The ring about them learns the box but may give
    either answer.
    """
    rows, columns = height // FINDER_STRIDE_PX, width // FINDER_STRIDE_PX
    target = np.zeros((7, rows, columns), np.float32)
    cell_y, cell_x = np.mgrid[:rows, :columns] + 0.5
    for face in sorted(faces, key=lambda face: (face.required, -face.w * face.h)):
        x, y, w, h = (value / FINDER_STRIDE_PX for value in face[:4])
        dx, dy = x - cell_x, y - cell_y
        reach = np.maximum(np.abs(dx) / max(0.55, w / 5), np.abs(dy) / max(0.55, h / 5))
        core, ring = reach <= 1, (reach <= 1.7) & (target[0] <= 0)
        target[0, ring] = _IGNORED
        if face.required and core.any():
            target[0, core] = 1
            target[1, ring] = 0.25 / math.sqrt(ring.sum() + 1)
            target[1, core] = 1 / math.sqrt(core.sum())
            taught = core | ring
            target[2, taught], target[3, taught] = dx[taught], dy[taught]
            target[4, taught], target[5, taught] = math.log(w), math.log(h)
            target[6, taught] = TURN_GAIN * face.turn
    return target
