"""Types held by their onsets in place of their vectors.

A vector is a sum over its type's onsets, so a rare type is held exactly by those, in far fewer bytes.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge_ne.trainer.core.arrays import Floats, Ints
from edge_ne.trainer.embedding.spectrum import Spectrum
from edge_ne.trainer.embedding.table import Table, fading
from edge_ne.trainer.memory.occurrences import NO_TIMES, Occurrences


@dataclass(frozen=True)
class SparseRows:
    """The onsets of each row in turn. Row r has those from `bounds[r]` up to `bounds[r + 1]`.

    >>> rows = SparseRows.of([Occurrences(np.array(times)) for times in ([1, 5], [2], [3, 4, 9])])
    >>> rows.take(np.array([2, 0])).times
    array([3, 4, 9, 1, 5])
    """

    bounds: Ints
    times: Ints
    keys: Ints | None = None

    @classmethod
    def of(cls, rows: Sequence[Occurrences]) -> "SparseRows":
        times = np.concatenate([NO_TIMES, *(row.times for row in rows)])
        keyed = any(row.keys is not None for row in rows)
        keys = np.concatenate([row.positions for row in rows]) - times if keyed else None
        return cls(np.cumsum([0, *map(len, rows)]), times, keys)

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def __getitem__(self, row: int) -> Occurrences:
        return Occurrences(self.times, self.keys)[self.bounds[row] : self.bounds[row + 1]]

    @property
    def lengths(self) -> Ints:
        return np.diff(self.bounds)

    @property
    def owners(self) -> Ints:
        """The row of each onset."""
        return np.repeat(np.arange(len(self)), self.lengths)

    @property
    def positions(self) -> Ints:
        return Occurrences(self.times, self.keys).positions

    def take(self, rows: Ints) -> "SparseRows":
        lengths = self.bounds[rows + 1] - self.bounds[rows]
        bounds = np.r_[0, lengths.cumsum()]
        places = np.arange(bounds[-1]) + np.repeat(self.bounds[rows] - bounds[:-1], lengths)
        return SparseRows(bounds, self.times[places], None if self.keys is None else self.keys[places])

    def counts(self, reference: int, half_life: float | None) -> Floats:
        weights = fading(reference - self.times, half_life)
        return np.bincount(self.owners, weights, len(self)).astype(np.float64)

    def table(self, spectrum: Spectrum, reference: int, half_life: float | None) -> Table:
        """The rows as vectors, faded to the time `reference`."""
        weights = fading(reference - self.times, half_life) if half_life else None
        sums = spectrum.sums(self.positions, self.owners, len(self), weights)
        return Table(sums, self.counts(reference, half_life))
