"""What a fit learns from: events as positive samples, and every time point as a negative one.

A device sees 30 million time points a year, too many to list. But the loss needs only the mean of
exp(-iωt) over them and the mean of its products, and those are geometric series.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge_ne.trainer.core.arrays import Floats, Ints, Mask
from edge_ne.trainer.embedding.table import Table


@dataclass(frozen=True)
class TimePoints:
    """The paper's T_a: `count` times, `tick` apart from `first`. Both are in seconds."""

    first: float
    tick: float
    count: int

    def times(self) -> Floats:
        return self.first + self.tick * np.arange(self.count, dtype=np.float64)

    def mean_turn(self, omega: Floats) -> NDArray[Any]:
        """The mean of exp(-iωt)."""
        step = (omega * self.tick / (2 * np.pi) + 0.5) % 1 - 0.5  # Turns a tick, without the whole ones.
        middle = omega * self.first + np.pi * step * (self.count - 1)
        mean: NDArray[Any] = np.exp(-1j * middle) * np.sinc(self.count * step) / np.sinc(step)
        return mean

    def mean_products(self, omega: Floats) -> Floats:
        """The mean of a aᵀ, where a holds the real and imaginary parts of exp(-iωt) in turn."""
        above, below = self.mean_turn(omega[:, None] + omega), self.mean_turn(omega[:, None] - omega)
        products = np.empty((2 * len(omega), 2 * len(omega)), np.float32)
        products[::2, ::2], products[::2, 1::2] = (above + below).real / 2, (above - below).imag / 2
        products[1::2, ::2], products[1::2, 1::2] = (above + below).imag / 2, (below - above).real / 2
        return products


@dataclass(frozen=True)
class Samples:
    """
    Attributes:
        table: The running sums of all the events, also of those that are no longer listed.
        positions: The listed events, in milliseconds.
        rows: The type of each, ascending.
        keyed: The types whose keys scatter their positions far beyond `points`.
    """

    omega: Floats
    table: Table
    positions: Ints
    rows: Ints
    keyed: Mask
    points: TimePoints
