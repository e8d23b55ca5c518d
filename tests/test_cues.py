"""MEGC's targets. The landmark and demoiréing models here are fakes, written as ONNX files."""

import cv2
import numpy as np
import onnx
import pytest
import torch
from onnx import helper, numpy_helper

from sdk import Box, InputError
from sdk.box import Face
from sdk.dataset import Sample
from sdk.labels import Label
from sdk.media import DEMO_FOLDER
from sdk.preprocess import Crop
from tests.scenes import EMPTY_ROOM, PORTRAIT, PORTRAIT_FACE
from tests.tiny import tiny_recipe
from train.cues.depth import LandmarkDepth
from train.cues.estimators import Estimators, resized
from train.cues.networks import Demoireing
from train.cues.synthesis import add_moire, add_reflection, add_screen_moire, paste_face
from train.cues.targets import CueMap, kind_of, label_cues, require_cue_models
from train.jitter import view_of
from train.megc_task import MegcTask
from train.pictures import Picture, Pool

CPU = torch.device("cpu")
ANY_SIZE = [1, 3, "h", "w"]


def picture(species="", frame=PORTRAIT):
    label = Label.ATTACK if species else Label.BONA_FIDE
    return Picture(
        Sample(DEMO_FOLDER / "astronaut.jpg", label, species), (Face(PORTRAIT_FACE),), frame
    )


def save_graph(path, nodes, constants, shape, outputs):
    graph = helper.make_graph(
        nodes,
        "fake",
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, s) for n, s in outputs.items()],
        [numpy_helper.from_array(np.float32(value), name) for name, value in constants.items()],
    )
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8), path
    )
    return str(path)


def fake_landmark_model(path, presence):
    """A square from 48 to 144 of its 192 pixels, whose right side is nearest the camera."""
    x, y = np.meshgrid(*[np.linspace(48, 144, 9)] * 2)
    answers = {"points": np.stack([x, y, -x], -1).ravel(), "presence": np.array([presence])}
    nodes, constants = [helper.make_node("GlobalAveragePool", ["x"], ["mean"])], {}
    for name, values in answers.items():
        constants |= {f"{name}.w": np.zeros((len(values), 3, 1, 1)), f"{name}.b": values}
        inputs = ["mean", f"{name}.w", f"{name}.b"]
        nodes.append(helper.make_node("Conv", inputs, [name], kernel_shape=[1, 1]))
    outputs = {name: [1, len(values), 1, 1] for name, values in answers.items()}
    return save_graph(path, nodes, constants, [1, 3, 192, 192], outputs)


def test_depth_follows_the_landmarks(tmp_path):
    view = view_of(picture(), Crop(256, 2.0))

    depth = LandmarkDepth(fake_landmark_model(tmp_path / "seen.onnx", 5))(view, 64)
    unseen = LandmarkDepth(fake_landmark_model(tmp_path / "unseen.onnx", -5))(view, 64)

    # Half of a square 1.5 times the face's 112 pixels, in a crop of 201, is 27 cells of 64.
    rows, columns = (depth > 0).nonzero()
    assert (rows.min(), rows.max(), columns.max()) == pytest.approx((18, 45, 45), abs=1)
    assert depth[32, [25, 32, 39]] == pytest.approx([0.25, 0.5, 0.78], abs=0.06)
    assert np.isnan(unseen).all()


@pytest.mark.parametrize("setting", ["landmark_model", "demoire_model", "reflection_model"])
@pytest.mark.parametrize("name", ["missing.onnx", "text.onnx", "text.tflite"])
def test_an_unusable_cue_model_is_named(tmp_path, setting, name):
    if "text" in name:
        (tmp_path / name).write_text("not a model")
    depth = "landmarks" if setting == "landmark_model" else "dome"

    with pytest.raises(InputError, match=name):
        require_cue_models(
            tiny_recipe("megc", depth_target=depth, **{setting: str(tmp_path / name)})
        )


def test_a_users_demoireing_network_labels_moire_once(tmp_path, monkeypatch):
    darken = [helper.make_node("Sub", ["x", "levels"], ["y"])]
    model = save_graph(
        tmp_path / "fake.onnx", darken, {"levels": 10 / 255}, ANY_SIZE, {"y": ANY_SIZE}
    )
    recipe = tiny_recipe("megc", cues=["moire"], moire_target="residual", demoire_model=model)
    pictures = [picture(), picture("print"), picture("replay")]

    first = label_cues(recipe, pictures, tmp_path, CPU)
    monkeypatch.delattr("train.cues.targets.view_of")
    again = label_cues(recipe, pictures, tmp_path, CPU)

    for maps in (first, again):
        assert list(maps) == [("moire", id(pictures[2]))]
        assert maps["moire", id(pictures[2])].values == pytest.approx(0.5, abs=1e-3)


def test_the_moire_estimator_learns_where_gratings_were_added(tmp_path):
    blur = helper.make_node("AveragePool", ["x"], ["y"], kernel_shape=[3, 3], pads=[1] * 4)
    model = save_graph(tmp_path / "fake.onnx", [blur], {}, ANY_SIZE, {"y": ANY_SIZE})
    recipe = tiny_recipe("megc", estimator_steps=200, demoire_model=model)
    estimators = Estimators(recipe, Pool([picture()]), tmp_path, CPU)
    view = view_of(picture(), Crop(256, 2.0))
    half = view.crop_bgr.copy()
    half[:, 128:] = add_moire(half, np.random.default_rng(1))[0][:, 128:]

    found = estimators.moire("moire")(view._replace(crop_bgr=half), 32)

    assert found[:, 17:].mean() > 1.5 * found[:, :15].mean()


class FakePresence(torch.nn.Module):
    """Sure of moiré in the last `rows` of a 256-pixel picture's 7×7 windows, and of none above."""

    def __init__(self, rows):
        super().__init__()
        self.logits = torch.where(torch.arange(49) >= 49 - 7 * rows, 3.0, -3.0)

    def forward(self, _features):
        return self.logits


@pytest.mark.parametrize(("rows", "kept"), [(7, 0), (2, 1)], ids=["all over", "on the shirt"])
def test_fringes_are_taken_away_only_where_the_windows_around_agree(rows, kept):
    network = Demoireing().eval()
    network.presence = FakePresence(rows)
    torch.nn.init.constant_(network.notch.bias, 30)
    fringes = torch.tensor([0.1, 0, -0.05]).view(1, 3, 1, 1) * torch.arange(256.0).sin()
    fringes = fringes.expand(1, 3, 256, 256)

    with torch.no_grad():
        left = network(0.5 + fringes) - 0.5

    assert (left - kept * fringes)[..., 16:-16, 16:-16].abs().max() < 0.02


@pytest.mark.parametrize("seed", range(5))
def test_a_screens_moire_needs_its_light(seed):
    half_lit = np.zeros((64, 64, 3), np.uint8)
    half_lit[:, 32:] = 150

    _, magnitude = add_screen_moire(half_lit, np.random.default_rng(seed))

    assert not magnitude[:, :32].any() and magnitude[:, 32:].mean() > 0.1


def test_a_users_reflection_layer_is_on_the_same_scale_as_ours(tmp_path):
    nodes = [helper.make_node("Min", ["x", "levels"], ["y"])]
    model = save_graph(
        tmp_path / "fake.onnx", nodes, {"levels": 16 / 255}, ANY_SIZE, {"y": ANY_SIZE}
    )
    recipe = tiny_recipe("megc", cues=["reflection"], reflection_model=model)
    pictures = [picture(), picture("print", np.full_like(PORTRAIT, 200))]

    [found] = label_cues(recipe, pictures, tmp_path, CPU).values()

    assert found.values == pytest.approx(0.25, abs=1e-3)


@pytest.mark.parametrize("seed", range(10))
def test_synthetic_maps_describe_what_was_added(seed):
    rng, grey = np.random.default_rng(seed), np.full((64, 64, 3), 100, np.uint8)
    live = view_of(picture(frame=np.zeros_like(PORTRAIT)), Crop(64, 2.0))
    attack = view_of(picture("replay", np.full_like(PORTRAIT, 200)), Crop(64, 2.5))

    composite, inside = paste_face(attack=attack, live=live, rng=rng)
    patterned, magnitude = add_moire(grey, rng)
    mirrored, layer = add_reflection(grey, cv2.resize(EMPTY_ROOM, (64, 64)), rng)

    assert (composite == 200 * inside[..., None]).all() and not live.crop_bgr.any()
    assert live.face.area <= inside.sum() <= 1.7**2 * live.face.area
    assert 20 * magnitude == pytest.approx(np.abs(patterned - 100.0).mean(2), abs=1e-4)
    assert magnitude.max() > 0.1
    assert 64 * layer == pytest.approx((mirrored - 100.0).mean(2), abs=0.6)


@pytest.mark.parametrize("seed", range(10))
def test_a_map_is_jittered_with_its_picture(seed):
    rng = np.random.default_rng(seed)
    frame = np.add.outer(np.arange(512), 2 * np.arange(512)).astype(np.float32)
    whole, part = Box(100, 20, 256, 256), Box(*rng.integers((104, 24), (128, 48)), 224, 224)
    stored, wanted = (frame[y : y + h, x : x + w] for x, y, w, h in (whole, part))

    found = CueMap(whole, resized(stored, 64)).within(part, 32)

    assert found == pytest.approx(resized(wanted, 32), abs=0.6)


@pytest.mark.parametrize(
    ("species", "kind"),
    [
        ("warped_photo", "print"),
        ("mobile_photo", "replay"),
        ("paper_mask", "other"),
        ("x", "other"),
    ],
)
def test_a_species_is_sorted_by_its_words(species, kind):
    assert kind_of(picture(species), tiny_recipe("megc")) == kind


@pytest.mark.parametrize(
    ("species", "changes", "expected"),
    [
        ("print", {"composite_share": 0}, {"0 e - -"}),
        ("replay", {"composite_share": 0}, {"0 e e -"}),
        ("mask", {"composite_share": 0}, {"- - - -"}),
        ("replay", {}, {"0 e e -", "0 - - e"}),
        ("replay", {"moire_target": "synthetic"}, {"0 e - -", "0 - - e", "0 - e -"}),
        ("replay", {"cues": ["depth"]}, {"0 - - -"}),
    ],
)
def test_each_sample_teaches_only_the_cues_that_are_known(
    species, changes, expected, tmp_path, monkeypatch
):
    """Depth, reflection, moiré and boundary are each 0, (e)stimated, or (-) without gradient."""
    for name in ("reflection", "moire"):
        monkeypatch.setattr(Estimators, name, lambda *_: lambda _, side: np.ones((side, side)))
    recipe = tiny_recipe("megc", batch_size=64, **changes)
    pictures = [picture(), picture(species)]
    task = MegcTask(recipe, pictures, [], label_cues(recipe, pictures, tmp_path, CPU))

    _, is_live, targets = task.batch(np.random.default_rng(0))

    marks = np.array(
        [
            " ".join("-" if np.isnan(m).all() else "e" if m.any() else "0" for m in t)
            for t in targets
        ]
    )
    assert is_live.mean() == 0.5
    assert set(marks[is_live == 1]) == {"e 0 0 0"}
    assert set(marks[is_live == 0]) == expected
