"""Names for the array types that the mathematics passes around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.floating[Any]]
Vectors = NDArray[np.complex64]
Mask = NDArray[np.bool_]
