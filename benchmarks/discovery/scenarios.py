"""Logs in which the right answers are known, made by planting pairs in a log of ordinary events."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from edge_ne.trainer.core.arrays import Floats
from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.core.events import Event
from edge_ne.trainer.core.timetext import DAY

_BURST_GAP = 30
_FOLLOWERS = 40
_DEPENDABLE_PAIRS = 10
_WITHHELD = 2


@dataclass
class Scenario:
    """Times by type, with the truth about them.

    Attributes:
        lags: The planted pairs.
        shifts: The days by which each type was moved. A rule across two shifts is false.
        withheld: For a planted head, the times of the bodies that it failed to answer.
    """

    times: dict[str, Floats] = field(default_factory=dict)
    lags: dict[tuple[str, str], float] = field(default_factory=dict)
    broad: set[str] = field(default_factory=set)
    shifts: dict[str, int] = field(default_factory=dict)
    withheld: dict[str, Floats] = field(default_factory=dict)

    def events(self) -> list[Event]:
        events = (
            Event(name, round(time, 3)) for name, times in self.times.items() for time in times.tolist()
        )
        return sorted(events, key=lambda event: event.time or 0)


class Background:
    """A log's times by type, counted from its first midnight."""

    def __init__(self, events: Iterable[Event]) -> None:
        times = defaultdict(list)
        for event in events:
            times[event.name].append(event.time or 0.0)
        midnight = min(map(min, times.values())) // DAY * DAY
        self.times = {name: np.sort(each) - midnight for name, each in sorted(times.items())}
        self.days = int(max(each[-1] for each in self.times.values()) // DAY) + 1

    def moved(self, name: str, seconds: float) -> Floats:
        """A type's times, later by so much and wrapped around the end of the log."""
        return np.sort((self.times[name] + seconds) % (self.days * DAY))

    def with_followers(self, seed: int) -> Scenario:
        """Types are moved by whole days, which keeps their rhythm and breaks their ties. Then followers
        are planted: a quarter with broad lags, most with some misses, and many with events of their own.
        """
        random, scenario = np.random.default_rng(seed), Scenario()
        for name in self.times:
            scenario.shifts[name] = int(random.integers(self.days))
            scenario.times[name] = self.moved(name, scenario.shifts[name] * DAY)
        busy = {name: causes for name, times in scenario.times.items() if len(causes := _apart(times)) >= 25}
        if not busy:
            raise EdgeNeError("no type in this log comes 25 times, so nothing can be planted in it")
        for number, body in enumerate(random.choice(list(busy), _FOLLOWERS).tolist()):
            head, causes, spread, longest = f"follower {number}", busy[body], 0.04, 3 * 3600.0
            if number % 4 == 0:
                scenario.broad.add(head)
                spread, longest = 0.4, min(max(float(np.median(np.diff(causes))) / 3, 20), 3600)
            lag = 10 * (longest / 10) ** random.random()
            answered = causes[random.random(len(causes)) < random.uniform(0.6, 0.95)]
            own = random.uniform(0, self.days * DAY, int(len(causes) * random.choice([0, 0.5, 2])))
            scenario.times[head] = np.r_[answered + lag * random.lognormal(0, spread, len(answered)), own]
            scenario.shifts[head], scenario.lags[body, head] = scenario.shifts[body], lag
        return scenario

    def with_failures(self, seed: int) -> Scenario:
        """The log as it is, plus dependable pairs, timed like its types, that fail twice near the end."""
        random, scenario, span = np.random.default_rng(seed), Scenario(dict(self.times)), self.days * DAY
        for name in random.permutation(list(self.times)).tolist():
            lag = 20 * 180 ** random.random()
            causes = _apart(self.moved(name, random.uniform(0, span)), 3 * lag + 60)
            causes = np.sort(random.permutation(causes)[:400])
            late = np.flatnonzero((causes > 2 / 3 * span) & (causes < span - DAY))
            if len(late) >= 10 and late[0] >= 50 and len(scenario.lags) < _DEPENDABLE_PAIRS:
                body, head = f"cause {len(scenario.lags)}", f"effect {len(scenario.lags)}"
                failed = random.choice(late, _WITHHELD, replace=False)
                effects = np.delete(causes + lag * random.lognormal(0, 0.04, len(causes)), failed)
                scenario.times |= {body: causes, head: effects}
                scenario.lags[body, head], scenario.withheld[head] = lag, causes[failed]
        return scenario


def _apart(times: Floats, gap: float = _BURST_GAP) -> Floats:
    """The times that follow a pause."""
    apart: Floats = times[np.diff(times, prepend=-np.inf) > gap]
    return apart
