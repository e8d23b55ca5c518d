"""Single frames through the starter model."""

import struct
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sdk import (
    BackendError,
    Box,
    InputError,
    LivenessDetector,
    Reason,
    Result,
    Verdict,
    draw_result,
    read_image,
)
from sdk.bundle import LIVENESS_INT8, Bundle
from sdk.preprocess import crop_region
from tests.scenes import EMPTY_ROOM, PORTRAIT, PORTRAIT_FACE, REPLAY, filmed, person


def test_the_score_is_higher_for_live_and_an_attack_is_a_result(detector):
    live, spoof = detector.check(PORTRAIT), detector.check(REPLAY)

    assert (live.verdict, spoof.verdict) == (Verdict.LIVE, Verdict.SPOOF)
    assert 0 <= spoof.score < detector.threshold <= live.score <= 1
    assert live.box.iou(PORTRAIT_FACE) > 0.7
    assert detector.score(live.frame, live.box) == live.score


@pytest.mark.parametrize("reason", Reason)
def test_only_live_is_truthy(reason):
    result = Result(reason, score=1.0)

    assert bool(result) is bool(result.verdict) is result.is_live is (reason.name == "LIVE")
    assert reason.prompt


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (None, "read that gave it has failed"),
        ("photo.jpg", "read_image"),
        (PORTRAIT.tolist()[:2], "Got list"),
        (PORTRAIT / 255, "Got float64"),
        (PORTRAIT.astype(np.uint16), "Got uint16"),
        (PORTRAIT[..., 0], r"shape \(512, 512\)"),
        (np.dstack([PORTRAIT, PORTRAIT[..., 0]]), "without alpha"),
        (PORTRAIT.transpose(2, 0, 1), "channels last"),
        (PORTRAIT[:0], r"shape \(0, 512, 3\)"),
        (np.broadcast_to(np.uint8(0), (20_000, 20_000, 3)), "resize it"),
    ],
)
def test_a_wrong_array_names_the_expected_form(detector, frame, message):
    for judge in (detector.check, detector.attempt().update, detector.find_faces):
        with pytest.raises(InputError, match=message):
            judge(frame)


@pytest.mark.parametrize(
    "box",
    [
        None,
        (1, 2, 3),
        (0, 0, np.nan, 9),
        (600, 0, 50, 50),
        (99, 99, -50, -50),
        (0.2, 0.2, 0.4, 0.4),
    ],
)
def test_a_wrong_box_is_refused(detector, box):
    with pytest.raises(InputError, match="box"):
        detector.score(PORTRAIT, box)


@pytest.mark.parametrize("shape", [(1, 1), (1, 3000), (3000, 2), (480, 640)])
def test_noise_of_any_shape_is_undecided(detector, shape):
    noise = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)

    result = detector.check(noise)

    assert (result.verdict, result.box, result.score) == (Verdict.UNDECIDED, None, None)
    assert draw_result(noise, result).shape == noise.shape


@pytest.mark.parametrize(
    ("size", "zoom"), [((480, 640), 1.5), ((1920, 1080), 3), ((1080, 1920), 3), ((320, 240), 0.8)]
)
def test_any_frame_shape_gives_the_same_verdict(detector, size, zoom):
    centre = size[0] / 2, 125 * zoom

    result = detector.check(person(zoom, centre, size))

    assert result.is_live
    assert result.box.iou(Box.around(*centre, 90 * zoom, 112 * zoom)) > 0.65


def test_a_strided_view_scores_as_its_copy(detector):
    view = PORTRAIT[..., ::-1].copy()[..., ::-1]

    assert detector.check(view).score == detector.check(PORTRAIT).score


def test_a_photo_with_exif_rotation_is_read_upright(detector, tmp_path):
    sideways = cv2.imencode(".jpg", cv2.rotate(PORTRAIT, cv2.ROTATE_90_COUNTERCLOCKWISE))[
        1
    ].tobytes()
    exif = b"Exif\0\0II*\0" + struct.pack("<IHHHIII", 8, 1, 0x0112, 3, 1, 6, 0)
    segment = b"\xff\xe1" + struct.pack(">H", len(exif) + 2) + exif
    (tmp_path / "phone.jpg").write_bytes(sideways[:2] + segment + sideways[2:])

    result = detector.check(read_image(tmp_path / "phone.jpg"))

    assert result.is_live and result.box.iou(PORTRAIT_FACE) > 0.7


def test_callers_boxes_and_finders_replace_ours(detector):
    own = LivenessDetector(finder=lambda _: np.array([PORTRAIT_FACE], float))

    assert own.check(PORTRAIT) == detector.check(PORTRAIT, boxes=[PORTRAIT_FACE])
    assert own.check(PORTRAIT).box == PORTRAIT_FACE
    assert detector.check(PORTRAIT, boxes=[]).reason is Reason.NO_FACE
    two = [(300, 60, 80, 100), PORTRAIT_FACE]
    assert detector.check(PORTRAIT, boxes=two).reason is Reason.SEVERAL_FACES


def test_threads_get_the_results_of_one_thread(detector):
    frames = [*filmed(person(), 20), *filmed(REPLAY, 20), EMPTY_ROOM] * 8
    expected = [detector.check(frame) for frame in frames]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(detector.check, frames)) == expected


def test_a_model_that_gives_nan_raises():
    starter = Bundle.load()
    graph = onnx.load_from_string(starter.members[LIVENESS_INT8])
    [bias] = [
        tensor for tensor in graph.graph.initializer if tensor.name.endswith("classifier.bias")
    ]
    bias.raw_data = np.float32("nan").tobytes()
    broken = replace(starter, members={**starter.members, LIVENESS_INT8: graph.SerializeToString()})

    with pytest.raises(BackendError, match="gave nan"):
        LivenessDetector(broken).score(PORTRAIT, PORTRAIT_FACE)


@given(st.data(), st.integers(2, 2000), st.integers(2, 2000), st.floats(1, 6))
def test_the_crop_is_a_square_inside_the_frame_about_the_face(data, width, height, context):
    x, y = data.draw(st.integers(0, width - 2)), data.draw(st.integers(0, height - 2))
    box = Box(x, y, data.draw(st.integers(2, width - x)), data.draw(st.integers(2, height - y)))

    region = crop_region((height, width, 3), box, context)

    assert region.w == region.h and region.intersection(Box(0, 0, width, height)) == region
    assert region.x <= box.centre[0] <= region.x + region.w
    assert region.y <= box.centre[1] <= region.y + region.h
