"""First guesses at how long something lasts, and how soon it comes again."""

from typing import NamedTuple

import numpy as np

from edge_ne.edge.priors.prior import Prior
from edge_ne.trainer.core.timetext import DAY
from edge_ne.trainer.tacolm.labels import UNIT_EDGES

_LEFT_OUT = 0.1  # at each end
_SELDOM = 0.03
_VAGUEST = 7 * DAY  # A guess that is longer than this is no use.


class DurationGuess(NamedTuple):
    """Seconds after the beginning, and the prior's probability that the end falls between them."""

    earliest: float
    latest: float
    probability: float


def guess_duration(prior: Prior) -> DurationGuess | None:
    """The middle of the duration prior, each unit's share spread evenly in log time. None if it is flat."""
    if prior.flat:
        return None
    earliest, latest = (_quantile(prior.duration, share) for share in (_LEFT_OUT, 1 - _LEFT_OUT))
    return DurationGuess(earliest, latest, 1 - 2 * _LEFT_OUT)


def longest_duration(prior: Prior) -> float | None:
    """The seconds that it seldom lasts beyond, if its name says."""
    return _seldom_beyond(prior.duration)


def longest_gap(prior: Prior) -> float | None:
    """The seconds that it seldom stays away beyond, if its name says."""
    return _seldom_beyond(prior.frequency)


def _seldom_beyond(shares: dict[str, float]) -> float | None:
    seconds = _quantile(shares, 1 - _SELDOM)
    return round(seconds) if seconds <= _VAGUEST else None


def _quantile(shares: dict[str, float], share: float) -> float:
    return float(np.exp(np.interp(share, np.cumsum([0, *shares.values()]), np.log(UNIT_EDGES))))
