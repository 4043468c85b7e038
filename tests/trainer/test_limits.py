import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_ne.trainer.core.timetext import DAY
from edge_ne.trainer.limits.baseline import Shape, fit
from edge_ne.trainer.limits.cases import Cases
from edge_ne.trainer.limits.estimator import Tail

SAMPLES = {
    "narrow": lambda random, count: random.normal(60, 2, count),
    "heavy": lambda random, count: random.lognormal(3, 1, count),
    "exponential": lambda random, count: random.exponential(50, count),
    "two peaks": lambda random, count: random.normal(1, 0.03, count) * random.choice([60, 60, 240], count),
    "discrete": lambda random, count: random.poisson(8, count) + 0.2,
}


def times_too_often(sample, count, probability):
    """How often fresh cases pass limits that were fitted to `count`, over how often they should."""
    random = np.random.default_rng(0)
    fresh = np.sort(np.log(sample(random, 200_000)))
    limits = [Tail.of(np.log(sample(random, count)), count).exceeded_with(probability) for _ in range(400)]
    return (1 - fresh.searchsorted(np.add(limits, 1e-9)) / len(fresh)).mean() / probability


@pytest.mark.parametrize("probability", [0.01, 0.002])
@pytest.mark.parametrize("shape", SAMPLES)
def test_from_300_cases_a_limit_is_passed_about_as_often_as_asked(shape, probability):
    assert 0.5 <= times_too_often(SAMPLES[shape], 300, probability) <= 2


@pytest.mark.parametrize("shape", SAMPLES)
def test_from_20_cases_it_errs_towards_silence(shape):
    assert times_too_often(SAMPLES[shape], 20, 0.002) <= 1


def cases(values):
    return Cases.of(np.arange(len(values)) * DAY / 10, np.asarray(values, float))


def test_a_door_left_open_once_does_not_blunt_its_limit():
    spells = 10 * np.random.default_rng(0).lognormal(0, 0.5, 100)
    assert fit(cases([*spells, 40_000]), 0.02).limit < 1.5 * fit(cases(spells), 0.02).limit


@given(st.lists(st.floats(0, 1e7), min_size=1, max_size=200), st.floats(0, 1), st.booleans())
def test_bands_are_in_order_for_any_sample(values, allowance, is_lag):
    for band in fit(cases(values), allowance, Shape(is_lag=is_lag)).bands:
        assert 0 <= band.low <= band.usual <= band.high < np.inf
