"""Typed training recipes: named presets, or a TOML file that adjusts one."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError, model_validator

from sdk.errors import InputError
from sdk.preprocess import Crop

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

Share = Annotated[float, Field(ge=0, le=1)]
ColourSpace = Literal["rgb", "ycbcr", "yuv", "hsv"]
Colours = Annotated[list[ColourSpace], Field(min_length=1, max_length=2)]
Fusion = Literal["fbc", "concat", "max", "mean", "bilinear", "compact-bilinear"]
Cue = Literal["depth", "reflection", "moire", "boundary"]
CUES: tuple[Cue, ...] = get_args(Cue)
FILE_SETTINGS = ("start_from", "yunet", "landmark_model", "reflection_model", "demoire_model")
MOBILE_TRUNK = "mobilenetv4_conv_small.e2400_r224_in1k"
_MAX_TOML_BYTES = 2**20


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class _Recipe(Settings):
    trunk: str = MOBILE_TRUNK
    pretrained: bool = True
    seed: int = Field(default=0, ge=0, lt=2**32)
    steps: int = Field(default=4000, ge=1)
    # When not 0, this sets `steps`, and `checkpoint_every` to one epoch.
    epochs: int = Field(default=0, ge=0)
    batch_size: int = Field(default=48, ge=2, le=4096)
    optimiser: Literal["adamw", "adam", "sgd", "muon"] = "adamw"
    schedule: Literal["cosine", "thirds", "constant"] = "cosine"
    learning_rate: float = Field(default=1e-3, gt=0)
    trunk_rate_factor: float = Field(default=1.0, ge=0)
    head_only_share: Share = 0.0
    head_only_rate: float = Field(default=1.0, gt=0)
    weight_decay: float = Field(default=0.02, ge=0)
    clip_norm: float = Field(default=5.0, ge=0)
    keep: Literal["average", "last", "best"] = "average"
    checkpoint_every: int = Field(default=250, ge=1)
    precision: Literal["auto", "bf16", "fp32"] = "auto"
    frames_per_video: int = Field(default=16, ge=1)
    # Keeps only the rows whose column holds one of these values, if the data has that column.
    only: dict[str, list[str]] = {}
    data_terms: str = ""


class _LivenessRecipe(_Recipe):
    size_px: int = Field(default=112, ge=32, le=1024)
    context: float = Field(default=2.8, ge=1, le=6)
    atoms: int = Field(default=512, ge=1, le=16384)
    rank: int = Field(default=1, ge=1, le=64)
    sparsity: float = Field(default=0.001, ge=0)
    # 0 makes the focal loss plain cross-entropy.
    focal_gamma: float = Field(default=1.0, ge=0)

    @property
    def crop(self) -> Crop:
        return Crop(self.size_px, self.context)


class _MobileRecipe(_Recipe):
    # A finished run, whose weights take the place of ImageNet's.
    start_from: str = ""
    # Prunes the trunk. Empty leaves it whole.
    trunk_widths: list[Annotated[int, Field(ge=0)]] = []


class StudentRecipe(_LivenessRecipe, _MobileRecipe):
    """A mobile trunk under the FBC head, trained with focal loss."""

    model: Literal["student"] = "student"
    trunk_stages: int = Field(default=4, ge=1)
    trunk_rate_factor: float = Field(default=0.5, ge=0)
    simulated_share: Share = 0.5
    edgeless_share: Share = 0.2
    furnished_share: Share = 0.4


class TuningRecipe(StudentRecipe):
    """Fine-tunes a finished student, whose architecture replaces the one given here."""

    pretrained: bool = False
    weight_decay: float = Field(default=0.0, ge=0)
    trunk_rate_factor: float = Field(default=1.0, ge=0)
    # The changes sought are finer than bf16 can hold.
    precision: Literal["fp32"] = "fp32"


class Int8Recipe(TuningRecipe):
    """Teaches a student to give its FP32 logits in spite of INT8's rounding."""

    model: Literal["int8"] = "int8"  # type: ignore[assignment]


class AdaptRecipe(TuningRecipe):
    """Teaches a student one site's recordings, and holds it to its old logits elsewhere."""

    model: Literal["adapt"] = "adapt"  # type: ignore[assignment]
    # How many of the trunk's last stages learn, besides the head.
    tuned_stages: int = Field(default=0, ge=0)
    # The logit that recorded bona fide faces must reach; recorded attacks, its negative.
    margin: float = Field(default=3.0, gt=0)


class _PaperRecipe(_LivenessRecipe):
    trunk_stride: int = Field(default=32, ge=2)
    colours: Colours = Field(default=["rgb", "ycbcr"])
    logit_gain: float = Field(default=1.0, gt=0)


class McFbcRecipe(_PaperRecipe):
    """One trunk over one or two colour spaces, fused by FBC or by one of its baselines."""

    model: Literal["mc-fbc"] = "mc-fbc"
    fusion: Fusion = "fbc"
    tied: bool = False
    pooling: Literal["max", "mean"] = "max"
    sketch_size: int = Field(default=8192, ge=2, le=2**20)
    augmentation: Literal["jitter", "student"] = "jitter"

    @model_validator(mode="after")
    def _has_two_scores_to_fuse(self) -> McFbcRecipe:
        if self.fusion in ("max", "mean") and len(self.colours) < 2:
            raise ValueError(f"fusion = {self.fusion!r} needs two colours")
        return self


class MegcRecipe(_PaperRecipe):
    """A trunk whose features are enriched by extractors that are taught four cues."""

    model: Literal["megc"] = "megc"
    cues: list[Cue] = Field(default=list(CUES))
    head: Literal["mean", "fbc"] = "mean"
    width: int = Field(default=128, ge=2, le=1024)
    class_weight: float = Field(default=10.0, gt=0)
    cue_weight: float = Field(default=0.1, ge=0)
    composite_share: float = Field(default=0.25, ge=0, le=0.5)
    depth_target: Literal["landmarks", "dome"] = "landmarks"
    moire_target: Literal["estimated", "synthetic", "residual"] = "estimated"
    landmark_model: str = ""
    reflection_model: str = ""
    demoire_model: str = ""
    reflection_pretrained: bool = True
    estimator_steps: int = Field(default=2000, ge=1)
    # An attack is of the first kind that has a word in its species.
    solid_species: list[str] = Field(default=["mask", "wax", "statue", "mannequin"])
    replay_species: list[str] = Field(
        default=["replay", "screen", "display", "video", "phone", "mobile", "tablet", "highdef"]
    )
    print_species: list[str] = Field(default=["print", "photo", "paper", "poster"])


class FinderRecipe(_MobileRecipe):
    """A mobile trunk to stride 16 that marks each face's centre and size."""

    model: Literal["finder"] = "finder"
    trunk_stages: int = Field(default=3, ge=1)
    area_px: int = Field(default=144 * 112, ge=32 * 32, le=1024 * 1024)
    min_confidence: float = Field(default=0.6, gt=0, lt=1)
    # A YuNet ONNX file, to mark the faces that the data's own boxes leave out.
    yunet: str = ""


class EstimatorRecipe(_Recipe):
    """A small network that labels a cue. A MEGC run trains these for itself."""

    model: Literal["estimator"] = "estimator"


LivenessRecipe = StudentRecipe | Int8Recipe | AdaptRecipe | McFbcRecipe | MegcRecipe
Recipe = LivenessRecipe | FinderRecipe | EstimatorRecipe
_RECIPES: TypeAdapter[Recipe] = TypeAdapter(Annotated[Recipe, Field(discriminator="model")])

# Our readings: the paper gives no epoch count, and does not say which epoch it keeps.
_MC_FBC = McFbcRecipe(
    size_px=224, context=1.0, atoms=2048, epochs=120, keep="best", optimiser="sgd",
    schedule="thirds", learning_rate=0.01, weight_decay=5e-4, clip_norm=0, precision="fp32",
)  # fmt: skip
# Our readings: all but the size, context, colours and loss.
_MEGC = MegcRecipe(
    trunk="depthnet", pretrained=False, size_px=256, context=2.0, colours=["rgb", "hsv"],
    focal_gamma=0, epochs=50, batch_size=16, keep="best", optimiser="adam", schedule="constant",
    learning_rate=1e-4, weight_decay=0, clip_norm=0, precision="fp32",
)  # fmt: skip

PRESETS: dict[str, Recipe] = {
    "student": StudentRecipe(only={"framing": ["scene", "loose"]}),
    # An average of weights would round otherwise than the weights that were trained.
    "int8": Int8Recipe(
        steps=300,
        batch_size=16,
        learning_rate=2e-6,
        keep="last",
        checkpoint_every=300,
        only={"framing": ["scene", "loose"]},
    ),
    "adapt": AdaptRecipe(
        steps=200, batch_size=32, learning_rate=3e-4, trunk_rate_factor=0.1, checkpoint_every=100
    ),
    "finder": FinderRecipe(steps=12000, learning_rate=2e-3, checkpoint_every=1000),
    "mc-fbc-vgg16": _MC_FBC.model_copy(
        update={"trunk": "vgg16.tv_in1k", "trunk_stride": 16, "batch_size": 16}
    ),
    "mc-fbc-resnet50": _MC_FBC.model_copy(update={"trunk": "resnet50.tv_in1k", "batch_size": 8}),
    "megc": _MEGC,
    "megc-fbc": _MEGC.model_copy(update={"head": "fbc", "focal_gamma": 1.0, "logit_gain": 8.0}),
}


def load_recipe(name_or_path: str, overrides: Mapping[str, Any] | None = None) -> Recipe:
    """A preset by name, or a TOML file whose `preset` key names the one that it adjusts."""
    return layered_recipe([recipe_settings(name_or_path), overrides or {}], origin=name_or_path)


def recipe_settings(name_or_path: str) -> dict[str, Any]:
    path = Path(name_or_path)
    if name_or_path in PRESETS:
        return {"preset": name_or_path}
    if not path.is_file():
        raise InputError(f"No recipe {name_or_path!r}; give {', '.join(PRESETS)} or a TOML file.")
    return with_files_from(path.parent, read_toml(path, kind="recipe"))


def layered_recipe(layers: Iterable[Mapping[str, Any]], *, origin: str) -> Recipe:
    """The preset that the layers name, adjusted by each of them in turn."""
    settings: dict[str, Any] = {}
    for layer in layers:
        # Whoever asks for a number of steps wants that many, whatever epochs lay beneath.
        settings |= {"epochs": 0, **layer} if "steps" in layer else layer
    preset = settings.pop("preset", "student")
    if not isinstance(preset, str) or preset not in PRESETS:
        raise InputError(f"{origin}: unknown preset {preset!r}; use {', '.join(PRESETS)}.")
    if "model" in settings and settings["model"] != PRESETS[preset].model:
        raise InputError(f"{origin}: choose the model with preset, one of {', '.join(PRESETS)}.")
    return parse_recipe({**PRESETS[preset].model_dump(), **settings}, origin=origin)


def parse_recipe(settings: Mapping[str, Any], *, origin: str) -> Recipe:
    try:
        return _RECIPES.validate_python(settings)
    except ValidationError as error:
        raise InputError(
            f"Recipe {origin}: {faults_of(error, skip=1)}. docs/training.md lists them."
        ) from error


def faults_of(error: ValidationError, *, skip: int = 0) -> str:
    return "; ".join(
        f"{'.'.join(map(str, fault['loc'][skip:])) or 'model'}: "
        + ("no such setting" if fault["type"] == "extra_forbidden" else fault["msg"])
        for fault in error.errors()
    )


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """Settings from NAME=VALUE texts. A list or table is TOML; the recipe converts the rest."""
    settings = {}
    for assignment in assignments:
        name, equals, value = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise InputError(f"--set {assignment} has no value; write NAME=VALUE.")
        try:
            is_toml = value.startswith(("[", "{", '"', "'"))
            settings[name] = tomllib.loads(f"value = {value}")["value"] if is_toml else value
        except ValueError as error:
            raise InputError(
                f"""--set {assignment} is not TOML; quote it, as in 'colours=["rgb", "hsv"]'."""
            ) from error
    return settings


def read_toml(path: Path, *, kind: str) -> dict[str, Any]:
    try:
        if path.stat().st_size > _MAX_TOML_BYTES:
            raise ValueError(f"it is over {_MAX_TOML_BYTES >> 20} MB")
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(
            f"Cannot read the {kind} {path}: {error}; give a TOML file, saved as UTF-8."
        ) from error


def with_files_from(folder: Path, settings: Mapping[str, Any]) -> dict[str, Any]:
    """A TOML file's paths start from its own folder."""
    return {
        name: str(folder / value.replace("\\", "/"))
        if name in FILE_SETTINGS and isinstance(value, str) and value
        else value
        for name, value in settings.items()
    }
