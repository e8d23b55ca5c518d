"""Reusing a search for faces between frames must never change who gets in."""

import numpy as np
import pytest
from hypothesis import find, given, settings
from hypothesis import strategies as st

from sdk import Attempt, BackendError, LivenessDetector, Reason
from sdk.faces import FaceFinder
from sdk.tracking import Search
from tests.scenes import EMPTY_ROOM, REPLAY, filmed, person, timed, with_second_face
from tests.test_attempt_rules import POLICY, SEQUENCES, THRESHOLD, Shot, fake_observe

LIVE_FRAMES = filmed(person(), 40)
PACES_S = st.sampled_from([0.0, 1 / 120, 1 / 30, 1 / 15])


def play_blind(shots, pace_s):
    """Each shot's time, result and whether it was searched.

    The fake takes every earlier search that it is offered, as if no change ever showed.
    """
    searched, now_s, played = [], 0.0, []

    def fake_blind_observe(numbered_shot, boxes, earlier):
        number, shot = numbered_shot
        searched.append(earlier is None)
        if earlier is None:
            seen = fake_observe(numbered_shot, boxes, None)
            return seen._replace(search=seen.box and Search([shot], None, ()))
        [known] = earlier.search.faces
        kind = known.kind if shot.kind in ("crowd", "no_face") else shot.kind
        shot = shot._replace(kind=kind, place=known.place)
        return fake_observe((number, shot), boxes, None)._replace(search=earlier.search)

    attempt = Attempt(fake_blind_observe, threshold=THRESHOLD, policy=POLICY)
    for numbered in enumerate(shots):
        now_s += pace_s if numbered[1].after_s == Shot().after_s else numbered[1].after_s
        try:
            result = attempt.update(numbered, now_s)
        except BackendError:
            result = None
        played.append((now_s, result, searched[-1]))
    return played


@settings(max_examples=300)
@given(SEQUENCES, PACES_S)
def test_a_decision_rests_on_searched_frames_and_live_on_a_recent_search(shots, pace_s):
    played = play_blind(shots, pace_s)

    progress = 0.0
    for index, (now_s, result, searched) in enumerate(played):
        if result is not None and not searched:
            assert not result.is_decision
            assert result.progress <= progress
        progress = 0.0 if result is None else result.progress
        if result:
            last = max(earlier for earlier in range(index + 1) if played[earlier][2])
            assert index - last <= 2 and now_s - played[last][0] <= 0.07 + 1e-9
            assert shots[last].kind not in ("crowd", "no_face", "fault")


def test_random_sequences_do_stay_live_on_an_earlier_search():
    def coasts(shots):
        return any(result and not searched for _, result, searched in play_blind(shots, 1 / 30))

    assert find(SEQUENCES, coasts)


def test_a_tracked_frame_that_shows_another_face_does_not_start_its_window():
    played = play_blind([Shot()] * 4 + [Shot(who=1)] * 5, 1 / 30)

    assert [result.progress for _, result, _ in played[4:]] == [0, 0.25, 0.5, 0.75, 1]


@pytest.fixture
def searches(monkeypatch):
    """One entry for each run of the real finder."""
    calls, search = [], FaceFinder.search
    monkeypatch.setattr(FaceFinder, "search", lambda *given: calls.append(1) or search(*given))
    return calls


@pytest.mark.parametrize("picture", [person(), REPLAY])
@pytest.mark.parametrize(("fps", "expected"), [(30, 10 + 10), (10, 10 + 30)])
def test_after_the_decision_every_third_frame_is_searched(
    detector, searches, picture, fps, expected
):
    list(detector.stream(timed(filmed(picture, 40), fps)))

    assert len(searches) == expected


def test_tracked_frames_are_scored_much_as_searched_ones(detector):
    searching = LivenessDetector(finder=detector.find_faces)

    pairs = list(zip(*(d.stream(timed(LIVE_FRAMES)) for d in (detector, searching)), strict=True))

    assert all(tracked == searched for tracked, searched in pairs[:10])
    assert all(tracked and tracked.box.iou(searched.box) > 0.85 for tracked, searched in pairs[10:])
    assert len({tracked.score for tracked, _ in pairs}) == len(pairs)


@pytest.mark.parametrize("live_count", [12, 13, 14])
@pytest.mark.parametrize(
    ("then", "reason"),
    [
        (lambda frame: with_second_face(frame, 80), Reason.SEVERAL_FACES),
        (lambda _: EMPTY_ROOM, Reason.NO_FACE),
        (lambda frame: np.roll(frame, 150, axis=1), Reason.CHECKING),
        (lambda frame: frame[:, 100:540], Reason.CHECKING),
    ],
)
def test_a_sudden_change_ends_live_on_that_very_frame(detector, live_count, then, reason):
    frames = [*LIVE_FRAMES[:live_count], then(LIVE_FRAMES[live_count])]

    *_, before, after = detector.stream(timed(frames))

    assert before.is_live and after.reason is reason
