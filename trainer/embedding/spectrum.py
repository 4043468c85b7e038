"""The global frequencies ω, and the running sum S = Σ exp(-iωt) under them.

Times are whole milliseconds, and each frequency is held as a fraction of a turn a millisecond in
64 bits. Their product wraps around exactly as a phase does, so no precision is lost however long
the stream runs, and shifting every time by one amount turns all vectors alike. No matrix product
is used, so that learning never wakes a pool of BLAS threads.
"""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge_ne.trainer.core.arrays import Floats, Ints, Vectors
from edge_ne.trainer.core.settings import Settings

_NUMBERS_PER_BLOCK = 51_200  # Keeps the phases of one block in the processor's cache.
_MOST_LOOKED_UP = 1024
_UPPER_HALF = int(sys.byteorder == "little")


def log_frequencies(settings: Settings) -> Floats:
    """Jittered, log-spaced ω in radians a second, from 2π / (4 · max lag) to 1.5 / tick."""
    # RandomState's stream is frozen, so devices with different NumPy versions get the same ω.
    jitter = np.random.RandomState(settings.seed).random_sample(settings.dim)
    lowest, highest = 2 * np.pi / (4 * settings.max_lag), 1.5 / settings.tick
    omega: Floats = lowest * (highest / lowest) ** ((np.arange(settings.dim) + jitter) / settings.dim)
    # Rounding hides the last-bit differences between the `pow` of one processor and another.
    return omega.astype(np.float32).astype(np.float64)


class Spectrum:
    """Turns event times into vectors under one ω, given in radians a second."""

    def __init__(self, omega: Floats) -> None:
        self.omega = omega
        turns_per_ms = omega / (2000 * np.pi) % 1
        self._steps = (turns_per_ms * 2.0**64).astype(np.uint64)
        self._events_per_block = max(1, _NUMBERS_PER_BLOCK // len(omega))

    def sums(self, times: Ints, rows: Ints, row_count: int, weights: Floats | None = None) -> Vectors:
        """Σ weight · exp(-iωt) for each of `row_count` types. `rows` gives each time's type, ascending."""
        sums = np.zeros((row_count, len(self.omega)), np.complex64)
        # Where many events share a time, as in daily data, each time's vector is worked out only once.
        known = None
        if len(times) > 2 * _MOST_LOOKED_UP and len(distinct := np.unique(times)) <= _MOST_LOOKED_UP:
            known, places = self._add_up(distinct[None], None), distinct.searchsorted(times)
        for owners, events, first in _blocks(rows, self._events_per_block):
            shares = None if weights is None else weights[events, None].astype(np.float32)
            if known is None:
                total = self._add_up(times[events], shares)
            else:
                total = _column_sums(known[places[events]], shares)
            sums[owners] = total if first else sums[owners] + total
        return sums

    def _add_up(self, times: Ints, shares: Floats | None) -> Vectors:
        """The sum over each column of a rectangle of times."""
        turns = times[..., None].view(np.uint64) * self._steps
        phases = turns.view(np.int32)[..., _UPPER_HALF::2].astype(np.float32)
        phases *= np.float32(-2 * np.pi / 2**32)
        total = np.empty(phases.shape[1:], np.complex64)
        total.real = _column_sums(np.cos(phases), shares)
        total.imag = _column_sums(np.sin(phases, out=phases), shares)
        return total


def _column_sums(block: NDArray[Any], shares: Floats | None) -> Any:
    if shares is not None:
        block *= shares
    return block[0] if len(block) == 1 else block.sum(axis=0)


def _blocks(rows: Ints, size: int) -> Iterator[tuple[Ints, Ints, bool]]:
    """Rows, their events as the columns of a rectangle of about `size`, and whether these are their first.

    Types with equally many events share rectangles, so adding them up is one plain sum.
    """
    counts = np.bincount(rows)
    starts = counts.cumsum() - counts
    for length in set(counts.tolist()) - {0}:
        alike, width = np.flatnonzero(counts == length), max(1, size // length)
        for column in range(0, len(alike), width):
            owners = alike[column : column + width]
            for done in range(0, length, size):
                yield owners, starts[owners] + np.arange(done, min(length, done + size))[:, None], done == 0
