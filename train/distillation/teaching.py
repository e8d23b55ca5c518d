"""The settings of a distillation, beyond the student's own recipe."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError

from sdk.errors import InputError
from train.checkpoint import FILE_NAME
from train.recipes import (
    Settings,
    Share,
    StudentRecipe,
    faults_of,
    layered_recipe,
    recipe_settings,
)

Weight = Annotated[float, Field(ge=0)]
Levels = tuple[float, float, float]
Spread = Annotated[float, Field(gt=0)]


class _Teacher(Settings):
    model: str
    logit_weight: Weight = 1.0
    feature_weight: Weight = 1.0

    @property
    def name(self) -> str:
        """A bundle is handed on, and should not tell of the trainer's folders."""
        return Path(self.model).name if Path(self.model).exists() else self.model


class DinoSettings(_Teacher):
    kind: Literal["dinov2"] = "dinov2"
    size_px: int = Field(default=140, ge=28, le=1022)


class CheckpointSettings(_Teacher):
    kind: Literal["checkpoint"] = "checkpoint"


class OnnxSettings(_Teacher):
    """Nothing about the input has a default: a wrong guess would teach nonsense in silence."""

    kind: Literal["onnx"] = "onnx"
    size_px: int = Field(ge=16, le=1024)
    context: float = Field(ge=0.5, le=6)
    shape: Literal["square", "box"]
    colours: Literal["bgr", "rgb"]
    mean: Levels
    deviation: tuple[Spread, Spread, Spread]
    output: Literal["logits", "probabilities"]
    live_class: int = Field(ge=0)


TeacherSettings = DinoSettings | CheckpointSettings | OnnxSettings


class Teaching(Settings):
    teachers: list[Annotated[TeacherSettings, Field(discriminator="kind")]] = Field(
        default=[DinoSettings(model="facebook/dinov2-small")], min_length=1, max_length=16
    )
    views: int = Field(default=49152, ge=16, le=1_000_000)
    hard_views: int = Field(default=0, ge=0, le=1_000_000)
    blended_views: int = Field(default=0, ge=0, le=1_000_000)
    unlabelled_share: Share = Field(default=0.25, le=0.75)
    label_weight: Weight = 0.5
    logit_weight: Weight = 0.1
    feature_weight: Weight = 2.0
    retouch: bool = False
    style_mixing: Share = 0.0

    def credits(self) -> dict[str, Any]:
        teachers = [each.model_dump(mode="json") | {"model": each.name} for each in self.teachers]
        return self.model_dump() | {"teachers": teachers}


def load_settings(recipe: str, overrides: Mapping[str, Any]) -> tuple[StudentRecipe, Teaching]:
    """Each setting goes to whichever of the two has one of its name."""
    own_layers = []
    taught: dict[str, Any] = {}
    for folder, layer in ((Path(recipe).parent, recipe_settings(recipe)), (Path(), overrides)):
        own_layers.append({k: v for k, v in layer.items() if k not in Teaching.model_fields})
        taught |= {k: v for k, v in layer.items() if k in Teaching.model_fields}
        if isinstance(layer.get("teachers"), list):
            taught["teachers"] = [_described(each, folder) for each in layer["teachers"]]
    student = layered_recipe(own_layers, origin=recipe)
    if not isinstance(student, StudentRecipe) or student.epochs:
        raise InputError(f"Cannot distil {recipe}; use a student recipe that counts in steps.")
    try:
        return student, Teaching(**taught)
    except ValidationError as error:
        raise InputError(
            f"{faults_of(error)}. docs/distillation.md lists the settings, and shows how a "
            "recipe describes an ONNX teacher."
        ) from error


def _described(teacher: Any, folder: Path) -> Any:
    """A teacher's table, with its path starting from `folder` and its kind told by that path."""
    table = {"model": teacher} if isinstance(teacher, str) else teacher
    if not (isinstance(table, dict) and isinstance(table.get("model"), str)):
        raise InputError("Each teacher needs a model: a file, a folder or a DINOv2 model's name.")
    path = folder / table["model"].replace("\\", "/")
    if path.suffix.lower() == ".onnx":
        kind = "onnx"
    elif path.suffix.lower() == ".pt" or (path / FILE_NAME).is_file():
        kind = "checkpoint"
    elif path.is_dir():
        kind = "dinov2"
    else:
        return {"kind": "dinov2", **table}
    return {"kind": kind, **table, "model": str(path)}
