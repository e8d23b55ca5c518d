import json
import shutil
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from deploy.cli.main import program
from sdk import InputError, LivenessError
from sdk.dataset import Sample
from sdk.labels import Label
from tests.scenes import REPLAY, filmed, person, write_video
from tests.tiny import TINY_MC_FBC, tiny_recipe
from train.liveness_task import LivenessTask
from train.pictures import Shelf
from train.scoring import sample_scores
from train.study import grid
from train.study.plan import load_plan
from train.study.protocols import Protocol, make_folds
from train.study.results import round_rates, table_lines, with_spread

RECIPES = Path(__file__).parent.parent / "recipes"


def subjects(count, split="", prefix="s"):
    return [
        Sample(Path(f"{prefix}{n}-{label.value}"), label, group=f"{prefix}{n}", split=split)
        for n in range(count)
        for label in (Label.BONA_FIDE, Label.ATTACK)
    ]


def groups(samples):
    return {sample.group for sample in samples}


@given(st.integers(5, 20), st.sampled_from(["k-fold", "leave-one-out"]), st.integers(0, 99))
def test_rotating_folds_test_each_group_once_and_leave_the_test_split_alone(count, kind, seed):
    samples = subjects(count, "train")

    folds = make_folds(Protocol(kind=kind), samples + subjects(3, "test", "t"), seed=seed)

    assert len(folds) == (5 if kind == "k-fold" else count)
    assert sorted(s.path for fold in folds for s in fold.test) == sorted(s.path for s in samples)
    for fold in folds:
        assert sorted(group for part in fold for group in groups(part)) == sorted(groups(samples))


def test_the_3dmad_protocol_draws_ten_and_six_subjects_afresh_each_round():
    protocol = load_plan(RECIPES / "mc-fbc-3dmad.toml").protocol

    one, same, other = (make_folds(protocol, subjects(17), seed=seed) for seed in (0, 0, 1))

    assert {tuple(len(groups(part)) for part in fold) for fold in one} == {(10, 6, 1)}
    assert one == same != other


@pytest.mark.parametrize("seed", range(10))
def test_groups_of_one_label_are_spread_over_the_parts(seed):
    samples = [
        Sample(Path(str(n)), Label.ATTACK if n < 5 else Label.BONA_FIDE, group=str(n))
        for n in range(30)
    ]

    for fold in make_folds(Protocol(kind="k-fold"), samples, seed=seed):
        assert all(len({sample.label for sample in part}) == 2 for part in fold[:2])


def test_cross_dataset_takes_its_threshold_from_the_source():
    source = subjects(8, "train") + subjects(2, "test", "t")
    target = subjects(2, "train", "a") + subjects(3, "test", "b")

    [fold] = make_folds(Protocol(kind="cross-dataset"), source, seed=0, other=target)

    assert groups(fold.training + fold.dev) == groups(subjects(8)) and len(groups(fold.dev)) == 2
    assert groups(fold.test) == {"b0", "b1", "b2"}


@pytest.mark.parametrize(
    ("protocol", "samples", "message"),
    [
        ({}, subjects(8), "names no splits"),
        ({"kind": "k-fold"}, subjects(4), "too few"),
        ({"kind": "k-fold", "dev_groups": 9}, subjects(10), "cannot give"),
        ({"kind": "k-fold"}, [Sample(Path("x"), Label.ATTACK)], "has no group"),
        ({"kind": "k-fold"}, subjects(10)[::2], "no attack sample"),
        ({"kind": "cross-dataset"}, subjects(8), "in both datasets"),
    ],
)
def test_a_division_that_cannot_be_honest_is_refused(protocol, samples, message):
    with pytest.raises(LivenessError, match=message):
        make_folds(Protocol(**protocol), samples, seed=0, other=samples)


def test_rates_pool_folds_at_their_own_thresholds():
    one = [("", 0.5), ("", 0.4), ("print", 0.6), ("print", 0.1), ("replay", None)]
    other = [("", None), ("", 0.9), ("replay", 0.7), ("replay", 0.6), ("replay", 0.1)]
    folds = [
        {"threshold": threshold, "dev_eer": 0.1, "test": [("file", *row) for row in rows]}
        for threshold, rows in ((0.5, one), (0.8, other))
    ]

    rates = round_rates(folds)

    expected = {"apcer": 0.5, "bpcer": 0.5, "acer": 0.5, "hter": 0.35, "dev_eer": 0.1}
    assert rates == pytest.approx(
        {**expected, "unscored": 2, "apcer_print": 0.5, "apcer_replay": 0}
    )
    recipes = {"a": with_spread([rates, {**rates, "hter": 0.45}])}
    lines = list(table_lines({"recipes": recipes, "seeds": [0, 1], "protocol": {"kind": "k-fold"}}))
    assert lines[2].endswith("| 40.0 ± 7.1 |") and "2 test file(s)" in lines[-1]


def test_a_video_scores_the_mean_of_its_frames_probabilities(tmp_path):
    class FakeModel(torch.nn.Linear):
        def forward(self, crops):
            return torch.tensor([0.0, 0.0, 0.0, 50.0])[: len(crops)]

    video = Sample(write_video(tmp_path / "clip.mp4", filmed(person(), 12)), Label.BONA_FIDE)
    frames = Shelf().pictures([video], frames_per_video=4)

    assert sample_scores(FakeModel(1, 1), tiny_recipe("student"), frames) == {video: 0.625}


def write_plan(path, text):
    base = "\n".join(f"{name} = {json.dumps(value)}" for name, value in TINY_MC_FBC.items())
    path.write_text(f'{text}\n[base]\npreset = "mc-fbc-vgg16"\n{base}')
    return path


def test_a_stopped_grid_resumes_and_repeats_no_work(tiny_dataset, tmp_path, monkeypatch):
    data = shutil.copytree(tiny_dataset, tmp_path / "data")
    for folder, picture in (("bona_fide", person()), ("attack/replay", REPLAY)):
        (data / "test" / folder).mkdir(parents=True)
        write_video(data / "test" / folder / "clip.mp4", filmed(picture, 4))
    text = 'seeds = [0, 1]\nrecipes = { FBC = {}, "Mean score" = { fusion = "mean" } }'
    command = [
        "grid",
        str(write_plan(tmp_path / "plan.toml", text)),
        str(data),
        "-o",
        str(tmp_path),
    ]
    real_batch, calls = LivenessTask.batch, []

    def stopping_batch(task, rng):
        calls.append(task)
        if len(calls) == 9:
            raise KeyboardInterrupt
        return real_batch(task, rng)

    monkeypatch.setattr(LivenessTask, "batch", stopping_batch)
    assert CliRunner().invoke(program(), command).exit_code != 0

    report = json.loads(CliRunner().invoke(program(), [*command, "--json"]).stdout)
    monkeypatch.delattr(grid, "sample_scores")
    table = CliRunner().invoke(program(), command, catch_exceptions=False).stdout

    assert len(calls) == 4 * 4 + 1
    assert report == json.loads((tmp_path / "results.json").read_text())
    assert [len(rates["acer"]["by_seed"]) for rates in report["recipes"].values()] == [2, 2]
    assert table.splitlines() == list(table_lines(report))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seeds = [1]", "recipes: Field required"),
        ("recipes.a.atom = 1", "'a' of .*atom: no such setting"),
        ("recipes.a.seed = 1", "list them under seeds"),
        ('recipes = { "A b" = {}, "a+b" = {} }', "too alike"),
        ('recipes.a = {}\nprotocol.kind = "loo"', "protocol.kind"),
    ],
)
def test_a_bad_grid_names_its_fault(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        load_plan(write_plan(tmp_path / "plan.toml", text))


@pytest.mark.parametrize("path", sorted(RECIPES.glob("m*.toml")), ids=lambda path: path.stem)
def test_the_papers_grids_load_and_hold_no_recipe_twice(path):
    recipes = [recipe.model_dump_json() for recipe in load_plan(path).recipes.values()]

    assert len(set(recipes)) == len(recipes) > 1
