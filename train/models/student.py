"""The small liveness model that ships."""

from __future__ import annotations

from torch import Tensor, nn

from train.models.fbc import FactorizedBilinearCoding
from train.models.trunks import MobileTrunk
from train.recipes import StudentRecipe

# A unit-length code gives tiny logits, which would take most of a short run to grow.
_LOGIT_GAIN = 8.0


class Student(nn.Module):
    """(N, size, size, 4) uint8 crops to (N,) logits; higher is more live."""

    def __init__(self, recipe: StudentRecipe, *, pretrained: bool) -> None:
        super().__init__()
        self.trunk = MobileTrunk(
            recipe.trunk,
            stages=recipe.trunk_stages,
            pretrained=pretrained,
            widths=recipe.trunk_widths,
        )
        self.fbc = FactorizedBilinearCoding(
            self.trunk.channels, atoms=recipe.atoms, rank=recipe.rank, sparsity=recipe.sparsity
        )
        self.classifier = nn.Linear(recipe.atoms, 1)

    def forward(self, crops_bgrx: Tensor) -> Tensor:
        features = self.trunk(crops_bgrx)
        return self.logits(self.fbc(features, features))

    def logits(self, codes: Tensor) -> Tensor:
        logits: Tensor = self.classifier(codes)
        return _LOGIT_GAIN * logits.float().squeeze(1)


class FrozenNormStudent(Student):
    """Batch norm only scales and shifts: a few faces would give it the wrong statistics."""

    def train(self, mode: bool = True) -> FrozenNormStudent:
        return super().train(False)
