"""Steps: what nearly always comes next, found by exact counting at any pace.

The vectors work in ticks, on merged bursts, up to `max_lag`, and give a rule one head and one lag. A step may
take no time at all or many days, have several lags, and end in one of several heads.
"""

import math
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from edge_ne.trainer.core.arrays import Ints, Mask, median, quantile
from edge_ne.trainer.core.names import end_name, parse_name, same_signal
from edge_ne.trainer.core.timetext import Seconds, millis
from edge_ne.trainer.discovery.confirm import is_sizeable
from edge_ne.trainer.discovery.counting import ranges
from edge_ne.trainer.discovery.evidence import Evidence, Test, Track
from edge_ne.trainer.discovery.series import SAME_KEY, Pairing, Pool, Series
from edge_ne.trainer.discovery.windows import Window
from edge_ne.trainer.limits.bands import narrow_bands
from edge_ne.trainer.limits.cases import SAMPLE, Cases, slack_for

MOST_HEADS = 4

_BODIES_SCREENED = 16
_EVENTS_SCREENED = 2000  # after each of those
_MOST_FOLLOWERS = 2000  # the commonest types among those events
_BODIES_IN_A_KEY = 8  # that may all come before the first of their heads
_SCREEN_SHARE = 0.75
_NEAREST = 12  # candidates for a body. Whatever lies further is left to the vectors.
_OWNED = 0.8  # of an alternative's events must be answers to this body
_MOSTLY_IDLE = 0.5  # of the time between two bodies
_PROMPT = 0.2  # The same for alternatives, since one thing or another always happens in the end.
_STILL_ANSWERED = 5  # bodies, of which one must have been


class Step(NamedTuple):
    body: str
    heads: tuple[str, ...]
    pairing: Pairing
    cases: Cases

    @property
    def lag(self) -> Seconds:
        return median(self.cases.answered)


def propose_steps(pool: Pool, body: str) -> Iterator[Step]:
    """The dependable ones among the nearest followers. `chance_test` is the costly test that remains."""
    bodies = pool.series(body)
    followers = _Followers(pool, body, bodies, _screened(bodies))
    for head in followers.steady():
        if step := _step(pool, body, head):
            yield step
    firsts = followers.soonest(1, among=_BODIES_SCREENED // MOST_HEADS)[:MOST_HEADS]
    found = {frozenset(step.heads): step for head in firsts if (step := _alternatives(pool, body, head))}
    yield from found.values()


def nearest_followers(pool: Pool, body: str, bodies: Series) -> list[str]:
    """The types that come soon after most of a few of these bodies, soonest first."""
    return _Followers(pool, body, bodies, _screened(bodies)).steady()


def is_idle_time(pool: Pool, body: str, head: str, cases: Cases, share: float = _MOSTLY_IDLE) -> bool:
    """Whether a lag is only the uneven wait for the next cycle, which nobody has promised."""
    if end_name(body) == head or quantile(cases.answered, 0.9) < share * pool.series(body).usual_gap:
        return False
    return not narrow_bands(cases.answered, 1, slack_for(cases.resolution))


def chance_test(pool: Pool, step: Step, needed: float) -> Test | None:
    """The count against chance, if it is at least `needed` in surprise."""
    lags, knowledge = step.cases.answered, pool.knowledge
    margin = slack_for(step.cases.resolution) / 2
    low, high = millis(quantile(lags, 0.02) - margin), millis(quantile(lags, 0.98) + margin)

    def track(name: str, series: Series) -> Track:
        cyclic = series.usual_gap <= 2 * knowledge.settings.burst_gap
        return Track(name, series.positions, series.times, series.keyed, None, cyclic)

    body, head = (
        track(step.body, pool.phase(step.body, step.pairing.cue)),
        track(step.heads[0], pool.series(*step.heads)),
    )
    test = Evidence(body, head, knowledge, 1000 * step.cases.times[0]).test(
        Window(max(low, 0), high, False), needed
    )
    return test if test.surprise >= needed and is_sizeable(test) else None


def _screened(bodies: Series) -> Ints:
    """A seeded draw, since an even one could keep step with a cycle."""
    settled = bodies.order[:-1][-SAMPLE:]
    return settled[_draw(len(settled))]


@cache
def _draw(count: int) -> Ints:
    return np.random.default_rng(0).permutation(count)[:_BODIES_SCREENED].copy()


class _Followers:
    """Each type's first lag after each of a few chosen bodies, if it comes before the next body."""

    def __init__(self, pool: Pool, body: str, bodies: Series, chosen: Ints) -> None:
        timeline, rank, starts = pool.timeline, pool.rank[body], bodies.positions[chosen]
        later = bodies.padded.take(chosen + (_BODIES_IN_A_KEY if bodies.keyed else 1), mode="clip")
        ends = np.minimum(later, starts + SAME_KEY)
        first, beyond = timeline.positions.searchsorted(starts), timeline.positions.searchsorted(ends)
        sizes = np.minimum(beyond - first, _EVENTS_SCREENED)
        events, whose = ranges(first, sizes), np.repeat(np.arange(len(chosen)), sizes)
        types, lags = timeline.types[events], timeline.positions[events] - starts[whose]
        after = (types != rank) & ((lags > 0) | (types > rank))
        counts = np.bincount(types[after], minlength=len(pool.names))
        self._types = np.flatnonzero(counts)
        if len(self._types) > _MOST_FOLLOWERS:
            self._types = np.sort(np.argpartition(counts, -_MOST_FOLLOWERS)[-_MOST_FOLLOWERS:])
        columns = np.full(len(counts), -1)
        columns[self._types] = np.arange(len(self._types))
        after &= columns[types] >= 0
        self._lags = np.full((max(len(chosen), 1), len(self._types)), SAME_KEY)
        np.minimum.at(
            self._lags.ravel(), whose[after] * len(self._types) + columns[types[after]], lags[after]
        )
        self._lags.sort(axis=0)
        self._counts, self._names = (self._lags < SAME_KEY).sum(axis=0), pool.names

    def soonest(self, count: int, among: int) -> list[str]:
        """The types that follow `among` of the bodies, by how soon they follow `count` of them."""
        return self._named(np.where(self._counts >= among, self._lags[count - 1], SAME_KEY))

    def steady(self) -> list[str]:
        enough = math.ceil(_SCREEN_SHARE * len(self._lags))
        return self.soonest(enough, enough)

    def commonest(self) -> list[str]:
        return self._named(-self._counts)

    def _named(self, ranks: Ints) -> list[str]:
        best = ranks.argsort(kind="stable")[:_NEAREST]
        return [self._names[number] for number in self._types[best[ranks[best] < SAME_KEY]].tolist()]


def floor_between(pool: Pool, body: str, head: str) -> Seconds:
    return 0.0 if pool.rank[body] < pool.rank[head] else 0.001


def _step(pool: Pool, body: str, head: str) -> Step | None:
    for one_each in (False, True) if pool.series(body).keyed else (False,):
        pairing = Pairing(floor_between(pool, body, head), one_each=one_each)
        if holds(cases := pool.cases(body, [head], pairing)[-SAMPLE:]):
            return Step(body, (head,), pairing, cases)
    return None


def holds(cases: Cases) -> bool:
    return cases.is_dependable and len(cases[-_STILL_ANSWERED:].answered) > 0


def _alternatives(pool: Pool, body: str, first: str) -> Step | None:
    """Add to a head the types that come in its place, and at hardly any other time."""
    bodies, heads = pool.series(body), [first]
    covered = _answered(bodies, pool.series(first))
    if not _is_owned(pool, first, bodies, covered):
        return None
    while len(heads) < MOST_HEADS:
        settled = bodies.times < bodies.span[1]
        lacking = np.flatnonzero(~covered & settled & (bodies.times >= pool.series(*heads).start))
        for head in _Followers(pool, body, bodies, lacking[-_BODIES_SCREENED:]).commonest():
            own = _answered(bodies, pool.series(head))
            if (own & covered).sum() <= (1 - _OWNED) * own.sum() and _is_owned(pool, head, bodies, own):
                heads, covered = [*heads, head], covered | own
                break
        else:
            break
    heads.sort(key=lambda head: -pool.events_of(head))
    pairing = Pairing(min(floor_between(pool, body, head) for head in heads))
    # A thing's own ending has no stand-in but another word from that thing.
    strangers = [head for head in heads if not head.startswith(parse_name(body).signal)]
    if strangers and any(same_signal(body, head) for head in heads):
        return None
    if len(heads) < 2 or not holds(cases := pool.cases(body, heads, pairing)[-SAMPLE:]):
        return None
    return None if is_idle_time(pool, body, "", cases, _PROMPT) else Step(body, tuple(heads), pairing, cases)


def _answered(bodies: Series, heads: Series) -> Mask:
    ends = bodies.positions + np.minimum(bodies.gaps, SAME_KEY)
    return heads.positions.searchsorted(ends) > heads.positions.searchsorted(bodies.positions)


def _is_owned(pool: Pool, head: str, bodies: Series, answered: Mask) -> bool:
    return bool(answered.sum() >= _OWNED * (pool.series(head).times >= bodies.span[0]).sum())
