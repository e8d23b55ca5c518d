"""`fas-edge record`, with video files for cameras."""

import numpy as np
import pytest

from deploy.site.scoring import Scorer
from sdk import Camera, CameraError, LivenessError
from sdk.dataset import read_dataset
from tests.commands import report, run
from tests.scenes import EMPTY_ROOM, filmed, person, write_video


def frames(path):
    with Camera(path) as video:
        return np.array(list(video))


def test_clips_are_lossless_labelled_and_ready_to_calibrate(live_video, replay_video, tmp_path):
    site = tmp_path / "site"
    run("record", site, "--camera", live_video, "--bona-fide", "--group", "Zoë", "--seconds", 0.49)
    found = report("record", site, "--camera", replay_video, "--attack", "Replay", "--group", "tv")

    attack, live = read_dataset(site)
    assert (live.group, live.species, attack.group, attack.species) == ("Zoë", "", "tv", "replay")
    assert np.array_equal(frames(live.path), frames(live_video)[:15])
    assert [(row["trials"], row["missing"]) for row in found["trials"]] == [(1, 0), (1, 58)]
    assert report("calibrate", site, "-o", tmp_path / "site.fas")["eer"] == 0


def test_each_new_group_is_one_trial(tmp_path):
    camera = write_video(tmp_path / "queue.avi", filmed(person(), 52))
    arguments = ["--camera", camera, "--bona-fide", "--seconds", 0.39, "--max-bpcer", "10%"]

    done = run("record", tmp_path / "site", *arguments, typed="ann\n../up\nANN\n\nq\n")

    assert len(read_dataset(tmp_path / "site")) == 3
    assert "cannot name a folder" in done.stderr
    assert done.stderr.count("1 of 29 trials, 28 more needed for BPCER 10%") == 2
    assert "2 of 29 trials" in done.stderr


def test_an_undecided_attack_is_no_trial(replay_video, tmp_path):
    arguments = ["--camera", replay_video, "--attack", "replay", "--group", "tv", "--seconds", 0.1]

    found = report("record", tmp_path, *arguments)

    assert found["clips"][0]["undecided"] and found["trials"][1]["trials"] == 0


@pytest.mark.parametrize("interruption", [KeyboardInterrupt, CameraError])
def test_an_interruption_keeps_every_frame_so_far(live_video, tmp_path, monkeypatch, interruption):
    observe, calls = Scorer.observe, iter(range(100))

    def interrupted(scorer, frame_bgr):
        if next(calls) == 12:
            raise interruption("stopped")
        return observe(scorer, frame_bgr)

    monkeypatch.setattr(Scorer, "observe", interrupted)
    arguments = ["record", tmp_path, "--camera", live_video, "--bona-fide"]
    if interruption is CameraError:
        with pytest.raises(CameraError):
            run(*arguments, typed="ann\nbob\n")
    else:
        run(*arguments, typed="ann\nbob\n")

    [clip] = read_dataset(tmp_path)
    assert np.array_equal(frames(clip.path), frames(live_video)[:12])


def test_nothing_is_stored_until_a_face_appears(tmp_path):
    camera = write_video(tmp_path / "empty.avi", filmed(EMPTY_ROOM, 3))

    with pytest.raises(LivenessError, match="No face appeared"):
        run("record", tmp_path / "site", "--camera", camera, "--bona-fide", "--group", "ann")

    assert not (tmp_path / "site").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "either --bona-fide or --attack"),
        (["--attack", "live"], "no attack"),
        (["--attack", "../print"], "cannot name a folder"),
        (["--bona-fide"], "has splits"),
        (["--bona-fide", "--split", "test"], "in both dev and test"),
    ],
)
def test_a_recording_that_would_spoil_the_dataset_is_refused(tmp_path, arguments, message):
    (tmp_path / "dev/bona_fide/ann").mkdir(parents=True)
    camera = write_video(tmp_path / "dev/bona_fide/ann/1.avi", [person()])

    with pytest.raises(LivenessError, match=message):
        run("record", tmp_path, "--camera", camera, "--group", "ann", *arguments)

    assert len(read_dataset(tmp_path)) == 1
