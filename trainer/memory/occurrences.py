"""When one type occurred, and how its bursts are merged.

A key is held as a 62-bit hash, and an occurrence's *position* is its time plus that hash. Within
a key, positions are as far apart as times; across keys they lie millions of years apart. So the
vectors, burst merging and exact counting all respect keys by working on positions.
"""

from dataclasses import dataclass
from functools import lru_cache
from hashlib import blake2b

import numpy as np

from edge_ne.trainer.core.arrays import Ints, Mask

NO_TIMES: Ints = np.zeros(0, np.int64)

_STEADY_RUN = 20
_STEADY_GAPS = 10
_ENDLESS_GAPS = 120


@lru_cache(1024)
def key_hash(key: str | None) -> int:
    """BLAKE2b-64 of the key without its two lowest bits, or 0 for no key."""
    if key is None:
        return 0
    return int.from_bytes(blake2b(key.encode(), digest_size=8).digest(), "little") >> 2


@dataclass(frozen=True, slots=True)
class Occurrences:
    """Times in milliseconds, ascending, with the hash of each one's key if any has a key."""

    times: Ints
    keys: Ints | None = None

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, which: slice | Mask | Ints) -> "Occurrences":
        return Occurrences(self.times[which], None if self.keys is None else self.keys[which])

    @property
    def positions(self) -> Ints:
        return self.times if self.keys is None else self.times + self.keys

    def since(self, time: int) -> "Occurrences":
        return self[int(self.times.searchsorted(time)) :]

    def __or__(self, other: "Occurrences") -> "Occurrences":
        if not len(self) or not len(other):
            return self if len(self) else other
        times = np.concatenate([self.times, other.times])
        keys = None
        if self.keys is not None or other.keys is not None:
            keys = np.concatenate([self.positions, other.positions]) - times
        return Occurrences(times, keys)[times.argsort(kind="stable")]


def merging_gap(events: Occurrences, burst_gap: int, running_for: int = 0) -> int:
    """The gap under which these events merge: `burst_gap`, or less for a type that does not pause.

    A machine on a 20 s cycle would otherwise be a single burst. It is told from a chattering sensor
    by runs that are long and steady, or that go on for 120 burst gaps (an hour by default).
    `running_for` is how long the first run had lasted before these events.
    """
    if len(events) < _STEADY_RUN:
        return burst_gap
    steps = np.diff(np.sort(events.positions))
    inside = np.sort(steps[steps <= burst_gap])
    runs = len(events) - len(inside)
    elapsed = inside.cumsum()
    if len(events) < _STEADY_RUN * runs or elapsed[-1] + running_for <= _STEADY_GAPS * burst_gap * runs:
        return burst_gap
    # Quantiles by time rather than by count, so that contact bounce does not hide the cycle.
    short, cycle, long = inside[elapsed.searchsorted(elapsed[-1] * np.array([0.1, 0.5, 0.9]))]
    if long <= 2 * short or elapsed[-1] + running_for > _ENDLESS_GAPS * burst_gap * runs:
        return int(cycle) // 8
    return burst_gap


def onsets(events: Occurrences, gap: int, earlier: Ints = NO_TIMES) -> Occurrences:
    """The first event of each burst. Bursts may go on from the positions in `earlier`.

    >>> onsets(Occurrences(np.array([0, 20, 45, 100])), gap=30).times
    array([  0, 100])
    """
    if len(events) + len(earlier) < 2:
        return events
    positions = np.concatenate([earlier, events.positions])
    order = positions.argsort(kind="stable")
    ordered = positions[order]
    first = np.ones(len(positions), bool)
    first[order[1:]] = ordered[1:] - ordered[:-1] > gap
    return events[first[len(earlier) :]]
