import json
import shutil
import subprocess
import sys

import pytest

from sdk import Camera
from sdk.bundle import STARTER
from sdk.media import DEMO_FOLDER
from tests.scenes import EMPTY_ROOM, filmed, write_video


def test_the_demo_tells_the_portrait_from_its_simulated_replay(cli):
    lines = [line.split() for line in cli("check", "--demo").stdout.splitlines()]

    assert [(words[0], words[2]) for words in lines] == [
        ("LIVE", "demo/astronaut.jpg"),
        ("SPOOF", "demo/simulated_replay.jpg"),
    ]


def test_one_bad_picture_does_not_lose_the_others(cli, tmp_path):
    shutil.copy(DEMO_FOLDER / "astronaut.jpg", tmp_path / "a é.JPG")
    (tmp_path / "b.jpg").write_text("not a picture")
    (tmp_path / "c.png").touch()
    shutil.copy(DEMO_FOLDER / "simulated_replay.jpg", tmp_path / "d.jpg")

    done = cli("check", tmp_path, "--json", expect=1)

    reports = json.loads(done.stdout)
    assert [report.get("verdict") for report in reports] == ["LIVE", None, None, "SPOOF"]
    assert "b.jpg is damaged" in reports[1]["error"]
    assert len(done.stderr.splitlines()) == 2


def test_a_file_name_cannot_forge_a_verdict_line(cli, tmp_path):
    shutil.copy(DEMO_FOLDER / "simulated_replay.jpg", tmp_path / "x\nLIVE \x1b[2J.jpg")

    [line] = cli("check", tmp_path).stdout.splitlines()

    assert line.startswith("SPOOF") and "\x1b" not in line


def test_require_live_sets_the_exit_code(cli, live_video, replay_video):
    cli("check", DEMO_FOLDER / "astronaut.jpg", "--require-live")
    cli("check", "--demo", "--require-live", expect=3)
    cli("run", live_video, "--require-live")
    cli("run", replay_video, "--require-live", expect=3)


def test_run_reports_one_decision_and_writes_every_frame(cli, live_video, tmp_path):
    report = json.loads(cli("run", live_video, "--json", "--output", tmp_path / "out.mp4").stdout)

    assert (report["verdict"], report["frames"], len(report["decisions"])) == ("LIVE", 30, 1)
    with Camera(tmp_path / "out.mp4") as video:
        frames = list(video)
    x, y, w, _ = report["box"]
    blue, green, red = frames[-1][y - 6 : y + 7, x + w // 2].astype(int).T
    assert len(frames) == 30
    assert (green - (blue + red) / 2).max() > 40


def test_run_says_why_it_could_not_decide(cli, tmp_path):
    video = write_video(tmp_path / "empty.mp4", filmed(EMPTY_ROOM, 5))

    assert "(no face)" in cli("run", video).stdout


def test_run_survives_a_stale_display(cli, replay_video):
    done = cli("run", replay_video, env={"DISPLAY": ":4321"})

    assert "SPOOF" in done.stdout and "without a preview" in done.stderr


def test_inspect_describes_the_starter(cli, detector):
    report = json.loads(cli("inspect", "--json").stdout)

    assert (report["precision"], report["threshold"]) == ("int8", detector.threshold)
    assert f"{detector.threshold:.4f}, uncertified" in cli("inspect").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["check"], "--demo"),
        (["check", "missing.jpg"], "Cannot read missing.jpg"),
        (["check", "."], "holds no pictures"),
        (["check", "clip.mp4"], "fas-edge run"),
        (["check", "--demo", "--bundle", "junk.fas"], "damaged"),
        (["check", "--demo", "--backend", "abacus"], "Unknown backend"),
        (["run", "missing.mp4"], "no video file"),
        (["run", "junk.mp4"], "Cannot play"),
        (["run", "63"], "Cannot open camera 63"),
        (["run", DEMO_FOLDER / "astronaut.jpg"], "is a picture"),
        (["run", "clip.mp4", "--output", "clip.mp4"], "being read"),
        (["run", "clip.mp4", "--output", "out.gif"], "end its name in"),
        (["run", "clip.mp4", "--window", "0"], "window is 0"),
        (["inspect", "missing.fas"], "Cannot read the bundle"),
        (["quantize", STARTER, "clip.mp4", "--output", "clip.mp4"], "end its name in .fas"),
        (["train", "missing.csv"], "Cannot read missing.csv"),
        (["export", "junk.fas"], "not a fas-edge checkpoint"),
    ],
)
def test_bad_input_gets_one_clear_line(cli, live_video, tmp_path, arguments, message):
    shutil.copy(live_video, tmp_path / "clip.mp4")
    for name in ("junk.fas", "junk.mp4"):
        (tmp_path / name).write_text("junk")

    [line] = cli(*arguments, expect=1, cwd=tmp_path).stderr.splitlines()

    assert line.startswith("Error: ") and message in line


@pytest.mark.parametrize(
    ("arguments", "missing", "extra"),
    [(["train", "."], "torch", "train"), (["quantize", "a.fas", "."], "onnx", "quantize")],
)
def test_a_missing_extra_is_named(arguments, missing, extra):
    program = f"import sys; sys.modules[{missing!r}] = None; import deploy.__main__"

    done = subprocess.run(
        [sys.executable, "-c", program, *arguments], capture_output=True, text=True
    )

    [line] = done.stderr.splitlines()
    assert done.returncode == 1 and f'".[{extra}]"' in line
