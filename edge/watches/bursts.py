"""Telling the first event of a burst from the rest, as each comes."""

import math
from collections import OrderedDict
from collections.abc import Iterable

from edge_ne.trainer.memory.knowledge import Knowledge
from edge_ne.trainer.memory.occurrences import key_hash


class Bursts:
    """Remembers the latest time of each type and key, for as long as a burst could go on from it."""

    def __init__(self, knowledge: Knowledge, most: int) -> None:
        self._knowledge, self._most = knowledge, max(most, 2)
        self._latest: OrderedDict[tuple[str, int], float] = OrderedDict()
        self._gaps: dict[str, float] = {}
        self._followed: set[str] = set()

    def follow(self, names: Iterable[str]) -> None:
        """Take up the bursts that these types are in, as after a restart."""
        knowledge, known, self._followed, self._gaps = self._knowledge, self._followed, set(names), {}
        start = knowledge.newest - round(1000 * knowledge.settings.burst_gap)
        for name in self._followed - known:
            if (history := knowledge.own.histories.get(name)) and history.newest >= start:
                recent = history.tail().since(start)
                for time, position in zip(recent.times.tolist(), recent.positions.tolist(), strict=True):
                    self._latest[name, position - time] = time / 1000

    def note(self, name: str, key: str | None, time: float) -> float | None:
        """Take an event. If it goes on with a burst, give the time of the event before it."""
        latest, place = self._latest, (name, key_hash(key))
        previous = latest.pop(place, None)
        latest[place] = time if previous is None else max(time, previous)
        start = time - self._knowledge.settings.burst_gap
        while next(iter(latest.values())) < start or len(latest) > self._most:
            latest.popitem(last=False)
        if previous is None:
            return None
        if name not in self._gaps:
            self._gaps[name] = self._knowledge.merging_gap(name) / 1000
        return previous if abs(time - previous) <= self._gaps[name] else None

    def has_any_come(self, names: Iterable[str], key: str | None, since: float) -> bool:
        for name in names:  # noqa: SIM110  A generator takes three times as long, at nearly every event.
            if self._latest.get((name, key_hash(key)), -math.inf) >= since:
                return True
        return False

    def clear(self) -> None:
        self._latest.clear()
