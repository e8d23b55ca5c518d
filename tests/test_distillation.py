"""Distillation from real teachers of each kind, tiny so that nothing is downloaded."""

import pickle
import shutil

import cv2
import numpy as np
import onnx
import pytest
import torch
from onnx import TensorProto, helper, numpy_helper
from transformers import Dinov2Config, Dinov2Model

from sdk import Box, InputError, LivenessDetector, LivenessError
from sdk.dataset import read_dataset
from tests.scenes import live_and_replayed
from tests.tiny import tiny_recipe
from train.distillation.blends import blend
from train.distillation.lessons import Lessons, merge
from train.distillation.run import distill
from train.distillation.styles import mix_styles
from train.distillation.task import DistillationTask
from train.distillation.teachers.answers import GRID, Answers
from train.distillation.teachers.checkpoint import CheckpointTeacher
from train.distillation.teachers.dino import DinoTeacher
from train.distillation.teachers.onnx_file import OnnxTeacher
from train.distillation.teaching import DinoSettings, OnnxSettings, Teaching, load_settings
from train.distillation.views import Views
from train.export import export
from train.pictures import Shelf
from train.run import train
from train.scenes import Scene

CPU = torch.device("cpu")
TINY = {
    **{"pretrained": False, "trunk_stages": 2, "size_px": 48, "atoms": 32, "batch_size": 16},
    **{"learning_rate": 0.005, "trunk_rate_factor": 1},
    **{"simulated_share": 0, "furnished_share": 0},
}
DESCRIPTION = {
    **{"size_px": 16, "context": 1, "shape": "square", "colours": "bgr"},
    **{"mean": [0, 0, 0], "deviation": [1, 1, 1], "output": "logits", "live_class": 1},
}


@pytest.fixture(scope="module")
def dino(tmp_path_factory):
    torch.manual_seed(0)
    config = Dinov2Config(hidden_size=48, num_hidden_layers=1, num_attention_heads=2, image_size=56)
    Dinov2Model(config).save_pretrained(folder := tmp_path_factory.mktemp("tiny-dino"))
    return {"model": str(folder), "size_px": 56}


def channel_means(path, weights):
    """An ONNX classifier whose outputs are `weights` applied to the input's three mean levels."""
    nodes = [
        helper.make_node("ReduceMean", ["picture"], ["means"], axes=[2, 3], keepdims=0),
        helper.make_node("MatMul", ["means", "weights"], ["classes"]),
    ]
    graph = helper.make_graph(
        nodes,
        "means",
        [helper.make_tensor_value_info("picture", TensorProto.FLOAT, [1, 3, 16, 16])],
        [helper.make_empty_tensor_value_info("classes")],
        [numpy_helper.from_array(np.float32(weights), "weights")],
    )
    opsets = [helper.make_opsetid("", 13)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path)
    return str(path)


def settings(*teachers, **changes):
    return load_settings("student", {**TINY, "teachers": list(teachers), **changes})


def test_a_student_of_every_kind_of_teacher_tells_the_classes_apart(
    dino, tiny_run, tiny_dataset, tmp_path
):
    described = {"model": channel_means(tmp_path / "means.onnx", np.eye(3) / 50), **DESCRIPTION}
    taught = settings(dino, str(tiny_run), {**described, "context": 4}, steps=300, views=1100)
    distill(*taught, tiny_dataset, tmp_path / "run")

    bundle = export(tmp_path / "run").bundle
    detector = LivenessDetector(bundle)
    rng, box = np.random.default_rng(1), Box.around(320, 185, 126, 157)
    scores = [[detector.score(frame, box) for frame in live_and_replayed(rng)] for _ in range(20)]
    live, spoof = np.mean(scores, axis=0)

    assert live > spoof + 0.1
    credited = bundle.provenance["liveness"]["data"]["teaching"]["teachers"]
    assert [each["kind"] for each in credited] == ["dinov2", "checkpoint", "onnx"]
    assert not any("/" in each["model"] for each in credited)


@pytest.mark.parametrize("preset", ["mc-fbc-vgg16", "megc"])
def test_both_methods_can_teach(preset, tiny_dataset, tmp_path):
    train(tiny_recipe(preset), tiny_dataset, tmp_path / "teacher")
    frame_bgr, _ = live_and_replayed(np.random.default_rng(0))
    box = Box.around(320, 185, 126, 157)

    teacher = CheckpointTeacher(tmp_path / "teacher", CPU)
    answers = teacher.answer(teacher.look([Scene(frame_bgr, box)]))
    student = distill(
        *settings(str(tmp_path / "teacher"), steps=2, views=16), tiny_dataset, tmp_path / "run"
    )

    deployed = LivenessDetector(export(tmp_path / "teacher").bundle).score(frame_bgr, box)
    assert 1 / (1 + np.exp(-answers.logits.item())) == pytest.approx(deployed, abs=1e-3)
    assert answers.features.shape == (1, 16)
    assert np.isfinite(student.metrics["loss"])


@pytest.mark.parametrize(
    ("changes", "means"),
    [
        ({"shape": "box"}, (10, 20, 200)),
        ({"shape": "box", "colours": "rgb"}, (200, 20, 10)),
        ({"shape": "box", "mean": [10, 10, 100], "deviation": [1, 5, 50]}, (0, 2, 2)),
        ({"shape": "box", "context": 2}, (2.5, 5, 50)),
        ({"shape": "square"}, (5, 10, 100)),
    ],
)
def test_an_onnx_teacher_sees_the_crop_described(changes, means, tmp_path):
    frame_bgr = np.zeros((200, 200, 3), np.uint8)
    frame_bgr[60:140, 90:110] = 10, 20, 200
    model = channel_means(tmp_path / "means.onnx", np.eye(3))

    teacher = OnnxTeacher(OnnxSettings(model=model, **DESCRIPTION | changes))

    seen = teacher.look([Scene(frame_bgr, Box(90, 60, 20, 80))])

    assert seen.features[0].tolist() == pytest.approx(means)


@pytest.mark.parametrize(
    ("classes", "changes", "probability"),
    [
        (np.log([1, 6, 1]), {}, 0.75),
        (np.log([1, 6, 1]), {"live_class": 0}, 0.125),
        ([0.2, 0.8], {"output": "probabilities"}, 0.8),
        ([np.log(4)], {}, 0.8),
        ([0.8], {"output": "probabilities", "live_class": 0}, 0.2),
    ],
)
def test_an_onnx_teachers_output_becomes_a_live_logit(classes, changes, probability, tmp_path):
    model = channel_means(tmp_path / "constant.onnx", np.outer([1, 0, 0], classes))
    scene = Scene(np.ones((40, 40, 3), np.uint8), Box(10, 10, 20, 20))

    answers = OnnxTeacher(OnnxSettings(model=model, **DESCRIPTION | changes)).look([scene])

    assert answers.logits.item() == pytest.approx(np.log(probability / (1 - probability)), 1e-4)


def test_two_weak_teachers_make_a_better_one_and_a_useless_one_is_muted():
    rng, labels = np.random.default_rng(0), np.float32(np.arange(4000) % 2)
    noisy = [labels * 2 + rng.normal(0, 1, 4000) for _ in range(2)]
    logits = [noisy[0], 30 * noisy[1] - 7, rng.normal(0, 100, 4000)]
    answers = [
        Answers(torch.tensor(own)[:, None], torch.empty(4000, 0), torch.empty(4000, 16, 0))
        for own in logits
    ]
    known = torch.tensor(np.where(np.arange(4000) < 2000, labels, np.float32("nan")))

    merged = merge(torch.empty(0), known, answers, [DinoSettings(model="fake")] * 3).logits.numpy()

    # Theory gives Φ(−1) = 15.9% for one of them, and Φ(−√2) = 7.9% for both.
    assert np.mean((merged > 0)[2000:] != labels[2000:]) == pytest.approx(0.079, abs=0.015)


def test_unlabelled_frames_are_learnt_from_and_recorded_as_seen(dino, tiny_dataset, tmp_path):
    (tmp_path / "door").mkdir()
    for index, frame_bgr in enumerate(live_and_replayed(np.random.default_rng(5))):
        cv2.imwrite(str(tmp_path / "door" / f"{index}.jpg"), frame_bgr)
    short = settings(dino, steps=4, views=32)

    plain = distill(*short, tiny_dataset, tmp_path / "plain")
    mixed = distill(*short, tiny_dataset, tmp_path / "mixed", unlabelled=tmp_path / "door")

    assert len(mixed.data["groups"]) == len(plain.data["groups"]) + 2
    assert np.isfinite(mixed.metrics["loss"]) and mixed.metrics["loss"] != plain.metrics["loss"]
    with pytest.raises(LivenessError, match="is in the dev or test split"):
        distill(*short, tiny_dataset, tmp_path / "leak", unlabelled=tiny_dataset)


def test_answers_are_reused_only_for_the_same_views(dino, tiny_dataset, tmp_path, monkeypatch):
    def run(name, data=tiny_dataset, **changes):
        taught = settings(dino, steps=4, **{"views": 32, **changes})
        kept_in = tmp_path / "lessons"
        return distill(*taught, data, tmp_path / name, lessons_folder=kept_in, device="cpu")

    whole = run("whole")
    monkeypatch.setattr(DinoTeacher, "answer", lambda *_: 1 / 0)

    again = run("again")
    run("other seed", seed=1)

    assert all(torch.equal(value, whole.weights[name]) for name, value in again.weights.items())
    with pytest.raises(InputError, match="differs in data"):
        run("whole", views=48)
    edited = shutil.copytree(tiny_dataset, tmp_path / "edited")
    for sample in read_dataset(edited):
        cv2.imwrite(str(sample.path), cv2.imread(str(sample.path))[:, ::-1])
    with pytest.raises(ZeroDivisionError):
        run("edited run", edited)


@pytest.mark.parametrize("retouch", [False, True])
def test_a_mirrored_view_gets_mirrored_features(retouch):
    view, cells = torch.zeros(1, 48, 48, 3, dtype=torch.uint8), torch.zeros(1, GRID * GRID, 1)
    view[:, :, :24], cells[0, ::GRID] = 255, 1
    one = torch.ones(1)
    lessons = Lessons(view, one, one, torch.zeros(1, 0), torch.zeros(0), cells, one)
    recipe = tiny_recipe("student", batch_size=16)

    task = DistillationTask(recipe, Teaching(retouch=retouch), lessons, [], CPU)
    crops, *_, taught = task.batch(np.random.default_rng(0))

    bright_on_left = crops[:, 24, 4, 0] > 100
    assert 0 < bright_on_left.sum() < 16
    assert taught[:, 0, 0, 0].tolist() == bright_on_left.tolist()
    assert torch.equal(task.batch(np.random.default_rng(0))[0], crops)
    assert not torch.equal(task.batch(np.random.default_rng(1))[0], crops)


def test_workers_teach_the_same_student(dino, tiny_dataset, tmp_path):
    described = {"model": channel_means(tmp_path / "means.onnx", np.eye(3) / 50), **DESCRIPTION}
    taught = settings(dino, described, steps=3, views=500, hard_views=8, blended_views=16)

    alone, helped = (
        distill(*taught, tiny_dataset, tmp_path / f"{n}", workers=n, device="cpu") for n in (0, 2)
    )

    assert all(torch.equal(value, alone.weights[name]) for name, value in helped.weights.items())


def test_an_interrupted_student_resumes_to_the_same_weights(
    dino, tiny_dataset, tmp_path, monkeypatch
):
    shared = {"steps": 8, "checkpoint_every": 2, "views": 32, "optimiser": "muon"}
    taught = settings(dino, **shared, style_mixing=0.7)
    whole = distill(*taught, tiny_dataset, tmp_path / "whole", device="cpu")
    real_batch, calls = DistillationTask.batch, iter(range(99))

    def interrupting_batch(task, rng):
        if next(calls) == 3:
            raise KeyboardInterrupt
        return real_batch(task, rng)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(DistillationTask, "batch", interrupting_batch)
        distill(*taught, tiny_dataset, tmp_path / "cut", device="cpu")

    resumed = distill(*taught, tiny_dataset, tmp_path / "cut", device="cpu")
    unmixed = distill(*settings(dino, **shared), tiny_dataset, tmp_path / "unmixed", device="cpu")

    torch.testing.assert_close(resumed.weights, whole.weights, atol=0, rtol=0)
    assert unmixed.metrics["loss"] != whole.metrics["loss"]


def test_style_mixing_moves_a_scenes_levels_but_keeps_its_pattern():
    torch.manual_seed(0)
    stage, pattern = torch.nn.Identity(), torch.randn(1, 1, 6, 6)
    pattern = (pattern - pattern.mean()) / pattern.std()
    features = torch.cat([pattern, 10 - 3 * pattern])

    mixed = torch.stack([mix_styles(stage, (), features, most=0.7)[0] for _ in range(100)])

    shares = mixed.mean((1, 2, 3), keepdim=True) / 10
    torch.testing.assert_close(mixed, 10 * shares + (1 + 2 * shares) * pattern, atol=1e-4, rtol=0)
    assert 0.6 < shares.max() <= 0.7 and 30 < (shares < 1e-6).sum() < 70
    assert mix_styles(stage.eval(), (), features, most=0.7) is features


def test_blends_have_no_label_and_leave_the_other_views_as_they_were(tiny_dataset):
    pictures = Shelf().pictures(read_dataset(tiny_dataset), frames_per_video=1)
    plain, blended = (
        Views(*settings("fake", views=16, hard_views=4, blended_views=n), pictures, [], context=4)
        for n in (0, 40)
    )

    assert np.isnan(blended.labels).tolist() == [False] * 20 + [True] * 40
    assert all(np.array_equal(plain.scene(i).bgr, blended.scene(i).bgr) for i in range(20))
    assert len({blended.scene(index).bgr.tobytes() for index in range(60)}) == 60


def test_a_blend_is_mostly_its_own_face_and_often_anothers_surroundings():
    own = Scene(np.zeros((120, 120, 3), np.uint8), Box(40, 40, 30, 40))
    other = Scene(np.full((77, 77, 3), 200, np.uint8), Box(0, 0, 20, 20))

    blends = np.array([blend(own, other, np.random.default_rng(n)).bgr for n in range(100)])

    assert blends[:, 45:75, 45:65].max() <= 100
    assert np.mean(blends[:, :10, :10] > 150) > 0.1


def test_an_onnx_teacher_can_be_sent_to_a_spawned_worker(tmp_path):
    model = channel_means(tmp_path / "means.onnx", np.eye(3))
    look = OnnxTeacher(OnnxSettings(model=model, **DESCRIPTION)).look

    seen = pickle.loads(pickle.dumps(look))(
        [Scene(np.full((9, 9, 3), 7, np.uint8), Box(0, 0, 9, 9))]
    )

    assert seen.features.tolist() == [[7, 7, 7]]


def test_a_recipes_teachers_are_found_from_its_own_folder(tmp_path):
    recipe = tmp_path / "taught.toml"
    recipe.write_text("steps = 7\nviews = 99\n[[teachers]]\nmodel = 'runs\\megc\\checkpoint.pt'\n")

    student, teaching = load_settings(str(recipe), {"views": 64})

    assert (student.steps, teaching.views) == (7, 64)
    assert teaching.teachers[0].model == str(tmp_path / "runs/megc/checkpoint.pt")


@pytest.mark.parametrize(
    ("recipe", "changes", "message"),
    [
        ("finder", {}, "student recipe"),
        ("student", {"views": 1}, "views: Input should be"),
        ("student", {"teachers": ["peer.onnx"]}, "size_px: Field required.*describes an ONNX"),
        ("student", {"teachers": [{"size_px": 80}]}, "needs a model"),
        ("student", {"teachers": []}, "at least 1"),
    ],
)
def test_bad_settings_name_their_fault(recipe, changes, message):
    with pytest.raises(InputError, match=message):
        load_settings(recipe, changes)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"size_px": 32}, "correct its size_px"),
        ({"live_class": 3}, "has no class 3"),
        ({"model": __file__}, "Cannot read the teacher"),
    ],
)
def test_a_wrongly_described_onnx_teacher_names_the_fault(changes, message, tmp_path):
    described = {"model": channel_means(tmp_path / "means.onnx", np.eye(3)), **DESCRIPTION}
    scene = Scene(np.ones((40, 40, 3), np.uint8), Box(10, 10, 20, 20))

    with pytest.raises(InputError, match=message):
        OnnxTeacher(OnnxSettings(**described | changes)).look([scene])


def test_a_folder_without_a_teacher_is_one_clear_line(cli, tiny_dataset, tmp_path):
    done = cli("distill", tiny_dataset, "--teacher", tmp_path, "-o", tmp_path / "run", expect=1)

    assert "Cannot load the teacher" in done.stderr.splitlines()[-1]
