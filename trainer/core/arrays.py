"""Names for the array types that the mathematics passes around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.floating[Any]]
Vectors = NDArray[np.complex64]
Mask = NDArray[np.bool_]


def plain_number(value: object) -> object:
    """For an encoder's hook. A NumPy scalar passes for a float everywhere else, so one may get this far."""
    if isinstance(value, np.generic):
        return value.item()
    raise NotImplementedError(f"{type(value)} cannot be stored")
