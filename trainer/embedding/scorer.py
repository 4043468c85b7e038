"""The two matrix products that decoding spends its time in, and their plain NumPy form.

A scorer sees one tile at a time: `decoders` and `scan` cut the work up.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, Protocol

import numpy as np

from edge_ne.trainer.core.arrays import Floats, Ints, Vectors
from edge_ne.trainer.core.settings import Settings
from edge_ne.trainer.embedding.kernels import TINY, Band, coarse_bands, query_grid, real_parts, scan_grids

Peaks = Callable[[Vectors], Floats]
"""From whitened bodies to their best score over the `coarse_bands`, as [sharp or broad, body, head]."""


class Scorer(Protocol):
    """Scores vectors under one ω. Several threads may use it at once."""

    provider: str
    settings: Settings
    omega: Floats

    def best_lags(self, sums: Vectors, bodies: Ints, heads: Ints) -> tuple[Floats, Floats]:
        """The best tolerant score of each pair of rows of `sums`, and its lag in whole ticks.

        Between the lags of the grid, the peak is that of a parabola through the best and its neighbours.
        """

    def hold(self, heads: Vectors) -> Peaks:
        """Keep whitened heads where the arithmetic is done, to scan any number of bodies against."""


def follow_kernels(scorer: Scorer) -> list[tuple[Floats, Floats]]:
    """For the sharp grid and the broad one: its lags, and the matrix from conj(body) · head to scores."""
    return _follow_kernels(scorer.settings, scorer.omega.astype(np.float64).tobytes())


@lru_cache(2)
def _follow_kernels(settings: Settings, frequencies: bytes) -> list[tuple[Floats, Floats]]:
    omega = np.frombuffer(frequencies)
    return [
        (grid.lags, real_parts(grid.turns(omega, grid.band_pass(omega))).T) for grid in scan_grids(settings)
    ]


def vertex(heights: Any, places: Any, rounded: Callable[[Any], Any]) -> tuple[Any, Any]:
    """The height and whole-numbered place of the top of a parabola through three points, highest between.

    It uses arithmetic alone, so it serves arrays and the values of an ONNX graph alike.

    >>> vertex([0, 21, 16], [0, 3, 8], round)
    (25.0, 5)
    """
    left, right = places[1] - places[0], places[2] - places[1]
    rise, fall = heights[1] - heights[0], heights[1] - heights[2]
    bend, tilt = rise * right + fall * left, rise * right * right - fall * left * left
    shift = rounded(tilt / (bend * 2 + TINY))
    return heights[1] + shift * (tilt - bend * shift) / (left * right * (left + right) + TINY), places[
        1
    ] + shift


class NumpyScorer:
    """The scorer that needs no runtime, and that the others are checked against."""

    provider = "numpy"

    def __init__(self, settings: Settings, omega: Floats) -> None:
        self.settings, self.omega = settings, omega
        grid = query_grid(settings)
        weights = grid.tolerant(omega)
        turns = grid.turns(omega, weights).T
        self._ticks, self._neighbours = np.rint(grid.lags / settings.tick), grid.neighbours()
        self._weights = weights.astype(np.float32)
        self._even, self._odd = turns.real.copy(), turns.imag.copy()
        self._bands = coarse_bands(settings, omega)

    def best_lags(self, sums: Vectors, bodies: Ints, heads: Ints) -> tuple[Floats, Floats]:
        norms = np.sqrt((sums.real**2 + sums.imag**2) @ self._weights + np.float32(TINY))
        cross = sums.conj()[bodies] * sums[heads]
        # The score is even + odd at τ and even − odd at −τ, so one product serves both signs.
        even, odd = cross.real.copy() @ self._even, cross.imag.copy() @ self._odd
        scores = (even + np.abs(odd)) / (norms[bodies] * norms[heads])
        pairs, best = np.arange(len(scores)), scores.argmax(axis=1)
        around = self._neighbours[best].T
        score, tick = vertex(scores[pairs, around], self._ticks[around], np.rint)
        return score, np.where(odd[pairs, best] < 0, -tick, tick)

    def hold(self, heads: Vectors) -> Peaks:
        columns = real_parts(heads).T

        def peak(bodies: Vectors, band: Band) -> Floats:
            (lags, dim), first = band.turns.shape, band.first
            moved = real_parts(bodies[:, None, first : first + dim] * band.turns).reshape(-1, 2 * dim)
            products = moved @ columns[2 * first : 2 * (first + dim)]
            scores: Floats = products.reshape(len(bodies), lags, -1).max(axis=1)
            return scores

        return lambda bodies: np.stack(
            [np.max([peak(bodies, band) for band in width], axis=0) for width in self._bands]
        )
