"""The decision rules over random sequences. A fake stands in for the finder and the model."""

from typing import NamedTuple

import cv2
import numpy as np
import pytest
from hypothesis import find, given, settings
from hypothesis import strategies as st

from sdk import Attempt, BackendError, Box, InputError, Policy, Reason, Verdict
from sdk.pipeline import Glimpse, Observation

THRESHOLD = 0.5
POLICY = Policy(window=4)
LOOKS = [
    cv2.resize(np.random.default_rng(who).integers(40, 200, (6, 6, 3), np.uint8), (48, 48))
    for who in range(2)
]
PLACES = [Box(100, 100, 120, 150), Box(300, 100, 120, 150)]


class Shot(NamedTuple):
    kind: str = "usable"
    who: int = 0
    place: int = 0
    score: float = 0.9
    after_s: float = 0.03


def fake_observe(numbered_shot, _boxes, _earlier):
    number, shot = numbered_shot
    if shot.kind == "fault":
        raise BackendError("fake fault")
    if shot.kind == "no_face":
        return Observation(Reason.NO_FACE)
    grain = np.random.default_rng(0 if shot.kind == "repeat" else number + 1)
    patch = LOOKS[shot.who] + grain.integers(0, 6, (48, 48, 3), np.uint8)
    obstacle = {"crowd": Reason.SEVERAL_FACES, "blurred": Reason.BLURRED}.get(shot.kind)
    if obstacle:
        return Observation(obstacle, PLACES[shot.place], patch)
    return Observation(None, PLACES[shot.place], patch, shot.score, Glimpse(patch, np.s_[:, :]))


def play(shots, policy=POLICY):
    """The time and result of each shot; the result is None where the frame raised."""
    attempt, now_s, played = Attempt(fake_observe, threshold=THRESHOLD, policy=policy), 0.0, []
    for numbered in enumerate(shots):
        now_s += numbered[1].after_s
        try:
            played.append((now_s, attempt.update(numbered, now_s)))
        except BackendError:
            played.append((now_s, None))
    return played


def reasons(shots, policy=POLICY):
    return [result.reason for _, result in play(shots, policy)]


ODD_SHOTS = st.floats(0, 1).map(lambda score: Shot(score=score)) | st.sampled_from(
    [
        *(Shot(kind) for kind in ("no_face", "crowd", "blurred", "repeat", "fault")),
        *(Shot(kind, who=1) for kind in ("usable", "blurred")),
        *(Shot(after_s=gap_s) for gap_s in (0.6, 1.5, 4.0)),
        Shot(place=1),
    ]
)
SEQUENCES = st.lists(
    st.tuples(
        st.booleans().flatmap(lambda odd: ODD_SHOTS if odd else st.just(Shot())), st.integers(1, 4)
    ),
    max_size=25,
).map(lambda runs: [shot for shot, count in runs for _ in range(count)])


@settings(max_examples=400)
@given(SEQUENCES)
def test_live_needs_a_full_window_of_usable_frames_of_one_face(shots):
    played = play(shots)

    for index, (later_s, result) in enumerate(played):
        if not result:
            continue
        now, scores, repeat_counted = shots[index], [], False
        assert now.kind in ("usable", "repeat") and now.score >= THRESHOLD
        for shot, (time_s, _) in zip(shots[index::-1], played[index::-1], strict=True):
            assert shot.kind not in ("no_face", "crowd", "fault")
            assert (shot.who, shot.place) == (now.who, now.place)
            if shot.kind == "usable" or (shot.kind == "repeat" and not repeat_counted):
                assert later_s - time_s <= POLICY.max_gap_s
                scores.append(shot.score)
                later_s, repeat_counted = time_s, repeat_counted or shot.kind == "repeat"
            if len(scores) == POLICY.window:
                break
        assert len(scores) == POLICY.window
        assert result.score >= THRESHOLD
        assert repeat_counted or result.score == pytest.approx(np.mean(scores))


def test_random_sequences_do_reach_live():
    assert find(SEQUENCES, lambda shots: any(result for _, result in play(shots)))


@settings(max_examples=200)
@given(st.lists(st.tuples(st.sampled_from([0, 1, 20]), st.sampled_from([0.03, 0.9])), max_size=12))
def test_no_dodge_wins_more_tries_than_the_limit(dodges):
    shots = []
    for hidden_frames, pace_s in dodges:
        shots += [Shot(score=0.1, after_s=pace_s)] * 12 + [Shot("no_face")] * hidden_frames

    failures_s = [time_s for time_s, result in play(shots) if result.is_decision]

    for first_s, one_too_many_s in zip(failures_s, failures_s[POLICY.max_failures :], strict=False):
        assert one_too_many_s - first_s >= POLICY.failure_memory_s


def test_a_face_gets_one_decision_however_long_it_stays():
    results = [result for _, result in play([Shot()] * 40)]

    assert [result.progress for result in results[:5]] == [0.25, 0.5, 0.75, 1, 1]
    assert [index for index, result in enumerate(results) if result.is_decision] == [3]
    assert all(results[3:])


def test_spoof_holds_through_better_frames_until_the_cool_down_ends():
    seen = reasons([Shot(score=0.1)] * 4 + [Shot(after_s=0.4)] * 11)

    assert seen[3:] == [Reason.SPOOF] * 8 + [Reason.CHECKING] * 3 + [Reason.LIVE]


@pytest.mark.parametrize(("hidden_frames", "then"), [(2, Reason.SPOOF), (20, Reason.LIVE)])
def test_spoof_ends_when_the_face_leaves_but_not_when_it_flickers(hidden_frames, then):
    shots = [Shot(score=0.1)] * 4 + [Shot("no_face")] * hidden_frames + [Shot(who=1)] * 4

    assert reasons(shots)[-1] is then


PLAIN_SPOOF = [Shot(score=0.01)] * 4


def test_a_plain_spoof_gets_no_second_try_until_it_is_forgotten():
    flickering = [Shot(after_s=0.3), Shot("no_face", after_s=0.2)]

    played = play(PLAIN_SPOOF + flickering * 118 + [Shot(after_s=0.3)] * 12)

    assert not any(result for time_s, result in played if time_s < POLICY.failure_memory_s)
    assert played[-1][1].is_live


@pytest.mark.parametrize(
    "afterwards",
    [[Shot("no_face")] * 20, [Shot(after_s=4)], [Shot(place=1, after_s=0.5)] * 6],
    ids=["it leaves", "nobody watched", "another face"],
)
def test_a_plain_spoof_does_not_hold_up_the_next_person(afterwards):
    assert reasons(PLAIN_SPOOF + afterwards + [Shot()] * 4)[-1] is Reason.LIVE


def test_too_many_failures_lock_the_camera_for_a_while():
    failure = [Shot(score=0.1)] * 4 + [Shot("no_face", after_s=1)]

    assert reasons(failure * 3 + [Shot()] * 9)[-1] is Reason.TOO_MANY_TRIES
    assert reasons(failure * 3 + [Shot(after_s=60)] + [Shot()] * 3)[-1] is Reason.LIVE


def test_a_clock_set_back_neither_ends_nor_stretches_a_cool_down():
    shots = [Shot(score=0.1)] * 4 + [Shot(after_s=-3600)] + [Shot(after_s=0.4)] * 11

    assert reasons(shots)[4:] == [Reason.SPOOF] * 8 + [Reason.CHECKING] * 3 + [Reason.LIVE]


def test_good_frames_cannot_carry_a_bad_one():
    assert reasons([Shot()] * 3 + [Shot(score=0.1), Shot()])[3:] == [Reason.CHECKING, Reason.LIVE]


def test_live_is_withdrawn_when_later_frames_disagree():
    results = [result for _, result in play([Shot()] * 4 + [Shot(score=0.0)] * 2 + [Shot()] * 9)]

    assert [result.reason for result in results[4:]] == [Reason.CHECKING] + [Reason.WITHDRAWN] * 10
    assert results[-1].verdict is Verdict.UNDECIDED
    assert sum(result.is_decision for result in results) == 1


def test_a_slow_camera_padded_with_duplicates_still_passes():
    attempt = Attempt(fake_observe, threshold=THRESHOLD, policy=POLICY)

    results = [attempt.update((index // 3, Shot()), index / 30) for index in range(15)]

    assert [result.is_live for result in results] == [False] * 9 + [True] * 6


@pytest.mark.parametrize("timestamp_s", [float("nan"), float("inf"), "noon"])
def test_a_wrong_timestamp_is_refused(timestamp_s):
    with pytest.raises(InputError, match="timestamp_s"):
        Attempt(fake_observe, threshold=THRESHOLD, policy=POLICY).update((0, Shot()), timestamp_s)
