"""Whole numbers in few bytes, in a form that a graph can read.

TensorRT has no bit operators and gathers only from 32-bit integers. So each number is written as digits in a
small base, lowest first, and each int32 word holds as many of those digits as fit, again lowest first.
"""

from functools import cached_property
from typing import Annotated

import msgspec
import numpy as np
from numpy.typing import NDArray

from edge_ne.export.builder import Value
from edge_ne.trainer.core.arrays import Ints

_LARGEST_BASE = 215  # Four such digits fit in a word, and one times a float32 phase is right to 10⁻⁴.
_MOST_PLACES = 9  # They hold any int64.


class Digits(msgspec.Struct, frozen=True, dict=True):
    """`count` numbers of `places` digits each.

    >>> digits = Digits.suiting(days := np.array([364, 0, 21, 7]))
    >>> digits, len(words := digits.pack(days)), digits.unpack(words, np.array([2, 0])).tolist()
    (Digits(count=4, base=20, places=2), 2, [21, 364])
    """

    count: Annotated[int, msgspec.Meta(ge=1, le=2**31 // _MOST_PLACES)]
    base: Annotated[int, msgspec.Meta(ge=2, le=_LARGEST_BASE)]
    places: Annotated[int, msgspec.Meta(ge=1, le=_MOST_PLACES)]

    @classmethod
    def suiting(cls, numbers: Ints) -> "Digits":
        """The fewest places, and then the smallest base."""
        largest = int(numbers.max())
        places = next(each for each in range(1, _MOST_PLACES + 1) if _LARGEST_BASE**each > largest)
        base = next(each for each in range(2, _LARGEST_BASE + 1) if each**places > largest)
        return cls(len(numbers), base, places)

    @property
    def place_values(self) -> Ints:
        return self.base ** np.arange(self.places)

    @property
    def words(self) -> int:
        return -(-self.count * self.places // len(self._slots))

    @cached_property
    def _slots(self) -> NDArray[np.int32]:
        """What each digit of a word is multiplied by."""
        return np.array([self.base**slot for slot in range(31) if self.base ** (slot + 1) <= 2**31], np.int32)

    def pack(self, numbers: Ints) -> NDArray[np.int32]:
        size = len(numbers) * self.places
        digits = np.zeros((-(-size // len(self._slots)), len(self._slots)), np.int32)
        digits.ravel()[:size] = (numbers[:, None] // self.place_values % self.base).ravel()
        words: NDArray[np.int32] = digits @ self._slots
        return words

    def unpack(self, words: NDArray[np.int32], which: Ints) -> Ints:
        """The numbers at these places."""
        word, slot = np.divmod(which[:, None] * self.places + np.arange(self.places), len(self._slots))
        numbers: Ints = words[word] // self._slots[slot] % self.base @ self.place_values
        return numbers

    def read(self, words: Value, which: Value) -> list[Value]:
        """In a graph: each digit of the numbers at these int32 places, as a float32 column."""
        constant = words.graph.integers
        slots, base = constant(len(self._slots)), constant(self.base)
        places = which.reshape(-1, 1) * constant(self.places) + constant(np.arange(self.places))
        word = places / slots
        shifted = words[word] / constant(self._slots)[places - word * slots]
        digits = (shifted - shifted / base * base).to_float()
        return [digits.slice(place, place + 1, axis=1) for place in range(self.places)]
