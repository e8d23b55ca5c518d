"""What the benchmark reports. How fast anything is belongs in benchmarks/."""

import json
from dataclasses import replace

import cv2
import pytest

from deploy.benchmark.run import benchmark, report_lines, without_int8
from deploy.read_ahead import ReadAheadCamera
from sdk import Camera, InputError
from sdk.bundle import Bundle
from tests.scenes import EMPTY_ROOM


def test_every_stage_is_timed_at_each_precision(cli, live_video):
    report = json.loads(cli("benchmark", live_video, "--frames", 20, "--json").stdout)

    assert [(run["backend"], run["precision"]) for run in report["runs"]] == [
        ("onnx", "int8"),
        ("onnx", "fp32"),
    ]
    for run in report["runs"]:
        stages = run["stages_ms"]
        assert list(stages) == ["find", "gate", "crop", "model", "decide", "frame"]
        assert all(0 < ms["median"] <= ms["p95"] <= ms["p99"] for ms in stages.values())
        assert stages["model"]["median"] < stages["frame"]["median"]
        assert (run["size"], run["frames"], run["scored"]) == ([640, 480], 20, 20)
        assert run["first_verdict"]["frames"] == 10 and run["first_verdict"]["seconds"] > 9 / 30
        assert run["start_up"]["seconds"] > 0
    assert sum("Time to verdict: 0." in line for line in report_lines(report)) == 2


def test_an_uncalibrated_bundle_and_an_empty_room_can_be_timed(tmp_path):
    replace(without_int8(Bundle.load()), calibrations=()).save(tmp_path / "raw.fas")
    cv2.imwrite(str(tmp_path / "room.png"), EMPTY_ROOM)

    report = benchmark(tmp_path / "raw.fas", str(tmp_path / "room.png"), frames=3, threads=1)

    [run] = report["runs"]
    assert (run["scored"], run["stages_ms"]["model"], run["first_verdict"]) == (0, None, None)
    assert "none was reached" in list(report_lines(report))[-1]


@pytest.mark.parametrize(("frames", "threads"), [(0, 1), (5, 0)])
def test_a_wrong_count_is_refused(frames, threads):
    with pytest.raises(InputError, match="is 0"):
        benchmark(None, None, frames=frames, threads=threads)


def test_reading_ahead_gives_every_frame_in_order(detector, live_video):
    with ReadAheadCamera(str(live_video), timeout_s=1) as ahead, Camera(live_video) as plain:
        assert list(detector.stream(ahead)) == list(detector.stream(plain))


def test_reading_ahead_stops_when_closed(live_video):
    with ReadAheadCamera(str(live_video), timeout_s=1) as video:
        assert video.read()

    assert video.ended and video.read() is None
