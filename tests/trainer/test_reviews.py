"""Rules that are kept up pass after pass, and the fast paths that this rests on."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_ne.trainer.core.arrays import quantile
from edge_ne.trainer.core.settings import Settings
from edge_ne.trainer.discovery import reviews
from edge_ne.trainer.discovery.counting import nearest_lags
from edge_ne.trainer.discovery.search import Discovery
from edge_ne.trainer.embedding.scorer import NumpyScorer
from edge_ne.trainer.memory.knowledge import Knowledge
from tests.streams import after, irregular, stream

BODIES = irregular(400)


def passes(events, *, thorough, every=10):
    """The rules after each few events."""
    knowledge = Knowledge(Settings())
    discovery = Discovery(NumpyScorer(knowledge.settings, knowledge.omega))
    for start in range(0, len(events), every):
        new = events[start : start + every]
        for event in new:
            knowledge.learn(event)
        news = {event.name: round(1000 * event.time) for event in reversed(new)}
        yield discovery.update(knowledge, news, thorough=thorough).rules


def test_a_steady_rule_is_counted_at_every_thorough_pass_and_seldom_refitted(monkeypatch):
    refits, refit = [], reviews._refit
    monkeypatch.setattr(reviews, "_refit", lambda *args, **more: refits.append(1) or refit(*args, **more))
    found = list(passes(stream(a=BODIES, b=after(BODIES, 300)), thorough=True))
    assert [rules[0].bodies for rules in found[-3:]] == [390, 395, 400]
    assert 3 <= len(refits) <= 8 < len(found)


def test_quick_passes_soon_retire_a_rule_whose_head_has_stopped():
    found = list(passes(stream(a=BODIES[:330], b=after(BODIES[:300], 300)), thorough=False))
    assert [len(rules) for rules in (found[-4], found[-1])] == [1, 0]


def test_a_lag_that_shifts_within_its_window_is_followed_before_the_body_has_doubled():
    heads = np.r_[after(BODIES[:330], 300, 0.1), after(BODIES[330:], 350, 0.02)]
    *_, [rule] = passes(stream(a=BODIES, b=heads), thorough=True, every=40)
    assert rule.lag == pytest.approx(350, rel=0.03)


TIMES = st.lists(st.integers(0, 200), max_size=25, unique=True).map(lambda each: np.array(sorted(each), int))


@given(TIMES, TIMES, st.integers(1, 20), st.integers(0, 20), st.integers(0, 20))
def test_nearest_lags_agree_with_a_plain_loop(bodies, heads, low, rise, beyond):
    lag, high, best = low + rise, low + rise + beyond, {}

    def misfit(each):
        return max(each / lag, lag / each)

    for body in bodies.tolist():
        if lags := [head - body for head in heads.tolist() if low <= head - body <= high]:
            own = min(lags, key=misfit)
            best[body + own] = min(best.get(body + own, math.inf), misfit(own))
    found = nearest_lags(bodies, heads, low, high, lag)
    answers = [(body + each, misfit(each)) for body, each in zip(bodies, found, strict=True) if each >= 0]
    assert sorted(answers) == sorted(best.items())


@given(st.lists(st.floats(-1e6, 1e6), min_size=1, max_size=30), st.floats(0, 1))
def test_a_quantile_is_numpys(values, share):
    assert quantile(values, share) == pytest.approx(np.quantile(values, share), abs=1e-6)
