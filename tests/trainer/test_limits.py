import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_ne.trainer.limits.estimator import fit_bands


@pytest.mark.parametrize("spread", [0.03, 0.08, 0.3, 1.0])
@pytest.mark.parametrize("count", [30, 300])
def test_a_limit_is_exceeded_no_more_often_than_asked(spread, count):
    random = np.random.default_rng(0)
    limits = [
        fit_bands(100 * random.lognormal(0, spread, count), 0.002, 0.001).bands[-1].high for _ in range(100)
    ]
    fresh = 100 * random.lognormal(0, spread, 20_000)
    assert np.mean([(fresh > limit).mean() for limit in limits]) <= 0.002


def test_a_door_left_open_once_does_not_blunt_its_limit():
    lags = 10 * np.random.default_rng(0).lognormal(0, 0.5, 100)
    clean, once = (fit_bands(each, 0.002, 0.001).bands[-1].high for each in (lags, np.r_[lags, 40_000]))
    assert once < 1.5 * clean


@given(st.lists(st.floats(0, 1e7), min_size=1, max_size=200), st.floats(0, 1), st.sampled_from([0.001, 1]))
def test_bands_are_in_order_for_any_sample(lags, rarity, resolution):
    for band in fit_bands(np.array(lags), rarity, resolution).bands:
        assert 0 <= band.low <= band.usual <= band.high < np.inf
