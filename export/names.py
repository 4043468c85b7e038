"""The names of a model's types: a plain list, or numbered parts where that is clearly smaller.

Names such as `hall/press4/door` or `Japan|Consult|China` are a few parts in many combinations. They also stay
as numbers in memory, where a string and a dictionary entry for each would take ten times as much.
"""

from array import array
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated
from zlib import crc32

import msgspec
import numpy as np

from edge_ne.export.entries import Entries, pack, pack_numbers, pack_tightly, require, smaller
from edge_ne.trainer.core.events import MAX_TEXT_LENGTH

_MOST_PARTS = 8
_MOST_CHARACTERS = 256_000_000  # Of all names together, which bounds the time that a small file can cost.
_SEPARATORS = "|/\t:;,._- "
_NAMES_AT_ONCE = 4096

Text = Annotated[str, msgspec.Meta(max_length=MAX_TEXT_LENGTH)]


class _Parts(msgspec.Struct, frozen=True):
    """Each name has `width` numbers. Part 0 stands for none, in a name that has fewer."""

    separator: Annotated[str, msgspec.Meta(min_length=1, max_length=1)]
    width: Annotated[int, msgspec.Meta(ge=1, le=_MOST_PARTS)]
    parts: list[Text]


class SharedNames(Mapping[str, int]):
    """The row of each name, found by its checksum. It iterates in the order of the rows."""

    def __init__(self, parts: _Parts, numbers: bytes) -> None:
        require(len(numbers) > 0 and len(numbers) % (4 * parts.width) == 0, "names")
        self._separator, self._parts = parts.separator, parts.parts
        self._numbers = np.frombuffer(numbers, "<u4").reshape(parts.width, -1).T
        require(self._numbers.max() < len(parts.parts), "names")
        self._numbers = self._numbers.astype(np.min_scalar_type(len(parts.parts)))
        sizes = np.array([len(part) + 1 for part in ("", *parts.parts[1:])], np.int32)
        lengths = sum(sizes[column] * (column > 0) for column in self._numbers.T)
        require(np.max(lengths) <= MAX_TEXT_LENGTH + 1 and np.sum(lengths) <= _MOST_CHARACTERS, "names")
        sums = np.fromiter(map(_checksum, self), np.uint32, len(self))
        rows = sums.argsort().astype(np.uint32)
        self._sums, self._rows = array("I", sums[rows].tobytes()), array("I", rows.tobytes())
        ties = np.flatnonzero(np.diff(sums[rows]) == 0)
        alike = np.unique(rows[np.r_[ties, ties + 1]])
        require(len({self._name(self._numbers[row].tolist()) for row in alike}) == len(alike), "names")

    def __len__(self) -> int:
        return len(self._numbers)

    def __iter__(self) -> Iterator[str]:
        for start in range(0, len(self), _NAMES_AT_ONCE):
            yield from map(self._name, self._numbers[start : start + _NAMES_AT_ONCE].tolist())

    def __getitem__(self, name: str) -> int:
        place = bisect_left(self._sums, wanted := _checksum(name))
        while place < len(self._sums) and self._sums[place] == wanted:
            if self._name(self._numbers[self._rows[place]].tolist()) == name:
                return self._rows[place]
            place += 1
        raise KeyError(name)

    def _name(self, numbers: list[int]) -> str:
        return self._separator.join([self._parts[number] for number in numbers if number])


def name_entries(names: Sequence[str]) -> dict[str, str]:
    separator = _best_separator(names)
    split = [name.split(separator, _MOST_PARTS - 1) for name in names]
    parts, width = sorted({part for each in split for part in each}), max(map(len, split))
    number = {part: place for place, part in enumerate(parts, 1)}
    columns = [[number[each[place]] if place < len(each) else 0 for each in split] for place in range(width)]
    shared = {
        "name_parts": pack_tightly(_Parts(separator, width, ["", *parts])),
        "name_numbers": pack_numbers(columns),
    }
    return smaller({"names": pack(names)}, shared)


def read_names(entries: Entries) -> Mapping[str, int]:
    if "name_parts" in entries:
        return SharedNames(entries.read("name_parts", _Parts, packed=True), entries.unpacked("name_numbers"))
    names = entries.read("names", list[Text], packed=True)
    rows = {name: row for row, name in enumerate(names)}
    require(0 < len(names) == len(rows), "names")
    return rows


def _best_separator(names: Sequence[str]) -> str:
    """The one that leaves the least of a sample to store: each part once, and a number for each use."""
    sample = names[:: 1 + len(names) // (4 * _NAMES_AT_ONCE)]

    def cost(separator: str) -> int:
        uses = Counter(part for name in sample for part in name.split(separator, _MOST_PARTS - 1))
        return sum(map(len, uses)) + 4 * uses.total()  # A number packs to as much as four letters do.

    return min(_SEPARATORS, key=cost)


def _checksum(name: str) -> int:
    return crc32(name.encode(errors="surrogatepass"))
