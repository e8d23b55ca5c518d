import os
import subprocess
import sys

import cv2
import numpy as np
import pytest
from hypothesis import settings

from sdk import LivenessDetector
from tests.scenes import (
    EMPTY_ROOM,
    REPLAY,
    filmed,
    live_and_replayed,
    person,
    write_video,
)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

TINY_RECIPE = """
pretrained = false
trunk_stages = 2
size_px = 48
atoms = 32
rank = 2
steps = 500
simulated_share = 0
furnished_share = 0
batch_size = 16
learning_rate = 0.005
trunk_rate_factor = 1.0
checkpoint_every = 250
"""


@pytest.fixture(scope="session", autouse=True)
def no_cached_engines(tmp_path_factory):
    """A developer's own TensorRT engines must not change what the tests run."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FAS_EDGE_CACHE", str(tmp_path_factory.mktemp("engines")))
        yield


@pytest.fixture(scope="session")
def detector():
    return LivenessDetector()


@pytest.fixture(scope="session")
def cli():
    """Run the real program in a new process, with no display unless `env` gives one."""

    def run(*arguments, expect=0, env=None, **options):
        inherited = {k: v for k, v in os.environ.items() if not k.endswith("DISPLAY")}
        done = subprocess.run(
            [sys.executable, "-m", "deploy", *map(str, arguments)],
            capture_output=True,
            text=True,
            env={**inherited, **(env or {})},
            timeout=600,
            **options,
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == expect, done.stdout + done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def live_video(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("video") / "live.mp4", filmed(person(), 30))


@pytest.fixture(scope="session")
def replay_video(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("video") / "replay.mp4", filmed(REPLAY, 30))


@pytest.fixture(scope="session")
def tiny_dataset(tmp_path_factory):
    """Folders of generated pictures: the portrait, and simulated replays of it."""
    root, rng = tmp_path_factory.mktemp("dataset"), np.random.default_rng(0)
    for split, count in (("train", 24), ("dev", 12)):
        for index in range(count):
            live, replay = live_and_replayed(rng)
            empty = np.roll(EMPTY_ROOM, 20 * index + count, axis=1)
            pictures = {
                "bona_fide": live,
                "attack/replay": replay,
                "no_face": empty,
            }
            for label, picture in pictures.items():
                (root / split / label).mkdir(parents=True, exist_ok=True)
                cv2.imwrite(str(root / split / label / f"{index}.jpg"), picture)
    return root


@pytest.fixture(scope="session")
def tiny_run(cli, tiny_dataset, tmp_path_factory):
    """A folder with a really trained checkpoint.pt, model.fas and model.int8.fas."""
    run = tmp_path_factory.mktemp("run")
    (run / "tiny.toml").write_text(TINY_RECIPE)
    cli("train", tiny_dataset, "--recipe", run / "tiny.toml", "--output", run)
    cli("export", run)
    cli("quantize", run / "model.fas", tiny_dataset)
    return run
