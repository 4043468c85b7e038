"""The levels of numeric fields: those that are known, and those that are still being learned."""

import re
from collections import OrderedDict
from collections.abc import Callable, Iterator, MutableMapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from edge_ne.trainer.core.events import MAX_TEXT_LENGTH, Event
from edge_ne.trainer.core.names import words_of
from edge_ne.trainer.core.timetext import DAY
from edge_ne.trainer.levels.levels import CODES, Levels
from edge_ne.trainer.levels.trace import Trace

MAX_SIGNALS = 2_000
"""The most that are being learned at once, and the most that have levels."""

_HOUSEKEEPING = re.compile(
    r"linkquality|lqi|rssi|snr|wifi|battery|bat|uptime|heap|loadavg|mqtt|timestamp|ts|seq|id|version"
)
# These may rest at 0 and 1 for days, and are no flags.
_MEASURED = re.compile(
    r"power|watts?|current|amps?|voltage|energy|temp|temperature|humidity|lux|illuminance|speed|total|today"
)


@lru_cache(4096)
def _is_named(field: str, pattern: re.Pattern[str]) -> bool:
    return any(map(pattern.fullmatch, words_of(field.rpartition("/")[2].split(".", 1)[-1])))


def is_housekeeping(field: str) -> bool:
    """Whether a field tells of the device itself. A link that swaps between two routers has levels too.

    >>> is_housekeeping("plug.Wifi.Signal"), is_housekeeping("bat_box.power")
    (True, False)
    """
    return _is_named(field, _HOUSEKEEPING) and not _is_named(field.replace("attery", ""), _MEASURED)


@dataclass
class Signal:
    """One field of one key, while it is being learned. `like` is what its events will be like."""

    like: Event
    wants: Callable[[str], bool]
    trace: Trace
    heard: float = 0.0

    def history(self, levels: Levels) -> tuple[list[Event], str | None]:
        """The events that it would have given had the levels been known, and the state that it is in."""
        states = [(time, state, f"{self.like.name}={state}") for time, state in levels.states(self.trace)]
        events = [
            self.like._replace(name=name, time=time)
            for time, _, name in states[1:]
            if self.wants(name) and len(name) <= MAX_TEXT_LENGTH
        ]
        return events, states[-1][1] if states else None


class Gauges:
    """
    Args:
        levels: By field. A state lends its own, so that they are stored and can be changed from outside.
        traces: Likewise, the readings of those signals that show promise.
    """

    def __init__(
        self,
        levels: MutableMapping[str, Levels] | None = None,
        traces: MutableMapping[str, bytes] | None = None,
    ) -> None:
        self.levels = {} if levels is None else levels
        self._traces = {} if traces is None else traces
        self._signals: OrderedDict[str, Signal] = OrderedDict()

    def copy(self) -> "Gauges":
        """Of what is stored."""
        return Gauges(dict(self.levels), dict(self._traces))

    def take_changes(self, before: "Gauges", after: "Gauges") -> None:
        """Change what is stored as a copy has changed."""
        tables: list[tuple[MutableMapping[str, Any], ...]] = [
            (self.levels, before.levels, after.levels),
            (self._traces, before._traces, after._traces),
        ]
        for own, old, new in tables:
            for key in old.keys() - new.keys():
                own.pop(key, None)
            own.update({key: each for key, each in new.items() if each != old.get(key)})

    def levels_for(self, field: str, value: float) -> Levels | None:
        levels = self.levels.get(field)
        if levels and not (levels.steps or levels.brought or value in CODES):  # It was no flag after all.
            del self.levels[field]
            return None
        return levels

    def gives(self, name: str) -> bool:
        """Whether an event is one of a field with levels."""
        return name.rpartition("=")[0].removesuffix(".range") in self.levels

    def undecided(self) -> list[str]:
        """The fields that have shown no levels so far."""
        return sorted({signal.like.name for signal in self._signals.values()} - self.levels.keys())

    def find(self, slot: str) -> Signal | None:
        if signal := self._signals.get(slot):
            self._signals.move_to_end(slot)
        return signal

    def begin(self, slot: str, like: Event, wants: Callable[[str], bool], now: float) -> Signal | None:
        """Start on a signal, if there is room. One that has not been heard for a day makes way."""
        if (
            len(self._signals) >= MAX_SIGNALS
            and (oldest := next(iter(self._signals.items())))[1].heard < now - DAY
        ):
            self._drop(oldest[0])
        if max(len(self._signals), len(self.levels)) >= MAX_SIGNALS:
            return None
        self._signals[slot] = Signal(like, wants, Trace(self._traces.get(slot, b"")))
        return self._signals[slot]

    def learn(self, slot: str, time: float, value: float) -> Levels | None:
        """Take a signal's reading. Once there are levels, from it or from another key's, it is done with."""
        signal = self._signals[slot]
        field, trace, signal.heard = signal.like.name, signal.trace, time
        crossings = trace.crossings
        if levels := self.levels.get(field) or trace.add(time, value, codes=not _is_named(field, _MEASURED)):
            self.levels.setdefault(field, levels)
            self._drop(slot)
        elif trace.crossings != crossings:
            self._store(slot, trace)
        return levels

    def conclude(self) -> Iterator[Event]:
        """At the end of a file: the events of the signals whose levels less evidence shows."""
        for slot, signal in list(self._signals.items()):
            if levels := self.levels.get(signal.like.name) or signal.trace.conclude():
                self.levels.setdefault(signal.like.name, levels)
                self._drop(slot)
                yield from signal.history(levels)[0]

    def _store(self, slot: str, trace: Trace) -> None:
        if slot not in self._traces and len(self._traces) >= MAX_SIGNALS:
            del self._traces[next(old for old in self._traces if old not in self._signals)]
        self._traces[slot] = bytes(trace)

    def _drop(self, slot: str) -> None:
        del self._signals[slot]
        self._traces.pop(slot, None)
