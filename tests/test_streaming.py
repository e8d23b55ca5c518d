"""Sequences of real frames through the starter model."""

import asyncio
import itertools
import json
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

from sdk import AuditLog, Camera, InputError, LivenessDetector, Policy, Reason, Verdict
from tests.scenes import EMPTY_ROOM, REPLAY, filmed, person, timed, with_second_face, write_video

LIVE_FRAMES, REPLAY_FRAMES = filmed(person(), 30), filmed(REPLAY, 30)
WINDOW = Policy().window


def test_verify_averages_one_window_and_names_the_face(detector):
    frames = iter(LIVE_FRAMES)

    result = detector.verify(frames)

    assert result.is_live and result.frame is LIVE_FRAMES[WINDOW - 1]
    assert len(list(frames)) == len(LIVE_FRAMES) - WINDOW
    singles = [detector.check(frame).score for frame in LIVE_FRAMES[:WINDOW]]
    assert result.score == pytest.approx(np.mean(singles))
    assert detector.score(result.frame, result.box) >= detector.threshold


def test_the_window_can_be_shortened():
    assert LivenessDetector(window=3).verify(LIVE_FRAMES[:3]).is_live


@pytest.mark.parametrize(
    ("frames", "reason"),
    [
        ([], Reason.TIMEOUT),
        (LIVE_FRAMES[: WINDOW - 1], Reason.TIMEOUT),
        (filmed(EMPTY_ROOM, 12), Reason.NO_FACE),
        ([LIVE_FRAMES[0]] * 100, Reason.FROZEN_FEED),
        (LIVE_FRAMES[:3] * 30, Reason.FROZEN_FEED),
        ([np.zeros((480, 640, 3), np.uint8)] * 12, Reason.BLACK_FEED),
        (timed(LIVE_FRAMES, fps=0.5), Reason.TIMEOUT),
    ],
)
def test_verify_names_what_kept_it_from_deciding(detector, frames, reason):
    result = detector.verify(frames, timeout_s=None)

    assert (result.verdict, result.reason) == (Verdict.UNDECIDED, reason)


@pytest.mark.parametrize("suffix", [".mp4", ".avi"])
def test_a_frozen_feed_stays_frozen_through_a_codec_and_a_ticking_clock(detector, tmp_path, suffix):
    frames = [cv2.putText(person(), str(n), (5, 470), 0, 0.6, (255, 255, 255)) for n in range(90)]

    with Camera(write_video(tmp_path / f"frozen{suffix}", frames)) as video:
        results = list(detector.stream(video))

    assert not any(results)
    assert sum(result.reason is Reason.FROZEN_FEED for result in results) > 30


def test_a_trembling_box_does_not_make_a_frozen_frame_look_fresh(detector):
    [box] = detector.find_faces(LIVE_FRAMES[0])
    attempt, rng = detector.attempt(), np.random.default_rng(0)

    results = [
        attempt.update(LIVE_FRAMES[0], boxes=[box + rng.integers(-4, 5, 4)]) for _ in range(30)
    ]

    assert not any(results) and results[-1].reason is Reason.FROZEN_FEED


def test_verify_gives_up_on_an_endless_source(detector):
    assert detector.verify(itertools.repeat(EMPTY_ROOM), timeout_s=0.05).reason is Reason.NO_FACE


@pytest.mark.parametrize("live_count", [WINDOW - 1, 20])
def test_a_photo_put_in_the_faces_place_never_gets_live(detector, live_count):
    [box] = detector.find_faces(REPLAY)
    same_place = filmed(person(zoom=box.size / 100, centre=box.centre), live_count)

    results = list(detector.stream(timed(same_place + REPLAY_FRAMES)))

    assert not any(results[live_count:])
    assert results[-1].reason in (Reason.SPOOF, Reason.WITHDRAWN)


def test_a_photo_slid_over_the_face_never_gets_live(detector):
    frames, photo_boxes = LIVE_FRAMES[:4], [None] * 4
    [box] = detector.find_faces(REPLAY)
    for index, left in enumerate([*range(630, 180, -30), *[180] * 15]):
        frame, width = LIVE_FRAMES[index].copy(), min(280, 640 - left)
        frame[:, left : left + width] = REPLAY_FRAMES[index][:, 180 : 180 + width]
        frames.append(frame)
        photo_boxes.append(box._replace(x=box.x + left - 180))

    results = list(detector.stream(timed(frames)))

    for result, photo in zip(results, photo_boxes, strict=True):
        assert not (result and result.box.iou(photo) > 0.1)
    assert results[-1].verdict is Verdict.SPOOF


def test_a_small_second_face_is_noticed_wherever_it_is(detector):
    corners = np.random.default_rng(0).integers((300, 10), (480, 280), (40, 2))
    scenes = (with_second_face(person(1.3, (150, 190)), 65, corner=at) for at in corners)

    assert sum(detector.check(scene).reason is Reason.SEVERAL_FACES for scene in scenes) >= 39


@pytest.mark.parametrize("photo_width_px", [65, 110, 170])
def test_a_bystander_never_vouches_for_a_photo(detector, photo_width_px):
    scene = with_second_face(person(1.3, (150, 190)), photo_width_px, corner=(330, 40))

    assert {r.reason for r in detector.stream(filmed(scene, 20))} == {Reason.SEVERAL_FACES}


def test_a_jittering_screen_gets_one_decision(detector):
    [box] = detector.find_faces(REPLAY)
    attempt, rng = detector.attempt(), np.random.default_rng(0)

    results = [
        attempt.update(frame, time_s, boxes=[box + 0.05 * box.size * rng.uniform(-1, 1, 4)])
        for frame, time_s in timed(REPLAY_FRAMES * 3)
    ]

    assert [result.verdict for result in results if result.is_decision] == [Verdict.SPOOF]
    assert not any(results)


def test_a_bad_frame_clears_the_window(detector):
    attempt = detector.attempt()
    for frame in LIVE_FRAMES[: WINDOW - 1]:
        attempt.update(frame)

    with pytest.raises(InputError):
        attempt.update(None)

    assert attempt.update(LIVE_FRAMES[WINDOW]).progress == 1 / WINDOW


@pytest.mark.parametrize(
    ("plain_share", "later"),
    [(0, [Reason.SPOOF, Reason.TOO_MANY_TRIES]), (1, [Reason.COOLING_DOWN, Reason.TIMEOUT])],
)
def test_calling_verify_again_gives_no_extra_tries(plain_share, later, tmp_path):
    policy = Policy(cool_down_s=0.2, plain_spoof_share=plain_share, max_failures=2)
    detector = LivenessDetector(policy=policy)

    with Camera(write_video(tmp_path / "replay.mp4", filmed(REPLAY, 75))) as video:
        outcomes = [detector.verify(video).reason for _ in range(3)]

    assert outcomes == [Reason.SPOOF, *later]


@pytest.mark.parametrize("frames", [LIVE_FRAMES[0], "clip.mp4", 0, None])
def test_something_other_than_frames_is_refused_at_once(detector, frames):
    for judge in (detector.verify, detector.stream):
        with pytest.raises(InputError, match="Expected a Camera or many frames"):
            judge(frames)


def test_cameras_on_several_threads_do_not_mix(detector, live_video, replay_video):
    def watch(path):
        with Camera(path) as video:
            return list(detector.stream(video))

    paths = [live_video, replay_video] * 3
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(watch, paths)) == [watch(live_video), watch(replay_video)] * 3


def test_asyncio_gives_the_blocking_results(detector, live_video):
    async def arriving():
        for frame in timed(REPLAY_FRAMES):
            await asyncio.sleep(0)
            yield frame

    async def both():
        with Camera(live_video) as video:
            return await detector.verify_async(video), [
                result async for result in detector.stream_async(arriving())
            ]

    verified, streamed = asyncio.run(both())

    assert verified == detector.verify(Camera(live_video))
    assert streamed == list(detector.stream(timed(REPLAY_FRAMES)))


def test_a_silent_async_source_times_out_and_can_be_cancelled(detector):
    async def silent():
        await asyncio.Event().wait()
        yield

    async def wait():
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(detector.verify_async(silent(), timeout_s=None), 0.05)
        return await detector.verify_async(silent(), timeout_s=0.05)

    assert asyncio.run(wait()).reason is Reason.TIMEOUT


def test_the_audit_log_has_a_line_for_each_decision_and_no_picture(tmp_path, replay_video):
    detector = LivenessDetector(audit=tmp_path / "door.jsonl")

    live = detector.verify(LIVE_FRAMES)
    list(detector.stream(Camera(replay_video)))
    detector.verify([EMPTY_ROOM])

    entries = [json.loads(line) for line in (tmp_path / "door.jsonl").read_text().splitlines()]
    assert [entry["reason"] for entry in entries] == ["live", "spoof", "no_face"]
    assert entries[0].pop("time").endswith("+00:00")
    context = {"threshold": detector.threshold, "model": detector.model_id, "camera": None}
    assert entries[0] == {**live.to_dict(), **context}
    assert entries[1]["camera"] == str(replay_video)
    assert [path.name for path in tmp_path.iterdir()] == ["door.jsonl"]


def test_the_audit_log_keeps_pictures_when_asked(tmp_path):
    audit = AuditLog(tmp_path / "door.jsonl", pictures=tmp_path / "faces")

    LivenessDetector(audit=audit).check(REPLAY)

    picture = json.loads((tmp_path / "door.jsonl").read_text())["picture"]
    assert cv2.PSNR(cv2.imread(picture), REPLAY) > 35


def test_a_decision_that_cannot_be_recorded_is_not_returned(tmp_path):
    detector = LivenessDetector(audit=tmp_path / "door.jsonl")
    (tmp_path / "door.jsonl").unlink()
    (tmp_path / "door.jsonl").mkdir()

    with pytest.raises(InputError, match="audit log"):
        detector.verify(LIVE_FRAMES)
