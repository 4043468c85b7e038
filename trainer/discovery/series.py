"""The latest events as they came, unmerged and to the millisecond, and the lags between them."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import msgspec
import numpy as np

from edge_ne.trainer.core.arrays import Floats, Ints, Mask, median, quantile
from edge_ne.trainer.core.timetext import Millis, Seconds, millis
from edge_ne.trainer.core.units import Unit, Units
from edge_ne.trainer.discovery.counting import match
from edge_ne.trainer.discovery.rules import rule_id
from edge_ne.trainer.discovery.windows import Timeline
from edge_ne.trainer.limits.baseline import DRIFTED
from edge_ne.trainer.limits.cases import SAMPLE, Cases
from edge_ne.trainer.memory.knowledge import Knowledge
from edge_ne.trainer.memory.occurrences import key_hash

SAME_KEY = 2**40
"""Positions closer than this, 35 years, have one key."""

_MOST_KEPT = 150_000  # events in the series that are kept at hand
_OVERHEAD = 30  # events that would take as much memory as an empty series
_KEY_SPACE = 2**62
_PATIENCE = 2  # times the longest lag, after which a body counts as unanswered


class Cue(msgspec.Struct, frozen=True):
    """A type that comes at most `within` seconds before."""

    name: str
    within: Seconds


class Pairing(msgspec.Struct, frozen=True):
    """How bodies are given their heads. By default the next head answers all that wait.

    Attributes:
        floor: A head sooner than this is not the body's. At 0, events of one instant pair in either order.
        reach: Nor is one later than this. None: nor is one after the next body.
        one_each: Every body needs a head of its own.
        reopens: A body within a burst counts, if a head has come since the last.
        cue: Only the bodies that have this count.
    """

    floor: Seconds = 0.001
    reach: Seconds | None = None
    one_each: bool = False
    reopens: bool = True
    cue: Cue | None = None


@dataclass(frozen=True)
class Series:
    """Events by ascending position. `units` numbers each one's unit, and none is missing after `start`."""

    positions: Ints
    times: Ints
    units: Ints
    start: Millis

    def __len__(self) -> int:
        return len(self.times)

    @cached_property
    def keyed(self) -> bool:
        return bool((self.positions != self.times).any())

    @cached_property
    def is_in_whole_seconds(self) -> bool:
        """Rows that a file gave the same second lie a millisecond apart, each after the one before."""
        odd = self.times[self.times % 1000 != 0]
        return not len(odd) or set((odd - 1).tolist()).issubset(self.times.tolist())

    @cached_property
    def span(self) -> tuple[Millis, Millis]:
        return int(self.times.min()), int(self.times.max())

    @cached_property
    def order(self) -> Ints:
        """What puts them in order of time."""
        return self.times.argsort(kind="stable")

    @cached_property
    def padded(self) -> Ints:
        """The positions, and one beyond all keys, which an index that is too large or -1 finds."""
        return np.append(self.positions, _KEY_SPACE + 4 * SAME_KEY)

    @cached_property
    def gaps(self) -> Ints:
        """To the next event, which for the last of a key is beyond `SAME_KEY`."""
        gaps: Ints = np.minimum(self.padded[1:] - self.positions, 2 * SAME_KEY)
        return gaps

    @cached_property
    def usual_gap(self) -> Seconds:
        return median(self.gaps) / 1000 if len(self) else math.inf


class Pool:
    """Gives each type's series. Under a name with `{unit}` are all of its units, each as a key of its own."""

    def __init__(self, knowledge: Knowledge, units: Units) -> None:
        self.knowledge, self.units = knowledge, units
        self.members: dict[str, list[tuple[str, Unit | None]]] = defaultdict(list)
        # In the order first heard, which says which of two events of one instant is the body.
        for name in dict.fromkeys(name for origin in knowledge.origins for name in origin.histories):
            shared, unit = units.split(name) if units else (name, None)
            self.members[shared].append((name, unit))
        self.names = list(self.members)
        self.rank = {name: rank for rank, name in enumerate(self.names)}
        self._kept = 0
        self._events: dict[str, int] = {}
        self._series: dict[tuple[tuple[str, ...], bool], Series] = {}

    def events_of(self, name: str) -> int:
        if name not in self._events:
            self._events[name] = sum(self.knowledge.events_of(real) for real, _ in self._members_of(name))
        return self._events[name]

    def series(self, *names: str, deep: bool = False) -> Series:
        """With `deep` it reaches further back, where only the first event of each burst is known."""
        if (names, deep) not in self._series:
            while self._kept > _MOST_KEPT:
                self._kept -= len(self._series.pop(next(iter(self._series)))) + _OVERHEAD
            parts = [self._part(*member, deep) for name in names for member in self._members_of(name)]
            positions, times, units = (
                np.concatenate([part[column] for part in parts]) for column in range(3)
            )
            positions, first = np.unique(positions, return_index=True)
            start = max(part[3] for part in parts)
            # Most types have neither keys nor units.
            times = positions if np.array_equal(times := times[first], positions) else times
            units = units[first] if units.any() else np.broadcast_to(np.int64(0), len(first))
            self._series[names, deep] = Series(positions, times, units, start)
            self._kept += len(positions) + _OVERHEAD
        return self._series[names, deep]

    def phase(self, name: str, cue: Cue | None) -> Series:
        """Those of a type's events that have this cue."""
        series = self.series(name)
        if cue is None:
            return series
        cues = self.series(cue.name)
        first, beyond = cues.positions.searchsorted([series.positions - millis(cue.within), series.positions])
        cued = beyond > first
        return Series(
            series.positions[cued], series.times[cued], series.units[cued], max(series.start, cues.start)
        )

    @cached_property
    def timeline(self) -> Timeline:
        """All types, numbered by `rank`."""
        return Timeline.of(
            [
                np.concatenate([self._part(*member, False)[0] for member in self.members[name]])
                for name in self.names
            ]
        )

    def lighten(self) -> None:
        """Let go of the timeline, which is as large as all the histories."""
        vars(self).pop("timeline", None)

    def cases(self, body: str, heads: Sequence[str], pairing: Pairing, limit: Seconds | None = None) -> Cases:
        """The latest bodies whose outcome is known. With a `limit`, those for which it has passed."""
        deep = pairing.reach is not None
        bodies = self.phase(body, pairing.cue) if pairing.cue else self.series(body, deep=deep)
        answers = self.series(*heads, deep=deep)
        if not len(bodies) or not len(answers):
            return Cases(np.zeros(0), np.zeros(0), np.zeros(0), 0.001)
        lags, waits, counted = self._forward(body, bodies, answers, pairing)
        answered = lags[counted & np.isfinite(lags)]
        counted &= bodies.times + millis(limit or 0) <= self.knowledge.newest
        limit = limit or _PATIENCE * float(answered.max(initial=0))
        ends = bodies.times + (1000 * np.minimum(waits, limit)).astype(np.int64)
        counted &= (ends <= self.knowledge.newest) & (
            bodies.times >= self._start(body, heads, bodies, answers)
        )
        for head in heads if self.knowledge.outages.spans else ():
            counted &= ~self._unheard(head, bodies, bodies.times, ends)
        return self._cases(bodies, answers, lags, waits, counted)

    def cases_before(self, body: str, head: str, limit: Seconds | None = None) -> Cases:
        """For the latest heads, the lag back to a body that came since the head before."""
        bodies, heads = self.series(body), self.series(head)
        if not len(bodies) or not len(heads):
            return Cases(np.zeros(0), np.zeros(0), np.zeros(0), 0.001)
        before = bodies.padded[bodies.positions.searchsorted(heads.positions, "right") - 1]
        waits = _seconds(np.abs(heads.positions - before))
        own = (1000 * waits < np.roll(heads.gaps, 1)) | (waits <= (limit or 0))
        lags = np.where(own, waits, np.inf)
        starts = heads.times - millis(limit or float(lags[np.isfinite(lags)].max(initial=0)))
        counted = (starts >= bodies.start) & (heads.times >= bodies.span[0])
        counted &= ~self._unheard(body, heads, starts, heads.times)
        return self._cases(heads, bodies, lags, waits, counted)

    def _members_of(self, name: str) -> list[tuple[str, Unit | None]]:
        return self.members.get(name) or [(name, None)]

    def _part(self, name: str, unit: Unit | None, deep: bool) -> tuple[Ints, Ints, Ints, Millis]:
        knowledge, start = self.knowledge, -_KEY_SPACE
        events = knowledge.unmerged(name)
        settled = [history.times[0] for history in knowledge.histories(name) if history.settled]
        if settled and deep:
            listed, complete_from = knowledge.listed(name)
            events, start = events | listed, start if complete_from is None else complete_from
        elif settled:
            start = max(settled)
        number = key_hash(unit[1]) if unit else 0
        keys = (events.positions - events.times + number) % _KEY_SPACE
        return events.times + keys, events.times, np.full(len(events), number), start

    def _forward(
        self, body: str, bodies: Series, heads: Series, pairing: Pairing
    ) -> tuple[Floats, Floats, Mask]:
        floor, reach = millis(pairing.floor), SAME_KEY if pairing.reach is None else millis(pairing.reach)
        following, first = heads.padded, heads.positions.searchsorted(bodies.positions + floor)
        waits, counted = _seconds(following[first] - bodies.positions), np.ones(len(bodies), bool)
        if pairing.one_each:
            lags = _seconds(
                following[match(bodies.positions, heads.positions, floor, reach)] - bodies.positions
            )
        elif pairing.reach is None:
            lags = np.where(1000 * waits <= bodies.gaps, waits, np.inf)
        else:
            lags = np.where(waits <= pairing.reach, waits, np.inf)
            gap = min(self.knowledge.merging_gap(real) for real, _ in self._members_of(body))
            counted[1:] = (bodies.gaps[:-1] > gap) | (pairing.reopens & (np.diff(first) > 0))
        return lags, waits, counted

    def _start(self, body: str, heads: Sequence[str], bodies: Series, answers: Series) -> Millis:
        """A head that is new to the site says nothing of the bodies before it."""
        earlier = bodies.times[bodies.times <= answers.span[0]]
        forgotten = self.knowledge.forgotten_pairs.get(rule_id(body, *heads), -_KEY_SPACE)
        return max(answers.start, bodies.start, int(earlier.max(initial=-_KEY_SPACE)), forgotten)

    def _unheard(self, name: str, series: Series, starts: Ints, ends: Ints) -> Mask:
        unheard = np.zeros(len(series), bool)
        for real, unit in self._members_of(name) if self.knowledge.outages.spans else ():
            touched = self.knowledge.outages.touch(real, starts, ends + 1)
            unheard |= touched & (series.units == key_hash(unit[1])) if unit else touched
        return unheard

    def _cases(self, series: Series, other: Series, lags: Floats, waits: Floats, counted: Mask) -> Cases:
        if self.units:
            counted &= _typical_units(series.units, lags)
        order = series.order[counted[series.order]][-2 * SAMPLE :]
        whole_seconds = series.is_in_whole_seconds and other.is_in_whole_seconds
        return Cases(series.times[order] / 1000, lags[order], waits[order], 1 if whole_seconds else 0.001)


def _seconds(lags: Ints) -> Floats:
    return np.where(lags < SAME_KEY, lags / 1000, np.inf)


def _typical_units(units: Ints, lags: Floats) -> Mask:
    """Leave out a unit whose steady lag is unlike its peers', so that it does not become their normal."""
    typical = np.ones(len(units), bool)
    if units.any():
        medians = {}
        for unit in np.unique(units).tolist():
            logs = np.log(lags[(units == unit) & np.isfinite(lags)] + 0.001)
            if len(logs) >= 5 and quantile(logs, 0.75) - quantile(logs, 0.25) < DRIFTED:
                medians[unit] = median(logs)
        peers = sorted(medians.values())[(len(medians) - 1) // 2] if medians else 0
        typical &= ~np.isin(units, [unit for unit, each in medians.items() if abs(each - peers) > DRIFTED])
    return typical
