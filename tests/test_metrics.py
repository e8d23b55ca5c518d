"""Rates against bob.measure, and bounds against SciPy."""

import math
import os

import numpy as np
import pytest
from hypothesis import assume, example, given
from hypothesis import strategies as st
from scipy import stats

from sdk import binomial, calibrate, metrics

# Few distinct values give ties; one value, or one score, gives the degenerate cases.
SCORES = st.one_of(
    st.lists(st.integers(-(2**20), 2**20).map(lambda n: n / 2**10), min_size=1, max_size=60),
    st.lists(st.sampled_from([0.0, 0.25, 0.5, 1.0]), min_size=1, max_size=60),
).map(np.array)
RATES = st.sampled_from([0.0, 0.01, 0.05, 0.1, 0.29, 0.5, 0.9])


@pytest.fixture(scope="module")
def bob():
    # Compiling its functions would take longer than running them.
    os.environ.setdefault("NUMBA_DISABLE_JIT", "1")
    return pytest.importorskip("bob.measure", reason="pip install --no-deps bob.measure")


@given(live=SCORES, spoof=SCORES, threshold=st.sampled_from([-1.0, 0.0, 0.25, 0.6, 1.0, 2.0]))
def test_error_rates_agree_with_bob(bob, live, spoof, threshold):
    ours = metrics.apcer(spoof, threshold=threshold), metrics.bpcer(live, threshold=threshold)

    assert ours == pytest.approx(bob.farfrr(spoof, live, threshold))


@given(live=SCORES, spoof=SCORES)
@example(live=np.full(3, 0.5), spoof=np.full(4, 0.5))
@example(live=np.array([0.9]), spoof=np.array([0.1]))
@example(live=np.array([0.1]), spoof=np.array([0.9]))
def test_the_equal_error_point_agrees_with_bob(bob, live, spoof):
    point = metrics.equal_error_point(bona_fide=live, attacks=spoof)
    _, apcer, bpcer = bob.eer(spoof, live, also_farfrr=True)

    assert (point.apcer, point.bpcer) == pytest.approx(bob.farfrr(spoof, live, point.threshold))
    assert abs(point.apcer - point.bpcer) == pytest.approx(abs(apcer - bpcer))
    # Between two equally close points, bob's choice falls to rounding.
    curve = metrics.error_curve(bona_fide=live, attacks=spoof)
    if np.isclose(abs(curve.apcer - curve.bpcer), abs(apcer - bpcer)).sum() == 1:
        assert point.mean_error == pytest.approx((apcer + bpcer) / 2)


@given(live=SCORES, one=SCORES, other=SCORES, rate=RATES)
def test_empirical_thresholds_agree_with_bob(bob, live, one, other, rate):
    assume(min(live.size, one.size, other.size) >= 2)  # Bob's own limit.
    scores = {"bona_fide": live, "attacks": {"one": one, "other": other}, "empirical": True}
    secure, easy = calibrate(**scores, max_apcer=rate), calibrate(**scores, max_bpcer=rate)

    for species in (one, other):
        # Ours is the lowest threshold that passes the same attacks as bob's.
        ours = metrics.threshold_passing(species, at_most=metrics.errors_within(rate, species.size))
        theirs = bob.far_threshold(species, live, rate)
        assert ours <= theirs and np.array_equal(species >= ours, species >= theirs)
    worst = max(bob.farfrr(species, live, secure.threshold)[0] for species in (one, other))
    assert secure.apcer == pytest.approx(worst) and worst <= rate
    assert easy.bpcer <= rate
    # Bob's overshoots its own target when too many scores tie for lowest.
    theirs = bob.frr_threshold(one, live, rate)
    assert easy.threshold >= theirs or bob.farfrr(one, live, theirs)[1] > rate
    assert bob.farfrr(one, live, math.nextafter(easy.threshold, math.inf))[1] > rate


@given(live=SCORES, spoof=SCORES)
def test_the_auc_is_the_mann_whitney_statistic(live, spoof):
    wins = stats.mannwhitneyu(live, spoof, method="asymptotic").statistic

    area = metrics.area_under_curve(bona_fide=live, attacks=spoof)

    assert area == pytest.approx(wins / live.size / spoof.size)


def test_undecided_attempts_count_against_people_and_never_as_caught_attacks():
    assert metrics.bpcer([0.9, np.nan], threshold=0.5) == 0.5
    assert metrics.apcer([0.9, np.nan], threshold=0.5) == 1
    assert metrics.apcer([np.nan], threshold=0.5) is None


@given(
    trials=st.sampled_from([1, 2, 7, 59, 300, 10_000, 1_000_000]),
    share=st.floats(0, 1),
    confidence=st.sampled_from([0.5, 0.9, 0.95, 0.975, 0.999]),
)
def test_bounds_agree_with_scipy(trials, share, confidence):
    errors = round(share * trials)
    upper = 1 if errors == trials else stats.beta.ppf(confidence, errors + 1, trials - errors)
    lower = 0 if errors == 0 else stats.beta.isf(confidence, errors, trials - errors + 1)

    assert binomial.upper_bound(errors, trials, confidence=confidence) == pytest.approx(upper)
    assert binomial.lower_bound(errors, trials, confidence=confidence) == pytest.approx(lower)


@given(trials=st.integers(0, 1_000_000), rate=st.sampled_from([1e-4, 0.01, 0.05, 0.5, 0.97]))
def test_allowed_errors_agree_with_scipy(trials, rate):
    allowed = binomial.allowed_errors(trials, rate=rate, confidence=0.95)

    assert (
        stats.binom.cdf(allowed, trials, rate) <= 0.05 < stats.binom.cdf(allowed + 1, trials, rate)
    )


@pytest.mark.parametrize(("rate", "needed"), [(0.05, 59), (0.01, 299), (0.001, 2995)])
def test_the_trials_needed_are_the_fewest_that_suffice(rate, needed):
    assert binomial.trials_needed(rate=rate, confidence=0.95) == needed
    assert binomial.allowed_errors(needed, rate=rate, confidence=0.95) == 0
    assert binomial.allowed_errors(needed - 1, rate=rate, confidence=0.95) == -1
