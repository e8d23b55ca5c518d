import cv2
import numpy as np
import pytest

from sdk import Box, Gates, InputError, LivenessDetector, Reason, Verdict
from sdk.box import Face
from sdk.faces import decode_faces
from sdk.quality import face_patch, obstacle
from tests.scenes import REPLAY, person, with_second_face


def grey(frame):
    return cv2.cvtColor(cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)


def exposed(frame, gain, lift=0):
    return cv2.convertScaleAbs(frame, None, gain, lift)


FACE = Box.around(320, 190, 135, 168)
UNFIT = {
    Reason.SEVERAL_FACES: with_second_face(person(), 80),
    Reason.TOO_SMALL: person(0.42, (160, 100), (320, 240)),
    Reason.TOO_CLOSE: person(4.4, (320, 240)),
    Reason.CLIPPED: person(centre=(25, 190)),
    Reason.TOO_DARK: exposed(person(), 0.125),
    Reason.TOO_BRIGHT: exposed(person(), 0.45, 195),
    Reason.BLURRED: cv2.GaussianBlur(person(), (0, 0), 8),
    Reason.NO_COLOUR: grey(person()),
    Reason.BLACK_FEED: exposed(person(), 0, 16),
}


@pytest.mark.parametrize("reason", UNFIT)
def test_an_unfit_frame_is_undecided_and_says_why(detector, reason):
    result = detector.check(UNFIT[reason])

    assert (result.verdict, result.reason, result.score) == (Verdict.UNDECIDED, reason, None)


def test_a_profile_is_turned_away():
    patch = face_patch(person(), FACE)

    found = [
        obstacle([Face(FACE, turn)], patch, (480, 640), Gates()) for turn in (0.3, 0.62, np.nan)
    ]

    assert found == [None, Reason.TURNED_AWAY, None]


def test_a_small_face_far_behind_does_not_block(detector):
    result = detector.check(person(), boxes=[(520, 80, 40, 50), FACE])

    assert result.is_live and result.box == FACE


def test_a_small_face_in_front_of_a_large_one_blocks(detector):
    assert detector.check(person(), boxes=[(350, 200, 40, 50), FACE]).reason is Reason.SEVERAL_FACES


def test_a_doubtful_large_face_is_not_hidden_by_a_surer_one_in_front():
    logits, geometry = np.full((1, 1, 7, 9), -9, np.float32), np.zeros((1, 5, 7, 9), np.float32)
    logits[0, 0, 3, 5], geometry[0, 2:4, 3, 5] = 4.0, np.log(1.5)
    logits[0, 0, 3, 4], geometry[0, 2:4, 3, 4] = -0.2, np.log(4.5)

    faces = decode_faces(logits, geometry, (480, 640), 0.6)

    assert obstacle(faces, face_patch(person(), FACE), (480, 640), Gates()) is Reason.SEVERAL_FACES


def test_a_dim_room_is_judged(detector):
    assert detector.check(exposed(person(), 0.25)).score is not None


@pytest.mark.parametrize(
    "spoil",
    [
        lambda frame: frame[..., ::-1],
        grey,
        lambda frame: exposed(frame, 0.3),
        lambda frame: exposed(frame, 1.6),
        lambda frame: cv2.GaussianBlur(frame, (0, 0), 3),
        lambda frame: cv2.resize(frame, None, fx=0.45, fy=0.45),
        lambda frame: frame[90:330, 200:440],
    ],
)
def test_spoiling_a_simulated_replay_does_not_pass_it(detector, spoil):
    assert not detector.check(spoil(REPLAY))


def test_gates_can_be_set_but_not_to_nan():
    assert LivenessDetector(gates=Gates(min_face_px=200)).check(person()).reason is Reason.TOO_SMALL
    with pytest.raises(InputError, match="min_face_px is nan"):
        Gates(min_face_px=float("nan"))
