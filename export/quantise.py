"""The table at three precisions. Real and imaginary parts alternate, and each row has one scale.

TensorRT 10 cannot gather from an int8 tensor, and dequantising before the gather would hold the whole
table as float32. So int8 values go four to an int32 word, as its digits in base 256, and the graph
takes apart only the rows that it is asked for.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge_ne.export.builder import Value
from edge_ne.export.precision import Precision
from edge_ne.trainer.core.arrays import Floats, Ints, Vectors
from edge_ne.trainer.embedding.kernels import real_parts, row_norms

# Adding this to a word moves each of its digits from −127..127 into a byte of its own.
_BIAS = np.uint32(0x80808080)


def empty_words(precision: Precision, rows: int, dim: int) -> NDArray[Any]:
    """The tensor that holds a table of this size."""
    if precision is Precision.INT8:
        return np.empty((rows, (dim + 1) // 2), np.int32)
    return np.empty((rows, 2 * dim), precision.value)


@dataclass(frozen=True)
class Quantised:
    """Sums as they are stored. The scales are such that every ‖S‖ is kept."""

    words: NDArray[Any]
    scales: Floats
    dim: int

    def __getitem__(self, rows: Ints | slice) -> Vectors:
        parts = self.words[rows]
        if parts.dtype == np.int32:
            parts = ((parts.view(np.uint32) + _BIAS) ^ _BIAS).view(np.int8)[:, : 2 * self.dim]
        sums: Vectors = (parts * self.scales[rows, None]).view(np.complex64)
        return sums


def quantise(sums: Vectors, precision: Precision) -> Quantised:
    """
    >>> quantise(np.array([[127 - 3j, 0.4j, -50]], np.complex64), Precision.INT8)[:].round(1)
    array([[127.-3.j,   0.+0.j, -50.+0.j]], dtype=complex64)
    """
    parts, dim = real_parts(sums), sums.shape[1]
    peaks = np.abs(parts).max(axis=1, keepdims=True)
    parts = parts / np.where(peaks > 0, peaks, 1)
    if precision is Precision.INT8:
        digits = np.pad(np.rint(127 * parts), [(0, 0), (0, 2 * (dim % 2))]).astype(np.int8)
        words = ((digits.view(np.uint32) ^ _BIAS) - _BIAS).view(np.int32)
    else:
        words = parts.astype(precision.value)
    unscaled = row_norms(Quantised(words, np.ones(len(sums), np.float32), dim)[:])
    return Quantised(words, row_norms(sums) / np.maximum(unscaled, 1), dim)


def unpacked(words: Value, precision: Precision) -> Value:
    """Gathered rows as float32 in a graph, before their scales."""
    if precision is not Precision.INT8:
        return words.to_float()
    half = words.graph.integers(65536)
    words = words.reshape(0, -1, 1)
    upper = words / half
    lower = (words - upper * half).to_float()
    # Whichever way the integer division rounded, this leaves each half with its own two digits.
    carry = (lower / 65536).then("Round")
    halves = (lower - carry * 65536).then("Concat", upper.to_float() + carry, axis=2).reshape(0, -1, 1)
    high = (halves / 256).then("Round")
    return (halves - high * 256).then("Concat", high, axis=2).reshape(0, -1)
