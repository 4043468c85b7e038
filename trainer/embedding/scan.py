"""Propose, for each body, the few heads that seem to follow it.

Moving a body's vector to every lag and multiplying by the heads scores all pairs at all lags in one
real matrix product. It is done a tile at a time and only each pair's peak is kept, so memory grows
with the number of heads and never with the number of pairs. Where a peak lies is worked out
afterwards, for the few heads that are proposed.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from edge_ne.trainer.core.arrays import Floats, Ints, Vectors
from edge_ne.trainer.embedding.kernels import bands, real_parts, scan_grids, whitened
from edge_ne.trainer.embedding.scorer import Scorer

_BODIES_PER_TILE = 16
_NUMBERS_PER_HEAD_TILE = 410_000  # 3.3 MB, or 1,025 heads at the default dim.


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


def propose(scorer: Scorer, bodies: Vectors, heads: Vectors, top: int) -> Iterator[list[Proposal]]:
    """For each body in order, its best `top` sharp heads and its best `top` broad ones, best first.

    A type that is among both bodies and heads is usually proposed for itself. Rows of zeros never are.
    """
    top = min(top, len(heads))
    if top <= 0:
        yield from ([] for _ in bodies)
        return
    dim = len(scorer.omega)
    tiles = -(-len(heads) // min(2048, _NUMBERS_PER_HEAD_TILE // dim))
    held = [scorer.hold(whitened(part)) for part in np.array_split(heads, tiles)]
    grids = scan_grids(scorer.settings)
    turns = [real_parts(grid.turns(scorer.omega, grid.band_pass(scorer.omega))).T for grid in grids]
    for start in range(0, len(bodies), _BODIES_PER_TILE):
        tile = whitened(bodies[start : start + _BODIES_PER_TILE])
        peaks = np.concatenate([peaks_of(tile) for peaks_of in held], axis=2)
        chosen = np.argpartition(peaks, -top, axis=2)[:, :, -top:]
        for row, body in enumerate(tile):
            found = [
                proposal
                for width, grid in enumerate(grids)
                for proposal in _locate(body, heads, chosen[width, row], turns[width], grid.lags, width == 1)
            ]
            yield sorted(found, key=lambda proposal: -proposal.score)


def _locate(
    body: Vectors, heads: Vectors, rows: Ints, turns: Floats, lags: Floats, broad: bool
) -> list[Proposal]:
    scores = real_parts(body.conj() * whitened(heads[rows])) @ turns
    best = zip(rows.tolist(), lags[scores.argmax(axis=1)].tolist(), scores.max(axis=1).tolist(), strict=True)
    return [Proposal(head, lag, broad, score) for head, lag, score in best if score > 0]


def flops_per_pair(scorer: Scorer) -> int:
    """The multiplications and additions that the scan's matrix products spend on one body and head."""
    return sum(4 * band.size for grid in scan_grids(scorer.settings) for band in bands(grid, scorer.omega))
