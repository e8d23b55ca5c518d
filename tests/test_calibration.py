"""`sdk.calibrate`."""

import math
from contextlib import suppress

import numpy as np
import pytest
from scipy import stats

from sdk import CalibrationError, calibrate

LIVE = np.linspace(0.6, 1, 200)
PRINTS, REPLAYS = np.linspace(0, 0.3, 100), np.linspace(0, 0.5, 100)
ATTACKS = {"print": PRINTS, "replay": REPLAYS}
RUNS = 1000


def correlated(rng, groups, mean=0.0):
    """Normal scores of unit variance, most of it shared within a group."""
    return rng.normal(mean, 0.8**0.5, groups.max() + 1)[groups] + rng.normal(
        0, 0.2**0.5, groups.size
    )


def within_sampling_error(broken):
    return stats.binomtest(int(broken), RUNS, 0.05, alternative="greater").pvalue > 0.01


def test_the_worst_species_sets_the_threshold():
    result = calibrate(bona_fide=LIVE, attacks=ATTACKS, max_apcer=0.05)

    # 100 trials allow one error, so the threshold lies just above the second highest replay.
    assert result.threshold == math.nextafter(REPLAYS[-2], 1)
    assert (result.certified, result.apcer, result.bpcer, result.eer) == (True, 0.01, 0, 0)
    assert result.attacks["replay"].bound == pytest.approx(stats.beta.ppf(0.95, 2, 99))


def test_a_bpcer_target_mirrors_it_and_counts_the_undecided():
    # 200 trials allow four errors.
    assert calibrate(bona_fide=LIVE, attacks=ATTACKS, max_bpcer=0.05).threshold == LIVE[4]
    result = calibrate(bona_fide=[None] * 3 + [*LIVE[3:]], attacks=ATTACKS, max_bpcer=0.05)
    assert (result.threshold, result.bpcer, result.bona_fide.undecided) == (LIVE[4], 0.02, 3)


def test_two_targets_share_the_doubt_and_meet_midway():
    result = calibrate(bona_fide=LIVE, attacks=ATTACKS, max_apcer=0.05, max_bpcer=0.05)

    assert result.threshold == pytest.approx((REPLAYS[-1] + LIVE[3]) / 2)


def test_no_target_or_an_empirical_one_certifies_nothing():
    balanced = calibrate(bona_fide=[0.8, 0.9], attacks=[0.1, 0.2])
    empirical = calibrate(bona_fide=[0.8], attacks=[0.1, 0.2], max_apcer=0.5, empirical=True)

    assert (balanced.threshold, empirical.threshold) == (0.5, math.nextafter(0.1, 1))
    assert not balanced.certified and not empirical.certified


def test_row_order_and_rounding_do_not_change_the_draw():
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(80), 5)
    scores, order = correlated(rng, groups), rng.permutation(groups.size)

    first, second = (
        calibrate(bona_fide=[9], attacks=s, attack_groups=map(str, g), max_apcer=0.05)
        for s, g in ((scores, groups), (scores[order].round(9), groups[order]))
    )

    assert first.threshold == pytest.approx(second.threshold)
    assert first.attacks["attack"].trials == 80


def test_the_promise_holds_when_frames_are_correlated_and_fails_if_they_count_as_trials():
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(59), 20)
    by_group = by_frame = 0
    for _ in range(RUNS):
        # Sorted, so that taking each group's first row would not do.
        scores = np.sort(correlated(rng, groups).reshape(59, -1)).ravel()
        grouped = calibrate(bona_fide=[9], attacks=scores, attack_groups=groups, max_apcer=0.05)
        by_group += stats.norm.sf(grouped.threshold) > 0.05
        pooled = calibrate(bona_fide=[9], attacks=scores, max_apcer=0.05)
        by_frame += stats.norm.sf(pooled.threshold) > 0.05

    assert by_group > 10 and within_sampling_error(by_group)
    assert by_frame > 200


def test_both_promises_hold_together_over_several_species():
    rng = np.random.default_rng(1)
    groups = np.repeat(np.arange(150), rng.integers(1, 9, 150))
    thresholds = []
    for _ in range(RUNS):
        # The classes lie so close that many runs are refused, and the rest have little margin.
        with suppress(CalibrationError):
            result = calibrate(
                bona_fide=correlated(rng, groups, 3.3),
                attacks={"a": correlated(rng, groups), "b": correlated(rng, groups, -0.2)},
                bona_fide_groups=groups,
                attack_groups=dict.fromkeys("ab", groups),
                max_apcer=0.1,
                max_bpcer=0.1,
            )
            thresholds.append(result.threshold)

    worse = np.maximum(stats.norm.sf(thresholds), stats.norm.cdf(thresholds, 3.3))
    assert 200 < len(thresholds) < 800 and within_sampling_error((worse > 0.1).sum())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"max_apcer": 0.01}, "print has 100 of the 299 .* replay has 100 .* record more"),
        ({"max_bpcer": 0.05, "bona_fide_groups": ["ann"] * 200}, "bona fide has 1 of the 59"),
        ({"max_apcer": 0.05, "attacks": [None] * 90 + [0.1] * 10}, "has 10 of the 59"),
        (
            {"max_apcer": 0.05, "max_bpcer": 0.05, "bona_fide": LIVE - 0.2},
            "No threshold meets both.* BPCER is 25.0%.* APCER is 19.0%. Relax",
        ),
        ({"max_bpcer": 0.05, "bona_fide": [None] * 9 + [*LIVE]}, "9 of 209 .* undecided"),
        ({"max_apcer": 5}, "0.05 for 5%"),
        ({"max_apcer": "5%"}, "give a fraction"),
        ({"max_apcer": 0}, "give a fraction"),
        ({"max_apcer": math.nan}, "give a fraction"),
        ({"confidence": 95}, "such as 0.95"),
        ({"attacks": {}}, "both kinds are needed"),
        ({"bona_fide": []}, "one or more"),
        ({"bona_fide": ["high"]}, "not a list of numbers"),
        ({"bona_fide": [math.inf]}, "infinite"),
        ({"bona_fide_groups": ["ann"]}, "one group for each score"),
        ({"attack_groups": {"print": range(100)}}, "make them match"),
    ],
)
def test_what_cannot_be_promised_is_refused_with_a_fix(arguments, message):
    with pytest.raises(CalibrationError, match=message):
        calibrate(**{"bona_fide": LIVE, "attacks": ATTACKS, **arguments})
