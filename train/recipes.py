"""Typed training recipes: named presets, or a TOML file that adjusts one."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from sdk.errors import InputError
from sdk.preprocess import Crop

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

Share = Annotated[float, Field(ge=0, le=1)]


class _Recipe(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    trunk: str = "mobilenetv4_conv_small.e2400_r224_in1k"
    pretrained: bool = True
    seed: int = Field(default=0, ge=0, lt=2**32)
    steps: int = Field(default=4000, ge=1)
    batch_size: int = Field(default=48, ge=2, le=4096)
    learning_rate: float = Field(default=1e-3, gt=0)
    weight_decay: float = Field(default=0.02, ge=0)
    checkpoint_every: int = Field(default=250, ge=1)
    precision: Literal["auto", "bf16", "fp32"] = "auto"
    frames_per_video: int = Field(default=16, ge=1)
    # Keeps only the rows whose column holds one of these values, if the data has that column.
    only: dict[str, list[str]] = {}
    data_terms: str = ""


class StudentRecipe(_Recipe):
    """A mobile trunk under the FBC head, trained with focal loss."""

    model: Literal["student"] = "student"
    trunk_stages: int = Field(default=4, ge=1)
    size_px: int = Field(default=112, ge=32, le=1024)
    context: float = Field(default=2.8, ge=1, le=6)
    atoms: int = Field(default=512, ge=1, le=16384)
    rank: int = Field(default=1, ge=1, le=64)
    sparsity: float = Field(default=0.001, ge=0)
    focal_gamma: float = Field(default=1.0, ge=0)
    trunk_rate_factor: float = Field(default=0.5, ge=0)
    simulated_share: Share = 0.5
    edgeless_share: Share = 0.2
    furnished_share: Share = 0.4

    @property
    def crop(self) -> Crop:
        return Crop(self.size_px, self.context)


class FinderRecipe(_Recipe):
    """A mobile trunk to stride 16 that marks each face's centre and size."""

    model: Literal["finder"] = "finder"
    trunk_stages: int = Field(default=3, ge=1)
    area_px: int = Field(default=144 * 112, ge=32 * 32, le=1024 * 1024)
    min_confidence: float = Field(default=0.6, gt=0, lt=1)
    # A YuNet ONNX file, to mark the faces that the data's own boxes leave out.
    yunet: str = ""


Recipe = StudentRecipe | FinderRecipe
_RECIPES: TypeAdapter[Recipe] = TypeAdapter(Annotated[Recipe, Field(discriminator="model")])

PRESETS: dict[str, Recipe] = {
    "student": StudentRecipe(only={"framing": ["scene", "loose"]}),
    "finder": FinderRecipe(steps=12000, learning_rate=2e-3, checkpoint_every=1000),
}


def load_recipe(name_or_path: str, overrides: Mapping[str, Any] | None = None) -> Recipe:
    """A preset by name, or a TOML file whose `preset` key names the one that it adjusts."""
    settings = {"preset": name_or_path} if name_or_path in PRESETS else _read_toml(name_or_path)
    preset = settings.pop("preset", "student")
    if not isinstance(preset, str) or preset not in PRESETS:
        raise InputError(f"{name_or_path}: unknown preset {preset!r}; use {' or '.join(PRESETS)}.")
    merged = {**PRESETS[preset].model_dump(), **settings, **(overrides or {})}
    return parse_recipe(merged, origin=name_or_path)


def parse_recipe(settings: Mapping[str, Any], *, origin: str) -> Recipe:
    try:
        return _RECIPES.validate_python(settings)
    except ValidationError as error:
        faults = "; ".join(
            f"{'.'.join(map(str, fault['loc'][1:])) or 'model'}: "
            + ("no such setting" if fault["type"] == "extra_forbidden" else fault["msg"])
            for fault in error.errors()
        )
        raise InputError(f"Recipe {origin}: {faults}. docs/training.md lists them.") from error


def _read_toml(name: str) -> dict[str, Any]:
    path = Path(name)
    if not path.is_file():
        raise InputError(f"No recipe {name!r}; give {', '.join(PRESETS)} or a TOML file.")
    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot read the recipe {path}: {error}; save it as UTF-8 TOML."
        ) from error
    if isinstance(settings.get("yunet"), str) and settings["yunet"]:
        settings["yunet"] = str(path.parent / settings["yunet"].replace("\\", "/"))
    return settings
