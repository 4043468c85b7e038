"""All that one origin has seen of one type, in bounded memory.

Events first join the *tail*, a sorted list in which order of arrival does not matter and repeats
are recognised. A rare type is never more than that. When the tail is long, its oldest block is
*settled*: bursts are merged, and the onsets are added to the stored sum and to a list of the most
recent ones, which confirmation counts on. Blocks are cut by rank in time, so the outcome does not
depend on how the events were batched.

    older ──────────────────────────────────────────────▶ newer
    | only in the sum | in the sum and listed | the tail, raw |
"""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from edge_ne.trainer.core.arrays import Ints, Vectors
from edge_ne.trainer.core.settings import Settings
from edge_ne.trainer.embedding.spectrum import Spectrum
from edge_ne.trainer.embedding.table import fading
from edge_ne.trainer.memory.occurrences import NO_TIMES, Occurrences, merging_gap, onsets

BLOCK = 256
LONGEST_TAIL = 4096
LATENESS_MS = 3_600_000
DEFAULT_KEEP = 2000


@dataclass(frozen=True, slots=True)
class Settled:
    """The part of a history that no longer changes.

    Attributes:
        vector: The sum over every settled onset, faded to the time `until`.
        weight: Their number, faded alike.
        count: Their number.
        until: The time of the last settled event.
        running_for: How long events had then been coming without a pause.
        recent: The newest onsets.
        edge: Positions of the last settled events, whose bursts may go on in the tail.
    """

    vector: Vectors
    weight: float
    count: int
    until: int
    running_for: int
    recent: Occurrences
    edge: Ints


class History:
    __slots__ = ("events", "keys", "settled", "times")

    def __init__(self) -> None:
        self.events = 0
        self.times = array("q")
        self.keys: array[int] | None = None
        self.settled: Settled | None = None

    def copy(self) -> "History":
        twin = History()
        twin.events, twin.settled, twin.times = self.events, self.settled, self.times[:]
        twin.keys = None if self.keys is None else self.keys[:]
        return twin

    @property
    def newest(self) -> int:
        return self.times[-1] if self.times else 0

    def has(self, time: int, key: int) -> bool:
        """Whether this very event is still listed."""
        if not self.times or time > self.times[-1]:
            return False
        index = self._place(time, key)
        if index < len(self.times) and self.times[index] == time and self._key(index) == key:
            return True
        if self.settled is None or time > self.settled.until:
            return False
        return time + key in self.settled.recent.positions

    def first_after(self, time: int, key: int) -> int | None:
        """The time of the first event of this key in the tail that is later than `time`."""
        return next(self.times_after(time, key), None) if time < self.newest else None

    def times_after(self, time: int, key: int) -> Iterator[int]:
        later = range(bisect_right(self.times, time), len(self.times))
        return (self.times[index] for index in later if self._key(index) == key)

    def last_until(self, time: int, key: int) -> int | None:
        """The time of the last event of this key in the tail that is no later than `time`."""
        end = bisect_right(self.times, time)
        if self.keys is None or (end and self.keys[end - 1] == key):
            return self.times[end - 1] if end and self._key(end - 1) == key else None
        found = (np.frombuffer(self.keys, np.int64, end) == key).nonzero()[0]
        return self.times[found[-1]] if len(found) else None

    def add(self, time: int, key: int) -> None:
        if key and self.keys is None:
            self.keys = array("q", bytes(8 * len(self.times)))
        times = self.times
        index = len(times) if not times or time > times[-1] else self._place(time, key)
        times.insert(index, time)
        if self.keys is not None:
            self.keys.insert(index, key)

    def extend(self, times: Ints, keys: Ints) -> None:
        """Add events that are in order, and later than all before."""
        if self.keys is None and keys.any():
            self.keys = array("q", bytes(8 * len(self.times)))
        self.times.frombytes(times.tobytes())
        if self.keys is not None:
            self.keys.frombytes(keys.tobytes())

    def can_settle(self) -> bool:
        times = self.times
        return len(times) >= 2 * BLOCK and (
            times[2 * BLOCK - 1] < times[-1] - LATENESS_MS or len(times) >= LONGEST_TAIL + BLOCK
        )

    def settle(self, settings: Settings, spectrum: Spectrum, keep: int) -> Occurrences:
        """Fold the tail's oldest block into the sum, list the newest `keep` onsets, and give the block."""
        burst_gap = round(1000 * settings.burst_gap)
        stretch = self.tail(2 * BLOCK)
        block = self.tail(BLOCK)
        new = self._onsets(block, stretch, burst_gap)
        nothing = np.zeros(len(spectrum.omega), np.complex64)
        old = self.settled or Settled(nothing, 0, 0, self.times[0], 0, Occurrences(NO_TIMES), NO_TIMES)
        until = max(old.until, int(block.times[-1]))
        left = float(fading(until - old.until, settings.half_life))
        weights = fading(until - new.times, settings.half_life)
        unbroken = not len(onsets(block, burst_gap, old.edge))
        self.settled = Settled(
            vector=old.vector * left + spectrum.sums(new.positions, np.zeros_like(new.times), 1, weights)[0],
            weight=old.weight * left + float(weights.sum()),
            count=old.count + len(new),
            until=until,
            running_for=old.running_for + until - old.until if unbroken else 0,
            recent=(old.recent | new)[-keep:],
            edge=block.since(int(block.times[-1]) - burst_gap).positions.copy(),
        )
        del self.times[:BLOCK]
        if self.keys is not None:
            del self.keys[:BLOCK]
        return block

    def unsettled(self, settings: Settings) -> Occurrences:
        """The onsets of the tail."""
        tail = self.tail()
        return self._onsets(tail, tail, round(1000 * settings.burst_gap))

    def listed(self, settings: Settings) -> tuple[Occurrences, int]:
        """The onsets whose times are still known, and the number of older ones."""
        if self.settled is None:
            return self.unsettled(settings), 0
        return self.settled.recent | self.unsettled(settings), self.settled.count - len(self.settled.recent)

    def onsets_since(self, time: int, settings: Settings) -> Ints:
        """Of a type without keys, with no regard to whether it ever pauses."""
        gap = round(1000 * settings.burst_gap)
        tail = np.frombuffer(self.times[bisect_left(self.times, time - gap) :], np.int64)
        is_onset = tail > time
        is_onset[1:] &= tail[1:] - tail[:-1] > gap
        if self.settled is None or self.settled.until < time:
            return tail[is_onset]
        return np.concatenate([self.settled.recent.since(time).times, tail[is_onset]])

    def merging_gap(self, burst_gap: int) -> int:
        return merging_gap(self.tail(), burst_gap, self.settled.running_for if self.settled else 0)

    def tail(self, length: int | None = None) -> Occurrences:
        """A copy of the tail, or of its first events."""
        keys = None if self.keys is None else np.frombuffer(self.keys[:length], np.int64)
        return Occurrences(np.frombuffer(self.times[:length], np.int64), keys)

    def _onsets(self, events: Occurrences, stretch: Occurrences, burst_gap: int) -> Occurrences:
        """The onsets of the tail's first events, merged under the gap that suits a stretch of it."""
        if self.settled is None:
            return onsets(events, merging_gap(stretch, burst_gap))
        earlier = self.settled.edge
        if self.times[0] < self.settled.until:
            earlier = np.concatenate([self.settled.recent.positions, earlier])
        return onsets(events, merging_gap(stretch, burst_gap, self.settled.running_for), earlier)

    def _key(self, index: int) -> int:
        return 0 if self.keys is None else self.keys[index]

    def _place(self, time: int, key: int) -> int:
        first = bisect_left(self.times, time)
        if self.keys is None:
            return first
        return bisect_left(self.keys, key, first, bisect_right(self.times, time, first))
