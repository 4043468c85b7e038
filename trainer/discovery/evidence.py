"""How often a head follows a body in a window, against how often chance would put it there."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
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
_YOUNG = 50  # onsets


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
    def order(self) -> Ints | slice:
        """What puts the onsets in order of time."""
        return self.times.argsort(kind="stable") if self.keyed else slice(None)

    @cached_property
    def ordered_times(self) -> Ints:
        return self.times[self.order]

    @cached_property
    def span(self) -> tuple[int, int]:
        """Its first time and its last."""
        return (int(self.ordered_times[0]), int(self.ordered_times[-1])) if len(self.times) else (0, 0)

    @cached_property
    def gaps(self) -> Ints:
        """Between neighbouring positions, shortest first."""
        return np.sort(self.positions[1:] - self.positions[:-1])

    def count_after(self, time: int) -> int:
        return len(self.times) - int(self.ordered_times.searchsorted(time, "right"))

    def since(self, time: float) -> "Track":
        if time <= self.span[0]:
            return self
        recent = self.times >= time if self.keyed else slice(self.times.searchsorted(math.ceil(time)), None)
        positions, times = self.positions[recent], self.times[recent]
        return Track(self.name, positions, times, self.keyed, self.complete_from, self.cyclic)


class Extent(NamedTuple):
    """How many onsets a type had when some work was done on it, and the time of the last."""

    onsets: int
    until: int

    @classmethod
    def of(cls, track: Track) -> "Extent":
        return cls(len(track), track.span[1])

    def is_outgrown_by(self, track: Track, growth: tuple[float, float]) -> bool:
        """`growth` is the share of new onsets that it takes while the type is young, and after."""
        new = max(len(track) - self.onsets, track.count_after(self.until))
        return new >= growth[self.onsets > _YOUNG] * self.onsets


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
        self._outcomes: dict[tuple[int, int], tuple[Mask, Mask]] = {}

    def since(self, time: float) -> "Evidence":
        return Evidence(self.body, self.head, self._knowledge, time)

    def outcomes(self, low: int, high: int) -> tuple[Mask, Mask]:
        """For each body, whether a head of its own answered it, and whether it counts as a trial.

        A body does not count while it is still waiting, or if heads may have been missed in its window.
        """
        if (low, high) not in self._outcomes:
            self._outcomes[low, high] = self._match(low, high)
        return self._outcomes[low, high]

    def _match(self, low: int, high: int) -> tuple[Mask, Mask]:
        hits = match(self.body.positions, self.head.positions, low, high) >= 0
        closes = self.body.times + high
        trials = hits | (closes <= self._knowledge.newest)
        if not self._knowledge.outages.spans:
            return hits, trials
        heard = ~self._knowledge.outages.touch(self.head.name, self.body.times + low, closes)
        return hits & heard, trials & heard

    def test(self, window: Window, least_surprise: float = 0.0) -> Test:
        """Count a window against the hardest of several chances, stopping once under `least_surprise`."""
        for test in self.ever_harder_tests(window):
            if test.surprise < least_surprise:
                break
        return test

    def ever_harder_tests(self, window: Window) -> Iterator[Test]:
        """The outcome against one chance, then against the harder of two, and so on. The cheap come first."""
        hits, trials = self.outcomes(window.low, window.high)
        support, bodies = int(np.count_nonzero(hits)), int(np.count_nonzero(trials))
        if not support:
            yield Test(window, 0, bodies, 0.0, "", 0.0)
            return
        hardest, hardest_by, least = 0.0, "", math.inf
        for by, (share, dispersion) in self._chances(window, support):
            if share:
                share = min(share, 1 - 1e-9)
                least = min(least, surprise(support, bodies, share) / dispersion)
                hardest, hardest_by = (share, by) if share > hardest else (hardest, hardest_by)
            yield Test(window, support, bodies, hardest, hardest_by, least)

    def _chances(self, window: Window, support: int) -> Iterator[tuple[str, Chance]]:
        yield "the head's overall rate", (flat := self._flat_chance(window))
        yield "the lags on either side", self._flank_chance(window, flat)
        yield "the same clock time on other days", self._clock_chance(window, support)
        if self.body.keyed:
            yield "the same time under other keys", self._shuffled_chance(window)

    def _flat_chance(self, window: Window) -> Chance:
        bodies, heads = self.body.positions, self.head.positions
        width = window.high - window.low + 1
        start, end = self.body.span[0], self.body.span[1] + window.high
        if self.head.keyed:
            keys = bodies - self.body.times
            count = heads.searchsorted(keys + end, "right") - heads.searchsorted(keys + start)
            rate = max(int(count.sum()) / len(count), 1) / (end - start)
        else:
            times = heads[heads.searchsorted(start) : heads.searchsorted(end, "right")]
            # Weeks in which the logger was off would make the head look rarer than it is.
            longest_pause = max(_LONGEST_PAUSE, 10 * window.high, 4 * (end - start) // max(len(times), 1))
            idle = 0
            if len(times) > 1 and self.head.gaps[-1] > longest_pause:
                idle = int(np.maximum(times[1:] - times[:-1] - longest_pause, 0).sum())
            rate = max(len(times), 1) / (end - start - idle)
        # Where windows overlap they compete for heads, so only the part that each one adds counts.
        overlapping = self._gaps_under(width)
        answered = (len(bodies) - len(overlapping)) * math.expm1(-rate * width)
        answered += float(np.expm1(-rate * overlapping).sum()) if len(overlapping) else 0
        return Chance(-answered / len(bodies))

    def _gaps_under(self, width: int) -> Ints:
        return self.body.gaps[: self.body.gaps.searchsorted(width)]

    def _flank_chance(self, window: Window, flat: Chance) -> Chance:
        low, high, broad = window
        width = high - low + 1
        lows = np.array([-high if broad else low - width, high + 1])
        matches = count_matches(self.body.positions, self.head.positions, lows, lows + (width - 1))
        share = sum(matches.tolist()) / (2 * len(self.body))
        if self.body.span[1] - self.body.span[0] >= _DAYS_FOR_DISPERSION * _DAY_MS:
            return Chance(share)
        # With too few days to measure the dispersion on, bodies whose windows overlap count as one.
        overlapping = self._gaps_under(width)
        covered = sum(overlapping.tolist()) + (len(self.body) - len(overlapping)) * width
        return Chance(max(share, flat.share), len(self.body) * width / covered)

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
        (first, last), times = self.head.span, self.body.ordered_times
        lows, highs = shifts + window.low, shifts + window.high
        trials = times.searchsorted(last - lows, "right") - times.searchsorted(first - highs)
        if not np.count_nonzero(trials):
            return []
        hits = count_matches(self.body.positions, self.head.positions, lows, highs)
        return [day for day in zip(hits.tolist(), trials.tolist(), strict=True) if day[1]]

    @cached_property
    def _under_other_keys(self) -> Ints:
        keys = self.body.positions - self.body.times
        others = np.roll(keys, len(keys) // 2)
        return np.sort((self.body.times + others)[others != keys])

    def _shuffled_chance(self, window: Window) -> Chance:
        moved = self._under_other_keys
        matches = np.count_nonzero(match(moved, self.head.positions, window.low, window.high) >= 0)
        return Chance(int(matches) / max(len(moved), 1))
