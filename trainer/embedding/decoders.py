"""The paper's two questions of a pair, answered from vectors and counts alone: is there a rule, and when?

The paper's metric lets a lag vary by a tenth, but its decoder g(τ) does not, and so misses three rules
in ten. The tolerant decoder is the same cosine under the weights W of `trainer.embedding.kernels`:

    score(τ) = Σ W Re(conj(S_b) S_h exp(iωτ)) / √(Σ W |S_b|² · Σ W |S_h|²)

A pair is valid when its best score passes one threshold and its counts leave room for a general
confidence above θ. The cost depends on neither the number of events nor the length of the stream.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from edge_ne.trainer.core.arrays import Floats, Ints, Mask, Vectors
from edge_ne.trainer.core.settings import Settings
from edge_ne.trainer.embedding.kernels import TINY, query_grid, real_parts, unit_rows, whitened
from edge_ne.trainer.embedding.scorer import Scorer, follow_kernels
from edge_ne.trainer.embedding.table import Table

THRESHOLD = 0.971
"""The score with the best F1 on ICEWS14. It is used unchanged on all other data."""

THETA = 0.8
"""The general confidence that a valid pair exceeds."""

FOLLOWS_ABOVE = 5.0
"""The follow score, in standard deviations, that about one unrelated pair in 400 reaches on a busy home."""

_NUMBERS_PER_TILE = 51_200
_CURVE_STEP = 0.01


class Verdict(NamedTuple):
    """`score` is at most 1, and `lag` is in seconds, positive when the head is later."""

    valid: bool
    score: float | None
    lag: float | None


@dataclass(frozen=True)
class Verdicts:
    """Many verdicts as arrays. Score and lag are NaN where a type is unknown."""

    valid: Mask
    scores: Floats
    lags: Floats

    def listed(self) -> list[Verdict]:
        rows = zip(self.valid.tolist(), self.scores.tolist(), self.lags.tolist(), strict=True)
        return [Verdict(False, None, None) if np.isnan(row[1]) else Verdict(*row) for row in rows]


def least_count(settings: Settings) -> int:
    """Any two lone events match perfectly, so a type must be seen twice. Faded counts cannot tell."""
    return 0 if settings.half_life else 2


def counts_allow(settings: Settings, bodies: Floats, heads: Floats) -> Mask:
    """Whether general confidence could exceed θ if every event of the rarer type were matched."""
    fewer = np.minimum(bodies, heads)
    return (2 * fewer > THETA * (bodies + heads)) & (fewer >= least_count(settings))


def query(scorer: Scorer, bodies: Table, heads: Table) -> list[Verdict]:
    """Judge each row of `bodies` with the same row of `heads`."""
    both = Table(np.concatenate([bodies.sums, heads.sums]), np.concatenate([bodies.counts, heads.counts]))
    rows = np.arange(len(bodies.sums))
    return query_rows(scorer, both, rows, rows + len(rows)).listed()


def query_rows(scorer: Scorer, table: Table, bodies: Ints, heads: Ints) -> Verdicts:
    """Judge pairs of rows of one table. Quicker and smaller than `query` where pairs share types."""
    # A pair and its reverse differ only in the sign of the lag, so they are scored once.
    low, high = np.minimum(bodies, heads), np.maximum(bodies, heads)
    _, firsts, copies = np.unique(low * len(table.sums) + high, return_index=True, return_inverse=True)
    order = firsts.argsort()  # As they were asked, since neighbours tend to share types.
    best = np.empty((2, len(order)))
    best[:, order] = _best_lags(scorer, table.sums, np.stack([low, high])[:, firsts[order]])
    best[:, best[0] == 0] = np.nan  # Only a row of zeros scores exactly nothing at its best lag.
    scores, ticks = best[:, copies]
    lags = np.round(np.where(bodies > heads, -ticks, ticks) * scorer.settings.tick, 3) + 0.0  # −0 + 0 is 0.
    allowed = counts_allow(scorer.settings, table.counts[bodies], table.counts[heads])
    return Verdicts(allowed & (scores >= THRESHOLD), np.minimum(scores, 1), lags)


def _best_lags(scorer: Scorer, sums: Vectors, pairs: Ints) -> Floats:
    """Scores and ticks, a tile at a time. Each tile gets only the rows that its pairs name, and each once."""
    best, size = np.empty(pairs.shape), max(1, _NUMBERS_PER_TILE // len(scorer.omega))
    tiles = np.arange(pairs.shape[1]) // size
    named, places = np.unique(tiles * len(sums) + pairs, return_inverse=True)
    bounds = named.searchsorted(np.arange(-(-len(tiles) // size) + 1) * len(sums))
    rows, (bodies, heads) = named % max(1, len(sums)), places.reshape(pairs.shape) - bounds[tiles]
    for tile, (first, beyond) in enumerate(pairwise(bounds.tolist())):
        part = slice(tile * size, (tile + 1) * size)
        best[0, part], best[1, part] = scorer.best_lags(sums[rows[first:beyond]], bodies[part], heads[part])
    return best


def following(scorer: Scorer, bodies: Vectors, heads: Vectors) -> tuple[Floats, Floats]:
    """How far above noise each head follows the body of its row, or else the one body, and at which lag."""
    cross, kernels = real_parts(whitened(bodies).conj() * whitened(heads)), follow_kernels(scorer)
    scores = np.concatenate([cross @ turns for _, turns in kernels], axis=1)
    return scores.max(axis=1), np.concatenate([lags for lags, _ in kernels])[scores.argmax(axis=1)]


def follows(settings: Settings, scores: Floats, bodies: Floats, heads: Floats) -> Mask:
    """From follow scores and the types' counts. Of two types seen once or twice, one coincidence would do."""
    return (scores > FOLLOWS_ABOVE) & (np.minimum(bodies, heads) >= (0 if settings.half_life else 3))


def curve(scorer: Scorer, body: Vectors, head: Vectors) -> tuple[Floats, Floats]:
    """The lags in seconds from −max-lag to max-lag, and the tolerant score of two sums at each."""
    grid = query_grid(scorer.settings, _CURVE_STEP)
    lags, weights = np.concatenate([-grid.lags[:0:-1], grid.lags]), grid.tolerant(scorer.omega)
    weights = np.concatenate([weights[:, :0:-1], weights], axis=1)
    units = unit_rows(np.stack([body, head]))
    turned = (units[0].conj() * units[1])[:, None] * np.exp(1j * np.outer(scorer.omega, lags))
    norms = np.sqrt(np.abs(units) ** 2 @ weights + TINY)
    return lags, (weights * turned.real).sum(axis=0) / norms.prod(axis=0)
