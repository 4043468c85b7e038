"""Finding the point at which a rule stopped behaving as before."""

import numpy as np

from edge_ne.trainer.core.arrays import Floats, Ints, Mask, median

FEWEST_AFTER = 8
_LEAST_LIKELIHOOD_RATIO = 12.0
_LEAST_RANK_SCORE = 4.3
_LEAST_LAG_SHIFT = 1.1


def rate_change(hits: Mask) -> int | None:
    """The index from which the share of hits is under half, or over twice, what it was.

    >>> rate_change(np.array([True] * 50 + [False] * 10)), rate_change(np.array([True, False] * 30))
    (50, None)
    """
    splits = np.arange(FEWEST_AFTER, len(hits) - FEWEST_AFTER + 1)
    if not len(splits):
        return None
    before, total = hits.cumsum()[splits - 1], np.array([hits.sum()])
    after, rest = total - before, len(hits) - splits
    gain = _fit(before, splits) + _fit(after, rest) - _fit(total, np.array([len(hits)]))
    best = int(gain.argmax())
    lower, higher = sorted([before[best] / splits[best], after[best] / rest[best]])
    return int(splits[best]) if gain[best] >= _LEAST_LIKELIHOOD_RATIO and 2 * lower < higher else None


def lag_change(lags: Ints) -> int | None:
    """The index from which lags are clearly longer or shorter, by a rank-sum test at every split."""
    count = len(lags)
    splits = np.arange(FEWEST_AFTER, count - FEWEST_AFTER + 1)
    if not len(splits):
        return None
    ordered = np.sort(lags)
    ranks = (ordered.searchsorted(lags) + ordered.searchsorted(lags, "right") - count) / 2
    scores = np.abs(ranks.cumsum()[splits - 1]) / np.sqrt(splits * (count - splits) * (count + 1) / 12)
    split = int(splits[scores.argmax()])
    if scores.max() < _LEAST_RANK_SCORE:
        return None
    shorter, longer = sorted([median(lags[:split]), median(lags[split:])])
    return split if longer > _LEAST_LAG_SHIFT * shorter else None


def _fit(hits: Ints, trials: Ints) -> Floats:
    """The log-likelihood of hits and misses under their own rate."""
    misses = trials - hits
    fit: Floats = hits * np.log(np.maximum(hits, 1) / trials) + misses * np.log(
        np.maximum(misses, 1) / trials
    )
    return fit
