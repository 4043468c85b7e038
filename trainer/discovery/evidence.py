"""How often a head follows a body in a window, against how often chance would put it there."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from edge_ne.trainer.core.arrays import Ints, Mask
from edge_ne.trainer.core.timetext import DAY
from edge_ne.trainer.discovery.counting import count_matches, match, surprise
from edge_ne.trainer.discovery.rules import rule_id
from edge_ne.trainer.discovery.windows import Window
from edge_ne.trainer.memory.knowledge import Knowledge
from edge_ne.trainer.memory.occurrences import merging_gap

_DAY_MS = 1000 * DAY
_DAY_SHIFTS = _DAY_MS * np.array([-1, 1, -2, 2, -3, 3, -4, 4, -7, 7])
_ENOUGH_SHIFTED = 200
_DAYS_FOR_DISPERSION = 4
_HALF_LIVES_COUNTED = 4
_LONGEST_PAUSE = 2 * _DAY_MS


@dataclass(frozen=True)
class Track:
    """A type's listed onsets, ordered by position.

    Attributes:
        complete_from: The time before which onsets are missing from the list, if any are.
        cyclic: It never pauses, like a machine on a short cycle.
    """

    name: str
    positions: Ints
    times: Ints
    keyed: bool
    complete_from: int | None
    cyclic: bool

    @classmethod
    def of(cls, knowledge: Knowledge, name: str) -> "Track":
        listed, complete_from = knowledge.listed(name)
        burst_gap = round(1000 * knowledge.settings.burst_gap)
        cyclic = merging_gap(listed, burst_gap) < burst_gap
        if listed.keys is not None:
            listed = listed[listed.positions.argsort()]
        return cls(name, listed.positions, listed.times, listed.keys is not None, complete_from, cyclic)

    def __len__(self) -> int:
        return len(self.times)

    @cached_property
    def span(self) -> tuple[int, int]:
        """Its first time and its last."""
        return (int(self.times.min()), int(self.times.max())) if len(self.times) else (0, 0)

    def since(self, time: float) -> "Track":
        if time <= self.span[0]:
            return self
        recent = self.times >= time
        return replace(self, positions=self.positions[recent], times=self.times[recent])


class Chance(NamedTuple):
    """The share of bodies that chance answers, and how much more the count varies than a binomial's.

    Types that come in sessions coincide many times at once or not at all, which raises the dispersion.
    """

    share: float
    dispersion: float = 1.0


class Test(NamedTuple):
    """The outcome in one window. `chance` is the share of bodies that chance would answer, `by` what."""

    window: Window
    support: int
    bodies: int
    chance: float
    by: str
    surprise: float


class Evidence:
    """The onsets of a body and a head over the time for which both are known.

    Attributes:
        closest: The most surprise that any window worth a rule has had.
    """

    closest = 0.0

    def __init__(self, body: Track, head: Track, knowledge: Knowledge, since: float = -math.inf) -> None:
        if knowledge.settings.half_life:
            since = max(since, knowledge.newest - _HALF_LIVES_COUNTED * 1000 * knowledge.settings.half_life)
        if knowledge.forgotten_pairs:
            since = max(since, knowledge.forgotten_pairs.get(rule_id(body.name, head.name), since))
        if head.complete_from is not None:
            since = max(since, head.complete_from)
        self.body, self.head = body.since(since), head
        self._knowledge = knowledge

    def since(self, time: float) -> "Evidence":
        return Evidence(self.body, self.head, self._knowledge, time)

    def outcomes(self, low: int, high: int) -> tuple[Mask, Mask]:
        """For each body, whether a head of its own answered it, and whether it counts as a trial.

        A body does not count while it is still waiting, or if heads may have been missed in its window.
        """
        hits = match(self.body.positions, self.head.positions, low, high) >= 0
        closes = self.body.times + high
        trials = hits | (closes <= self._knowledge.newest)
        if not self._knowledge.outages.spans:
            return hits, trials
        heard = ~self._knowledge.outages.touch(self.head.name, self.body.times + low, closes)
        return hits & heard, trials & heard

    def test(self, window: Window, least_surprise: float = 0.0) -> Test:
        """Count a window against the hardest of several chances, stopping once under `least_surprise`."""
        hits, trials = self.outcomes(window.low, window.high)
        support, bodies = int(np.count_nonzero(hits)), int(np.count_nonzero(trials))
        hardest, hardest_by, least = 0.0, "", math.inf if support else 0.0
        for by, estimate in (
            ("the head's overall rate", self._flat_chance),
            ("the lags on either side", self._flank_chance),
            ("the same clock time on other days", partial(self._clock_chance, support=support)),
            ("the same time under other keys", self._shuffled_chance),
        ):
            if least < least_surprise or not support:
                break
            share, dispersion = estimate(window)
            if share:
                share = min(share, 1 - 1e-9)
                least = min(least, surprise(support, bodies, share) / dispersion)
                hardest, hardest_by = (share, by) if share > hardest else (hardest, hardest_by)
        return Test(window, support, bodies, hardest, hardest_by, least)

    @cached_property
    def _gaps(self) -> Ints:
        return self.body.positions[1:] - self.body.positions[:-1]

    def _flat_chance(self, window: Window) -> Chance:
        bodies, heads = self.body.positions, self.head.positions
        width = window.high - window.low + 1
        start, end = self.body.span[0], self.body.span[1] + window.high
        if self.head.keyed:
            keys = bodies - self.body.times
            count = heads.searchsorted(keys + end, "right") - heads.searchsorted(keys + start)
            rate = max(float(count.mean()), 1) / (end - start)
        else:
            times = heads[heads.searchsorted(start) : heads.searchsorted(end, "right")]
            # Weeks in which the logger was off would make the head look rarer than it is.
            longest_pause = max(_LONGEST_PAUSE, 10 * window.high, 4 * (end - start) // max(len(times), 1))
            pauses = times[1:] - times[:-1]
            idle = sum(pause - longest_pause for pause in pauses[pauses > longest_pause].tolist())
            rate = max(len(times), 1) / (end - start - idle)
        # Where windows overlap they compete for heads, so only the part that each one adds counts.
        added = np.minimum(self._gaps, width)
        return Chance(-(float(np.expm1(-rate * added).sum()) + math.expm1(-rate * width)) / len(bodies))

    def _flank_chance(self, window: Window) -> Chance:
        low, high, broad = window
        width = high - low + 1
        lows = np.array([-high if broad else low - width, high + 1])
        matches = count_matches(self.body.positions, self.head.positions, lows, lows + (width - 1))
        share = sum(matches.tolist()) / (2 * len(self.body))
        if self.body.span[1] - self.body.span[0] >= _DAYS_FOR_DISPERSION * _DAY_MS:
            return Chance(share)
        # With too few days to measure the dispersion on, bodies whose windows overlap count as one.
        covered = int(np.minimum(self._gaps, width).sum()) + width
        return Chance(max(share, self._flat_chance(window).share), len(self.body) * width / covered)

    def _clock_chance(self, window: Window, support: int) -> Chance:
        if self.body.cyclic and self.head.cyclic:
            return Chance(0)  # A cycle that divides the day meets itself on every other day.
        shifts = _DAY_SHIFTS * (1 + 2 * window.high // _DAY_MS)
        days = self._on_other_days(window, shifts[:2])
        nearly = support - 2 * math.sqrt(support * (1 - support / len(self.body)))
        # Where both neighbouring days do about as well, there is no need to look further.
        if len(days) < 2 or min(days)[0] < nearly:
            days += self._on_other_days(window, shifts[2:])
            days = days[:2] if len(days) > 2 and min(days[:2])[0] >= nearly else days
        hits, trials = sum(each for each, _ in days), sum(each for _, each in days)
        if trials < min(len(self.body), _ENOUGH_SHIFTED) or not hits:
            return Chance(0)
        share = min(hits / trials, 1 - 1e-9)
        variance = share * (1 - share)
        spread = sum((hit - share * tried) ** 2 / (variance * tried) for hit, tried in days)
        # Leans high, since a rate measured on a handful of coincidences may be well under the true one.
        return Chance(share + math.sqrt(variance / trials), max(spread / max(len(days) - 1, 1), 1))

    def _on_other_days(self, window: Window, shifts: Ints) -> list[tuple[int, int]]:
        """The hits and the trials under each shift that leaves any bodies within the head's time."""
        (first, last), moved = self.head.span, self.body.times + shifts[:, None]
        inside = (moved >= first - window.high) & (moved <= last - window.low)
        bodies, heads = self.body.positions, self.head.positions
        hits = count_matches(bodies, heads, shifts + window.low, shifts + window.high, inside)
        return [day for day in zip(hits.tolist(), inside.sum(axis=1).tolist(), strict=True) if day[1]]

    def _shuffled_chance(self, window: Window) -> Chance:
        if not self.body.keyed:
            return Chance(0)
        keys = self.body.positions - self.body.times
        others = np.roll(keys, len(keys) // 2)
        moved = np.sort((self.body.times + others)[others != keys])
        matches = np.count_nonzero(match(moved, self.head.positions, window.low, window.high) >= 0)
        return Chance(int(matches) / max(len(moved), 1))
