"""Exact counting of which bodies a head answers. Bodies and heads are ascending positions."""

import math
from typing import NamedTuple

import numpy as np

from edge_ne.trainer.core.arrays import Ints


def match(bodies: Ints, heads: Ints, low: int, high: int) -> Ints:
    """Pair bodies and heads one to one, greedily in time order. Gives each body's head index, or -1.

    >>> match(np.array([0, 1, 50]), np.array([10, 70]), 5, 15)
    array([ 0, -1, -1])
    """
    first, beyond = heads.searchsorted(bodies + low), heads.searchsorted(bodies + high, "right")
    matches = np.where(first < beyond, first, -1)
    hopeful = (matches >= 0).nonzero()[0]
    first = first[hopeful]
    if np.count_nonzero(first[1:] == first[:-1]):
        matches[hopeful] = _share_out(first, beyond[hopeful])
    return matches


def count_matches(bodies: Ints, heads: Ints, lows: Ints, highs: Ints) -> Ints:
    """How many bodies `match` pairs in each of several windows.

    >>> count_matches(np.array([0, 1, 50]), np.array([10, 70]), np.array([5, 5]), np.array([15, 99]))
    array([1, 2])
    """
    if len(heads) < len(bodies):  # Greedy matching pairs as many as can be, whichever side it starts from.
        bodies, heads, lows, highs = heads, bodies, -highs, -lows
    first, latest = heads.searchsorted(bodies + lows[:, None]), bodies + highs[:, None]
    places = ((heads.take(first, mode="clip") <= latest) & (first < len(heads))).ravel().nonzero()[0]
    rows = places // max(len(bodies), 1)
    apart = rows * len(heads)  # So that no window competes for another's heads.
    first = first.take(places) + apart
    if np.count_nonzero(first[1:] == first[:-1]):
        rows = rows[_share_out(first, heads.searchsorted(latest.take(places), "right") + apart) >= 0]
    return np.bincount(rows, minlength=len(lows))


def _share_out(first: Ints, beyond: Ints) -> Ints:
    """Give each body the next free head from `first` up to `beyond`, or -1, without a loop over bodies.

    Each body moves the next free head to min(max(free, first) + 1, beyond). Less the body's rank, that
    clamps a number between two bounds, and a chain of clamps is one clamp, so doubling finds them all.
    Once a chain's bounds have met, nothing before it matters.
    """
    rank = np.arange(len(first))
    least, most, step = first - rank, beyond - rank - 1, 1
    while np.count_nonzero((low := least[step:]) != (high := most[step:])):
        raised = np.maximum(least[:-step], low), np.maximum(most[:-step], low)
        np.minimum(raised[0], high, out=low)
        np.minimum(raised[1], high, out=high)
        step *= 2
    granted = first.copy()
    np.maximum(first[1:], least[:-1] + rank[1:], out=granted[1:])
    granted[granted >= beyond] = -1
    return granted


def ranges(starts: Ints, sizes: Ints) -> Ints:
    """The indices of several ranges, one after another.

    >>> ranges(np.array([2, 7]), np.array([3, 1]))
    array([2, 3, 4, 7])
    """
    indices: Ints = np.arange(sizes.sum()) + np.repeat(starts - (sizes.cumsum() - sizes), sizes)
    return indices


def all_lags(bodies: Ints, heads: Ints, low: int, high: int) -> Ints:
    """The lag from each body to every head in its window."""
    first = heads.searchsorted(bodies + low)
    sizes = heads.searchsorted(bodies + high, "right") - first
    return heads[ranges(first, sizes)] - np.repeat(bodies, sizes)


def nearest_lags(bodies: Ints, heads: Ints, low: int, high: int, lag: int) -> Ints:
    """Each body's lag to the head nearest `lag` in the window, or -1. A head goes to the body it fits best.

    Greedy matching counts best, but after one missing head it pairs each body with the next one's.
    This does not, so lags are measured with it.
    """
    if not len(heads):
        return np.full(len(bodies), -1)
    after = heads.searchsorted(bodies + lag)
    sooner, later = heads.take(after - 1, mode="clip") - bodies, heads.take(after, mode="clip") - bodies
    has_sooner, has_later = (sooner >= low) & (sooner <= high), (later >= low) & (later <= high)
    # Nearness is on a log scale, where `lag` is halfway between two lags whose product is its square.
    is_later = has_later & ~(has_sooner & (sooner * later.astype(float) >= float(lag) ** 2))
    lags = np.where(is_later, later, np.where(has_sooner, sooner, -1))
    answered = (has_sooner | has_later).nonzero()[0]
    chosen = (bodies + lags)[answered]
    if np.count_nonzero(chosen[1:] <= chosen[:-1]):
        order = np.lexsort((np.abs(np.log(np.maximum(lags[answered], 1) / lag)), chosen))
        chosen = chosen[order]
        lags[answered[order[1:][chosen[1:] == chosen[:-1]]]] = -1
    return lags


class Confidences(NamedTuple):
    """The paper's three measures of a regularity."""

    standard: float
    head_coverage: float
    general: float


def confidences(support: int, bodies: int, heads: int) -> Confidences:
    """
    >>> confidences(support=3, bodies=4, heads=6)
    Confidences(standard=0.75, head_coverage=0.5, general=0.6)
    """
    return Confidences(support / bodies, support / heads, 2 * support / (bodies + heads))


def surprise(hits: int, trials: int, chance: float) -> float:
    """-ln of the probability of at least this many hits, or a little less.

    >>> round(math.exp(-surprise(10, 10, 0.5)) * 1024, 6)
    1.0
    """
    if hits <= trials * chance:
        return 0.0
    misses = trials - hits
    ways = math.lgamma(trials + 1) - math.lgamma(hits + 1) - math.lgamma(misses + 1)
    exactly = ways + hits * math.log(chance) + misses * math.log1p(-chance)
    # The binomial terms beyond `hits` shrink at least as fast as a geometric series with this ratio.
    ratio = misses * chance / ((hits + 1) * (1 - chance))
    return max(0.0, math.log1p(-ratio) - exactly)
