"""The starter against distance, borders and brightness. Every attack here is simulated."""

import numpy as np
import pytest

from sdk import Box, Verdict
from tests.scenes import EMPTY_ROOM, PORTRAIT, PORTRAIT_FACE, person
from train.camera_effects import tone
from train.simulated_attacks import simulate_attack, simulate_close_print, simulate_close_screen

FAR_TO_NEAR = [1.0, 1.8, 2.6]
CENTRE = (320, 230)


def held_up(zoom, rng):
    placed = Box.around(*CENTRE, 100 * zoom, 100 * zoom)
    return simulate_attack(PORTRAIT, PORTRAIT_FACE, EMPTY_ROOM, placed, rng, screen=True)


@pytest.mark.parametrize("zoom", FAR_TO_NEAR)
@pytest.mark.parametrize("gain", [0.6, 1.0, 1.15])
def test_a_person_is_live_at_any_distance_and_exposure(detector, zoom, gain):
    assert detector.check(tone(person(zoom, CENTRE), gain=gain)).is_live


@pytest.mark.parametrize("zoom", FAR_TO_NEAR)
@pytest.mark.parametrize("gain", [1.0, 1.5])
def test_a_screen_mostly_fails_at_any_distance_and_brightness(detector, zoom, gain):
    rng = np.random.default_rng(0)
    verdicts = [detector.check(tone(held_up(zoom, rng), gain=gain)).verdict for _ in range(12)]

    assert verdicts.count(Verdict.LIVE) <= 3
    assert Verdict.SPOOF in verdicts


@pytest.mark.parametrize("zoom", FAR_TO_NEAR)
@pytest.mark.parametrize("simulate", [simulate_close_screen, simulate_close_print])
def test_an_attack_with_no_edge_scores_below_the_person(detector, zoom, simulate):
    """Only below: near the camera, many still clear the starter's threshold, as its card says."""
    rng, live = np.random.default_rng(0), person(zoom, CENTRE)
    seen = detector.check(live)
    scores = [detector.score(simulate(live, rng), seen.box) for _ in range(12)]

    assert sum(score < seen.score for score in scores) >= 10
