import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_ne.trainer.discovery.counting import match, nearest_lags, surprise
from edge_ne.trainer.memory.outages import SITE, Outages

times = st.lists(st.integers(0, 120), max_size=50).map(lambda each: np.array(sorted(each), np.int64))


@given(times, times, st.integers(-10, 10), st.integers(0, 30))
def test_matching_agrees_with_a_plain_loop(bodies, heads, low, width):
    plain = []
    for body in bodies:
        free = (
            index
            for index, head in enumerate(heads)
            if index not in plain and 0 <= head - body - low <= width
        )
        plain.append(next(free, -1))
    assert match(bodies, heads, low, low + width).tolist() == plain


def test_a_missing_head_does_not_shift_the_lags_after_it():
    bodies = np.arange(0, 500, 100)
    assert nearest_lags(bodies, np.delete(bodies, 1) + 60, 1, 250, 60).tolist() == [60, -1, 60, 60, 60]


@given(st.integers(1, 60), st.integers(0, 60), st.floats(0.001, 0.9))
def test_surprise_never_overstates_the_binomial_tail(hits, misses, chance):
    trials = hits + misses
    tail = sum(
        math.comb(trials, k) * chance**k * (1 - chance) ** (trials - k) for k in range(hits, trials + 1)
    )
    assert surprise(hits, trials, chance) <= -math.log(tail) + 1e-9
    if tail < 1e-4:
        assert surprise(hits, trials, chance) == pytest.approx(-math.log(tail), abs=0.1)


def test_outages_of_the_site_and_of_a_type_both_count():
    outages = Outages()
    for name, start, end in ((SITE, 100, 200), (SITE, 150, 250), ("door", 400, 500)):
        outages.begin(name, start)
        outages.end(name, end)
    lows = np.array([0, 240, 300, 450])
    assert outages.touch("door", lows, lows + 20).tolist() == [False, True, False, True]
    assert (outages.within("door", 0, 1000), outages.within("other", 0, 1000)) == (250, 150)
