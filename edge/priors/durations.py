"""A first guess at when something that has begun will end."""

from typing import NamedTuple

import numpy as np

from edge_ne.edge.priors.prior import Prior
from edge_ne.trainer.tacolm.labels import UNIT_EDGES

_LEFT_OUT = 0.1  # at each end


class DurationGuess(NamedTuple):
    """Seconds after the beginning, and the prior's probability that the end falls between them."""

    earliest: float
    latest: float
    probability: float


def guess_duration(prior: Prior) -> DurationGuess | None:
    """The middle of the duration prior, each unit's share spread evenly in log time. None if it is flat."""
    if prior.flat:
        return None
    below = np.cumsum([0, *prior.duration.values()])
    earliest, latest = np.exp(np.interp([_LEFT_OUT, 1 - _LEFT_OUT], below, np.log(UNIT_EDGES))).tolist()
    return DurationGuess(earliest, latest, 1 - 2 * _LEFT_OUT)
