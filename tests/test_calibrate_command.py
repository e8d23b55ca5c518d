"""`fas-edge calibrate`. Every attack here is simulated."""

import os
import shutil
from dataclasses import replace

import cv2
import pytest

from sdk import CalibrationError, Camera, LivenessDetector, LivenessError
from sdk.bundle import Bundle
from sdk.dataset import Sample
from sdk.labels import Label
from tests.commands import report, run
from tests.scenes import EMPTY_ROOM, REPLAY, filmed, person, write_video

SCORES = "label,species,group,score\n" + "".join(
    f"live,,p{n},0.{600 + n}\nspoof,print,i{n},0.{100 + n}\nspoof,print,i{n},0.{100 + n}\n"
    for n in range(60)
)


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    root = tmp_path_factory.mktemp("clips")
    for folder, picture in {"bona_fide": person(), "attack/replay": REPLAY}.items():
        for seed in range(3):
            (root / folder / f"group{seed}").mkdir(parents=True)
            write_video(root / folder / f"group{seed}" / "clip.avi", filmed(picture, 12, seed))
    return root


@pytest.fixture
def scores(tmp_path):
    (tmp_path / "scores.csv").write_text(SCORES)
    return tmp_path / "scores.csv"


def test_clips_are_scored_as_the_deployed_detector_scores_them(clips, detector, tmp_path):
    deployed = []
    for clip in clips.glob("attack/*/*/*.avi"):
        with Camera(clip) as camera:
            deployed.append(detector.verify(camera).score)

    # Three trials certify 70%, with no error to spare.
    found = report("calibrate", clips, "--max-apcer", "70%", "-o", tmp_path / "site.fas")

    assert found["threshold"] == pytest.approx(max(deployed), rel=1e-12)
    assert LivenessDetector(tmp_path / "site.fas").threshold == found["threshold"] > max(deployed)
    stored = {(c.window, c.certified) for c in Bundle.load(tmp_path / "site.fas").calibrations}
    assert stored == {(1, True), (detector.policy.window, True)}
    assert "certified for APCER at most 70%" in run("inspect", tmp_path / "site.fas").stdout
    assert "was set on group0" in run("evaluate", tmp_path / "site.fas", clips).stdout


def test_windows_are_compared_and_the_first_is_deployed(clips, tmp_path):
    found = report("calibrate", clips, "--window", "4,8,20", "-o", tmp_path / "site.fas")

    assert [entry["window"] for entry in found["windows"]] == [4, 8, 1]
    assert list(found["problems"]) == ["20"]
    assert LivenessDetector(tmp_path / "site.fas").policy.window == 4


def test_stills_certify_a_window_of_one_only(tmp_path):
    pictures = {"live/a": person(), "live/b": EMPTY_ROOM, "spoof/replay/c": REPLAY}
    for folder, picture in pictures.items():
        (tmp_path / folder).mkdir(parents=True)
        cv2.imwrite(str(tmp_path / folder / "still.png"), picture)

    found = report("calibrate", tmp_path, "--max-apcer", "0.96", "-o", tmp_path / "site.fas")

    assert (found["window"], found["certified"], found["bpcer"]) == (1, True, 0.5)
    assert not report("inspect", tmp_path / "site.fas")["certified"]
    with pytest.raises(CalibrationError, match="Stills measure a window of 1 only"):
        run("calibrate", tmp_path, "--window", "10")


def test_a_species_seen_only_in_stills_is_not_left_out_of_the_deployed_threshold(clips, tmp_path):
    mixed = shutil.copytree(clips, tmp_path / "mixed")
    (mixed / "attack/print").mkdir()
    cv2.imwrite(str(mixed / "attack/print/still.png"), REPLAY)

    found = report("calibrate", mixed, "-o", tmp_path / "site.fas")

    assert [(w["window"], set(w["attacks"])) for w in found["windows"]] == [
        (1, {"print", "replay"})
    ]


@pytest.mark.parametrize("command", ["calibrate", "evaluate"])
def test_groups_seen_in_training_are_refused(clips, tmp_path, command):
    bundle = Bundle.load()
    groups = [Sample(clips, Label.BONA_FIDE, group="Group1").fingerprint()]
    replace(bundle, provenance={"liveness": {"data": {"groups": groups}}}).save(tmp_path / "a.fas")

    with pytest.raises(LivenessError, match=r"trained on group1.* on other"):
        run(command, tmp_path / "a.fas", clips)


@pytest.mark.parametrize(
    "saved",
    [
        SCORES,
        "\ufeff" + SCORES,
        SCORES.replace(",", ";").replace(".", ","),
        SCORES.upper(),
        SCORES.replace("\n", "\r\n,,,\r\n\r\n"),
        "Door 3; March\n\n" + SCORES,
        SCORES + SCORES.replace("i1,", "I1,").partition("\n")[0] + "\n",
    ],
)
def test_scores_give_one_threshold_however_they_were_saved(scores, saved):
    scores.write_bytes(saved.encode())

    found = report("calibrate", scores, "--max-apcer", "5%")

    assert found["threshold"] == pytest.approx(0.159, abs=1e-12)
    assert (found["attacks"]["print"]["trials"], found["bona_fide"]["trials"]) == (60, 60)


@pytest.mark.parametrize(
    ("old", "new", "arguments", "message"),
    [
        ("0.601", "high", [], "row 5: score is 'high'"),
        ("0.601", '"1,601"', [], "row 5: .* one decimal mark"),
        ("live,,p1,", "maybe,,p1,", [], "row 5: unknown label 'maybe'"),
        ("live", "1", [], "row 2: the label 1 is ambiguous.* --live-label"),
        ("live", "1", ["--live-label", "0"], "both kinds are needed"),
        (",0.1", ",1.1", [], "higher must mean more live"),
        (",group,", ",who,", ["--max-apcer", "5%"], "no group.* --independent"),
        (",score", ",value", [], "no column named score or path"),
        ("", "", ["--split", "test"], "test split"),
        ("", "", ["--output", "site.fas"], "no bundle"),
        ("", "", ["--where", "camera=3"], "no column 'camera'"),
    ],
)
def test_bad_scores_name_their_fault(scores, old, new, arguments, message):
    scores.write_text(SCORES.replace(old, new))

    with pytest.raises(LivenessError, match=message):
        run("calibrate", scores, *arguments)


def test_the_test_split_never_sets_a_threshold_and_a_group_keeps_to_one_split(scores):
    rows = "label,group,split,score\nlive,a,dev,0.8\nfake,b,dev,0.2\nfake,c,test,0.7\n"
    scores.write_text(rows)
    assert report("calibrate", scores)["threshold"] == 0.5

    scores.write_text(rows.replace(",c,", ",B,"))
    with pytest.raises(LivenessError, match="in both dev and test"):
        run("calibrate", scores)


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a pseudo-terminal")
def test_a_terminal_is_asked_which_number_means_live(cli, scores):
    scores.write_text("label,score\n0,0.75\n1,0.25\n")
    keyboard, terminal = os.openpty()
    os.write(keyboard, b"2\n0\n")

    done = cli("calibrate", scores, stdin=terminal)

    os.close(keyboard)
    os.close(terminal)
    assert done.stderr.count("Which means live") == 2
    assert "Threshold 0.5, uncertified" in done.stdout


def test_a_bare_5_is_not_taken_for_a_percentage(cli, scores):
    assert "0.05 or 5%" in cli("calibrate", scores, "--max-apcer", "5", expect=2).stderr
