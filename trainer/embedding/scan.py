"""Propose, for each body, the few heads that seem to follow it.

Moving a body's vector to every lag and multiplying by the heads scores all pairs at all lags in one
real matrix product. That is done coarsely, a tile at a time, and only each pair's peak is kept, so memory
grows with the number of heads and never with the number of pairs. The heads that stand out are then scored
in full, which also shows where their peaks lie.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from edge_ne.trainer.core.arrays import Floats, Ints, Vectors
from edge_ne.trainer.embedding.kernels import coarse_bands, real_parts, whitened
from edge_ne.trainer.embedding.scorer import Scorer, follow_kernels

_BODIES_PER_TILE = 48
_NUMBERS_PER_HEAD_TILE = 410_000  # 3.3 MB, or 1,025 heads at the default dim.
_SHORTLIST = 3  # times as many heads as are wanted
_COARSE_SHARE = 0.56  # of its full score, which 99 heads in 100 have in the coarse scan


class Proposal(NamedTuple):
    """A head worth counting exactly.

    Attributes:
        head: Its row among the heads.
        lag: Seconds, positive.
        broad: Whether the lag was allowed to vary by a third rather than a twentieth.
        score: In standard deviations of the noise. The best of a few hundred unrelated heads has about 4.
    """

    head: int
    lag: float
    broad: bool
    score: float


def propose(
    scorer: Scorer, bodies: Vectors, heads: Vectors, top: int, least: float = 0.0
) -> Iterator[list[Proposal]]:
    """For each body in order, its best `top` sharp heads and its best `top` broad ones, best first.

    Only scores above `least` count. A type that is among both bodies and heads is usually proposed for
    itself. Rows of zeros never are.
    """
    listed = min(_SHORTLIST * top, len(heads))
    if listed <= 0:
        yield from ([] for _ in bodies)
        return
    tiles = -(-len(heads) // min(2048, _NUMBERS_PER_HEAD_TILE // len(scorer.omega)))
    held = [scorer.hold(whitened(part)) for part in np.array_split(heads, tiles)]
    kernels = follow_kernels(scorer)
    for start in range(0, len(bodies), _BODIES_PER_TILE):
        tile = whitened(bodies[start : start + _BODIES_PER_TILE])
        tiled = [peaks_of(tile) for peaks_of in held]
        for row, body in enumerate(tile):
            found, peaks = [], np.concatenate([each[:, row] for each in tiled], axis=1)
            for width, (lags, turns) in enumerate(kernels):
                rows = _best(peaks[width], listed, _COARSE_SHARE * least)
                scores = real_parts(body.conj() * whitened(heads[rows])) @ turns
                found += [
                    Proposal(
                        int(rows[at]), float(lags[scores[at].argmax()]), width == 1, float(scores[at].max())
                    )
                    for at in _best(scores.max(axis=1), top, least)
                ]
            yield sorted(found, key=lambda proposal: -proposal.score)


def noise_among(heads: int) -> float:
    """The score that the best of so many unrelated heads often reaches."""
    return math.sqrt(2 * math.log(10 * heads))


def _best(scores: Floats, count: int, least: float) -> Ints:
    places = np.flatnonzero(scores > least)
    return places if len(places) <= count else places[np.argpartition(scores[places], -count)[-count:]]


def flops_per_pair(scorer: Scorer) -> int:
    """The multiplications and additions that the coarse scan's products spend on one body and head."""
    return sum(4 * band.turns.size for width in coarse_bands(scorer.settings, scorer.omega) for band in width)
