"""The examples and the preview, on video files and a virtual screen."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parent.parent / "examples"


@pytest.fixture(scope="module")
def display():
    if not shutil.which("Xvfb"):
        pytest.skip("needs Xvfb")
    command = ["Xvfb", "-displayfd", "1", "-noreset", "-screen", "0", "1280x720x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as screen:
        yield {"DISPLAY": f":{screen.stdout.readline().strip()}"}
        screen.terminate()


def run_example(name, *videos, cwd, env=None):
    command = [sys.executable, EXAMPLES / name, *videos]
    return subprocess.check_output(command, text=True, cwd=cwd, env={**os.environ, **(env or {})})


@pytest.mark.parametrize("name", ["webcam.py", "jetson_csi.py"])
def test_an_example_without_a_window(name, live_video, replay_video, tmp_path):
    assert "LIVE" in run_example(name, live_video, cwd=tmp_path)
    assert "SPOOF" in run_example(name, replay_video, cwd=tmp_path)


@pytest.mark.parametrize(
    ("name", "admits", "refuses"),
    [("kiosk_gate.py", "Open the gate\n", "Keep it shut\n"), ("own_loop.py", "LIVE\n", "SPOOF\n")],
)
def test_an_example_with_a_window(
    name, admits, refuses, live_video, replay_video, display, tmp_path
):
    assert run_example(name, live_video, cwd=tmp_path, env=display) == admits
    assert run_example(name, replay_video, cwd=tmp_path, env=display) == refuses


def test_two_cameras(live_video, replay_video, tmp_path):
    printed = run_example("two_cameras.py", live_video, replay_video, "missing.mp4", cwd=tmp_path)

    assert set(printed.splitlines()) == {f"{live_video}: LIVE", f"{replay_video}: SPOOF"}


def test_run_previews_a_whole_video(cli, live_video, display):
    done = cli("run", live_video, env=display)

    assert "LIVE (30 frames read)" in done.stdout and "without a preview" not in done.stderr
