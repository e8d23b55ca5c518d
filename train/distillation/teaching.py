"""The settings of a distillation, beyond the student's own recipe."""

from __future__ import annotations

from pydantic import Field

from train.recipes import Settings


class Teaching(Settings):
    teacher: str = "facebook/dinov2-small"
    teacher_px: int = Field(default=140, ge=28, le=1022)
    views: int = Field(default=49152, ge=16, le=1_000_000)
    label_weight: float = Field(default=0.5, ge=0)
    logit_weight: float = Field(default=0.1, ge=0)
    feature_weight: float = Field(default=2.0, ge=0)
