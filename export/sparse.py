"""A model's sparse rows as they are stored, in the file and in memory.

A row is its type's onsets, each as its age, and as the number of its key if any has one. The rows are in
order of length, and those of one length form a run, so no row needs an offset of its own.
"""

from dataclasses import dataclass
from typing import Annotated

import msgspec
import numpy as np
from numpy.typing import NDArray

from edge_ne.export.container import Container
from edge_ne.export.digits import Digits
from edge_ne.export.entries import require
from edge_ne.trainer.core.arrays import Ints
from edge_ne.trainer.core.timetext import LATEST
from edge_ne.trainer.memory.sparse import SparseRows

_LATEST_MS = round(1000 * LATEST)
_OUT_OF_RANGE = 2**31 // 10  # An onset that no file has, so that asking the graph for no row is an error.
_ONSETS_AT_ONCE = 30_000


class SparseLayout(msgspec.Struct, frozen=True, omit_defaults=True):
    """An onset's time is `newest` less its age times `unit`, in milliseconds."""

    runs: Annotated[int, msgspec.Meta(ge=1, le=2**20)]
    newest: Annotated[int, msgspec.Meta(ge=-_LATEST_MS, le=_LATEST_MS)]
    unit: Annotated[int, msgspec.Meta(ge=1, le=2 * _LATEST_MS)]
    ages: Digits
    key_numbers: Digits | None = None
    keys: Digits | None = None

    @classmethod
    def suiting(cls, rows: SparseRows) -> "SparseLayout":
        newest = int(rows.times.max())
        unit = max(1, int(np.gcd.reduce(newest - rows.times)))
        runs, ages = len(np.unique(rows.lengths)), Digits.suiting((newest - rows.times) // unit)
        if rows.keys is None or not rows.keys.any():
            return cls(runs, newest, unit, ages)
        keys, numbers = np.unique(rows.keys, return_inverse=True)
        return cls(runs, newest, unit, ages, Digits.suiting(numbers), Digits.suiting(keys))

    @property
    def bytes_an_onset(self) -> float:
        return (
            4 * sum(each.words for each in (self.ages, self.key_numbers, self.keys) if each) / self.ages.count
        )

    @property
    def bytes_a_column(self) -> int:
        """The graph has a phase for each frequency and each digit's place."""
        return 4 * (1 + self.ages.places + (self.keys.places if self.keys else 0))


@dataclass(frozen=True)
class PackedRows:
    """`tensors` are those of the file.

    For each run, `runs` has its first row, its length and its first onset. The dense rows are a run of length
    0 before the others, and a last run starts where the rows end.
    """

    layout: SparseLayout
    tensors: dict[str, NDArray[np.int32]]

    @classmethod
    def of(cls, rows: SparseRows, first: int, layout: SparseLayout) -> "PackedRows":
        """`first` is the number of the first row. The layout may be that of more rows than these."""
        lengths, firsts = np.unique(rows.lengths, return_index=True)
        runs = [
            [0, *(first + firsts), first + len(rows)],
            [0, *lengths, 1],
            [0, *rows.bounds[firsts], _OUT_OF_RANGE],
        ]
        ages = layout.ages.pack((layout.newest - rows.times) // layout.unit)
        tensors = {"runs": np.array(runs, np.int32), "ages": ages}
        if layout.key_numbers and layout.keys:
            keys, numbers = np.unique(rows.positions - rows.times, return_inverse=True)
            tensors |= {"key_numbers": layout.key_numbers.pack(numbers), "keys": layout.keys.pack(keys)}
        return cls(layout, tensors)

    @classmethod
    def read(cls, file: Container, types: int, layout: SparseLayout) -> "PackedRows":
        columns = {"ages": layout.ages, "key_numbers": layout.key_numbers, "keys": layout.keys}
        tensors = {name: file.tensor(name, np.int32, each.words) for name, each in columns.items() if each}
        require(all(each.min() >= 0 for each in tensors.values()), "digits")
        packed = cls(layout, tensors | {"runs": file.tensor("runs", np.int32, 3, layout.runs + 2)})
        firsts, lengths, starts = packed.tensors["runs"].astype(np.int64)
        rows, lengths = np.diff(firsts[1:]), lengths[1:-1]
        require(firsts[0] == 0 <= firsts[1] and firsts[-1] == types, "runs")
        require(rows.min() > 0 and lengths.min() > 0, "runs")
        require(np.array_equal([*starts[1:-1], layout.ages.count], [0, *(rows * lengths).cumsum()]), "runs")
        ages, numbers, keys = layout.ages, layout.key_numbers, layout.keys
        require(packed._largest("ages", ages) * layout.unit <= layout.newest + _LATEST_MS, "ages")
        if numbers and keys:
            require(
                numbers.count == ages.count and packed._largest("key_numbers", numbers) < keys.count, "keys"
            )
            require(packed._largest("keys", keys) < 2**62, "keys")
        return packed

    @property
    def first(self) -> int:
        return int(self.tensors["runs"][0, 1])

    @property
    def end(self) -> int:
        return int(self.tensors["runs"][0, -1])

    def take(self, rows: Ints) -> SparseRows:
        layout, runs = self.layout, self.tensors["runs"].astype(np.int64)
        firsts, lengths, starts = runs[:, runs[0].searchsorted(rows, "right") - 1]
        bounds = np.r_[0, lengths.cumsum()]
        onsets = np.arange(bounds[-1]) + np.repeat(starts + (rows - firsts) * lengths - bounds[:-1], lengths)
        times = layout.newest - layout.unit * layout.ages.unpack(self.tensors["ages"], onsets)
        if not (layout.key_numbers and layout.keys):
            return SparseRows(bounds, times)
        numbers = layout.key_numbers.unpack(self.tensors["key_numbers"], onsets)
        return SparseRows(bounds, times, layout.keys.unpack(self.tensors["keys"], numbers))

    def _largest(self, name: str, digits: Digits) -> int:
        """A number too large for an int64 has wrapped around, and counts as large."""
        starts = range(0, digits.count, _ONSETS_AT_ONCE)
        tiles = (np.arange(start, min(start + _ONSETS_AT_ONCE, digits.count)) for start in starts)
        return max(int(digits.unpack(self.tensors[name], tile).view(np.uint64).max()) for tile in tiles)
