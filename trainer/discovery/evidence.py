"""How often a head follows a body in a window, against how often chance would put it there."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from edge_ne.trainer.core.arrays import Ints, Mask
from edge_ne.trainer.core.timetext import DAY
from edge_ne.trainer.discovery.counting import match, surprise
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

    def since(self, time: float) -> "Track":
        recent = self.times >= time
        return (
            self
            if recent.all()
            else replace(self, positions=self.positions[recent], times=self.times[recent])
        )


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
    """The onsets of a body and a head over the time for which both are known."""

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
        missed = self._knowledge.outages.touch(self.head.name, self.body.times + low, closes)
        return hits & ~missed, (hits | (closes <= self._knowledge.newest)) & ~missed

    def test(self, window: Window, least_surprise: float = 0.0) -> Test:
        """Count a window against the hardest of several chances, stopping once under `least_surprise`."""
        hits, trials = self.outcomes(window.low, window.high)
        support, bodies = int(hits.sum()), int(trials.sum())
        test = Test(window, support, bodies, 0.0, "", math.inf if support else 0.0)
        for by, estimate in (
            ("the head's overall rate", self._flat_chance),
            ("the lags on either side", self._flank_chance),
            ("the same clock time on other days", partial(self._clock_chance, support=support)),
            ("the same time under other keys", self._shuffled_chance),
        ):
            if test.surprise < least_surprise or not support:
                break
            share, dispersion = estimate(window)
            if share:
                share = min(share, 1 - 1e-9)
                test = test._replace(
                    surprise=min(test.surprise, surprise(support, bodies, share) / dispersion)
                )
                test = test._replace(chance=share, by=by) if share > test.chance else test
        return test

    def _matches(self, bodies: Ints, low: int, high: int) -> int:
        return int(np.count_nonzero(match(bodies, self.head.positions, low, high) >= 0))

    def _flat_chance(self, window: Window) -> Chance:
        bodies, heads = self.body.positions, self.head.positions
        width = window.high - window.low + 1
        start, end = int(self.body.times.min()), int(self.body.times.max()) + window.high
        if self.head.keyed:
            keys = bodies - self.body.times
            count = heads.searchsorted(keys + end, "right") - heads.searchsorted(keys + start)
            rate = max(float(count.mean()), 1) / (end - start)
        else:
            times = heads[heads.searchsorted(start) : heads.searchsorted(end, "right")]
            # Weeks in which the logger was off would make the head look rarer than it is.
            longest_pause = max(_LONGEST_PAUSE, 10 * window.high, 4 * (end - start) // max(len(times), 1))
            pauses = times[1:] - times[:-1]
            rate = max(len(times), 1) / (end - start - int((pauses - longest_pause).clip(0).sum()))
        # Where windows overlap they compete for heads, so only the part that each one adds counts.
        added = np.minimum(bodies[1:] - bodies[:-1], width)
        return Chance(-(float(np.expm1(-rate * added).sum()) + math.expm1(-rate * width)) / len(bodies))

    def _flank_chance(self, window: Window) -> Chance:
        low, high, broad = window
        width = high - low + 1
        flanks = [(-high, -low) if broad else (low - width, low - 1), (high + 1, high + width)]
        share = sum(self._matches(self.body.positions, *flank) for flank in flanks) / (2 * len(self.body))
        if np.ptp(self.body.times) >= _DAYS_FOR_DISPERSION * _DAY_MS:
            return Chance(share)
        # With too few days to measure the dispersion on, bodies whose windows overlap count as one.
        covered = int(np.minimum(np.diff(self.body.positions), width).sum()) + width
        return Chance(max(share, self._flat_chance(window).share), len(self.body) * width / covered)

    def _clock_chance(self, window: Window, support: int) -> Chance:
        if self.body.cyclic and self.head.cyclic:
            return Chance(0)  # A cycle that divides the day meets itself on every other day.
        earliest, latest = self.head.times.min() - window.high, self.head.times.max() - window.low
        days = []
        for shift in _DAY_SHIFTS * (1 + 2 * window.high // _DAY_MS):
            inside = (self.body.times >= earliest - shift) & (self.body.times <= latest - shift)
            if len(bodies := self.body.positions[inside]):
                days.append((self._matches(bodies + shift, window.low, window.high), len(bodies)))
            if len(days) == 2 and min(days)[0] >= support - 2 * math.sqrt(
                support * (1 - support / len(self.body))
            ):
                break  # Both neighbouring days do about as well, which is how most proposals end.
        hits, trials = np.array(days).reshape(-1, 2).T
        if trials.sum() < min(len(self.body), _ENOUGH_SHIFTED) or not hits.any():
            return Chance(0)
        share = min(float(hits.sum() / trials.sum()), 1 - 1e-9)
        variance = share * (1 - share)
        dispersion = float(((hits - share * trials) ** 2 / (variance * trials)).sum()) / max(len(days) - 1, 1)
        # Leans high, since a rate measured on a handful of coincidences may be well under the true one.
        return Chance(share + math.sqrt(variance / trials.sum()), max(dispersion, 1))

    def _shuffled_chance(self, window: Window) -> Chance:
        if not self.body.keyed:
            return Chance(0)
        keys = self.body.positions - self.body.times
        others = np.roll(keys, len(keys) // 2)
        moved = np.sort((self.body.times + others)[others != keys])
        return Chance(self._matches(moved, window.low, window.high) / max(len(moved), 1))
