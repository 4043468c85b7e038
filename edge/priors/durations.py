"""A first guess at when something that has begun will end."""

import re
from typing import NamedTuple

import numpy as np

from edge_ne.edge.priors.prior import Prior
from edge_ne.trainer.tacolm.labels import UNIT_EDGES
from edge_ne.trainer.tacolm.names import END_OF

_BEGINNING = re.compile(rf"(?<=[/=.:_ -])(?:{'|'.join(END_OF)})\Z", re.IGNORECASE | re.ASCII)
_LEFT_OUT = 0.1  # at each end


class DurationGuess(NamedTuple):
    """Seconds after the beginning, and the prior's probability that the end falls between them."""

    earliest: float
    latest: float
    probability: float


def end_name(name: str) -> str | None:
    """The type that ends what this type begins, if its name says that it begins something.

    >>> end_name("oven/bake/begin"), end_name("hall.door=OPEN"), end_name("office/salon")
    ('oven/bake/end', 'hall.door=CLOSED', None)
    """
    if not (match := _BEGINNING.search(name)):
        return None
    word, ending = match[0], END_OF[match[0].lower()]
    return name[: match.start()] + (
        ending.upper() if word.isupper() else ending.title() if word.istitle() else ending
    )


def guess_duration(prior: Prior) -> DurationGuess | None:
    """The middle of the duration prior, each unit's share spread evenly in log time. None if it is flat."""
    if prior.flat:
        return None
    below = np.cumsum([0, *prior.duration.values()])
    earliest, latest = np.exp(np.interp([_LEFT_OUT, 1 - _LEFT_OUT], below, np.log(UNIT_EDGES))).tolist()
    return DurationGuess(earliest, latest, 1 - 2 * _LEFT_OUT)
