"""The types that come often enough to be in a rule, and what discovery derives from each."""

import numpy as np

from edge_ne.trainer.core.arrays import Vectors
from edge_ne.trainer.discovery.confirm import MIN_SUPPORT
from edge_ne.trainer.discovery.evidence import Track
from edge_ne.trainer.discovery.partitions import load_of
from edge_ne.trainer.discovery.windows import Windows
from edge_ne.trainer.memory.knowledge import Knowledge

_MOST_KEPT = 150_000  # onsets. More would come near to doubling the memory of the histories.
_TYPES_PER_TILE = 128
_ONSETS_FOR_A_DISTANCE = 200


class Tracks:
    """Reads from `knowledge`, and keeps what it derives from a type until that type is refreshed.

    Attributes:
        latest: The time of the last onset of each type that comes often enough.
        loads: How much of a partition each of those takes.
    """

    knowledge: Knowledge

    def __init__(self) -> None:
        self.latest: dict[str, int] = {}
        self.loads: dict[str, float] = {}
        self._tracks: dict[str, Track] = {}
        self._kept = 0
        self._vectors: dict[str, Vectors] = {}
        self._distances: dict[str, dict[str, float]] = {}

    def __getitem__(self, name: str) -> Track:
        return self._tracks.get(name) or Track.of(self.knowledge, name)

    def refresh(self, name: str, windows: Windows) -> Track | None:
        """Take in a type's new events, and give its track if it comes often enough."""
        self._kept -= len(self._tracks.get(name, ()))
        for cache in (self.latest, self.loads, self._tracks, self._vectors):
            cache.pop(name, None)
        if self.knowledge.events_of(name) < MIN_SUPPORT or len(track := self[name]) < MIN_SUPPORT:
            self.forget_distances(name)
            return None
        self.latest[name] = track.span[1]
        self.loads[name] = load_of(track, windows.longest)
        if self._kept + len(track) <= _MOST_KEPT:
            self._tracks[name] = track
            self._kept += len(track)
        return track

    def active_since(self, time: int) -> list[str]:
        return sorted(name for name, latest in self.latest.items() if latest >= time)

    def vectors(self, names: list[str]) -> Vectors:
        missing = [name for name in names if name not in self._vectors]
        for start in range(0, len(missing), _TYPES_PER_TILE):
            tile = missing[start : start + _TYPES_PER_TILE]
            self._vectors.update(zip(tile, map(np.copy, self.knowledge.table(tile).sums), strict=True))
        return np.stack([self._vectors[name] for name in names])

    def distance(self, first: str, second: str) -> float:
        """The seconds within which four in five of the first type's onsets have one of the second."""
        if first not in self.latest or second not in self.latest:
            return np.inf
        known = self._distances.setdefault(first, {})
        if second not in known:
            own, other = self[first].positions[-_ONSETS_FOR_A_DISTANCE:], self[second].positions
            after = other.searchsorted(own).clip(1, len(other) - 1)
            gaps = np.sort(np.minimum(np.abs(other[after] - own), np.abs(own - other[after - 1])))
            known[second] = int(gaps[int(0.8 * len(gaps))]) / 1000
        return known[second]

    def forget_distances(self, name: str) -> None:
        self._distances.pop(name, None)
