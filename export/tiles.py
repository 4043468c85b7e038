"""A scorer's work in pieces of one size.

TensorRT builds an engine for each new shape, which can take a minute. With these it builds two, once.
"""

import numpy as np

from edge_ne.trainer.core.arrays import Floats, Ints, Vectors
from edge_ne.trainer.embedding.scorer import Peaks, Scorer

PAIRS, BODIES, HEADS = 64, 16, 512


def pair_shapes(dim: int) -> str:
    """As TensorRT's provider spells a profile."""
    return f"real:{2 * PAIRS}x{dim},imag:{2 * PAIRS}x{dim},body:{PAIRS},head:{PAIRS}"


def scan_shapes(dim: int) -> str:
    return f"heads:{2 * dim}x{HEADS},body:{BODIES}x1x{2 * dim},body_times_i:{BODIES}x1x{2 * dim}"


class TiledScorer:
    def __init__(self, inner: Scorer) -> None:
        self._inner = inner
        self.settings, self.omega, self.provider = inner.settings, inner.omega, inner.provider

    def best_lags(self, sums: Vectors, bodies: Ints, heads: Ints) -> tuple[Floats, Floats]:
        rows, found = np.arange(PAIRS), [(np.zeros(0, np.float32), np.zeros(0, np.float32))]
        for own, others in zip(_tiles(bodies, PAIRS), _tiles(heads, PAIRS), strict=True):
            found.append(self._inner.best_lags(sums[np.r_[own, others]], rows, rows + PAIRS))
        scores, ticks = (np.concatenate(each)[: len(bodies)] for each in zip(*found, strict=True))
        return scores, ticks

    def hold(self, heads: Vectors) -> Peaks:
        held = [self._inner.hold(heads[rows]) for rows in _tiles(np.arange(len(heads)), HEADS)]

        def peaks(bodies: Vectors) -> Floats:
            tiles = [[each(bodies[rows]) for each in held] for rows in _tiles(np.arange(len(bodies)), BODIES)]
            return np.block(tiles)[:, : len(bodies), : len(heads)]

        return peaks


def _tiles(rows: Ints, size: int) -> Ints:
    """The last is filled up with the first rows again."""
    return np.resize(rows, (-(-len(rows) // size), size))
