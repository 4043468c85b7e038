"""The Noether Embedding table: what decoding needs to know of each type."""

from dataclasses import dataclass

import numpy as np

from edge_ne.trainer.core.arrays import Floats, Ints, Vectors


def fading(age: Ints | int, half_life: float | None) -> Floats:
    """The weight left to something `age` milliseconds old, under a half-life in seconds."""
    if half_life is None:
        return np.ones(np.shape(age))
    weight: Floats = np.exp2(-np.maximum(age, 0) / (1000 * half_life))
    return weight


@dataclass(frozen=True)
class Table:
    """One row for each type asked for. A type that is not known has a row of zeros.

    Attributes:
        sums: S = Σ exp(-iωt) over the type's occurrences. The paper's unit vector u is S / ‖S‖.
        counts: The number of occurrences, faded like the sums where there is a half-life.
    """

    sums: Vectors
    counts: Floats
