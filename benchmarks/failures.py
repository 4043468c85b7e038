"""Failures made to happen in real homes' logs, and how often the unchanged logs interrupt."""

from collections.abc import Iterator, Sequence
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from edge_ne.benchmarks.homes import two_state_events
from edge_ne.edge.config import Config
from edge_ne.edge.offline.backtest import Backtest
from edge_ne.edge.watches.alert import Alert
from edge_ne.trainer.core.arrays import Floats
from edge_ne.trainer.core.events import Event
from edge_ne.trainer.core.timetext import DAY, HOUR, Seconds, read_instant

_LONGEST = 30 * DAY  # of a log
_HEALTHY = 0.6  # of the log, which is left alone
_FEWEST_SPELLS = 30  # in that part, of a sensor that is made to fail
_BEYOND = 3  # times its longest spell or rest, for which a sensor sticks or is dead
_CHATTER, _CHATTER_GAP = 3 * HOUR, 5  # seconds


class Failure(NamedTuple):
    kind: str
    sensor: str
    start: Seconds
    end: Seconds


class HomeScore(msgspec.Struct):
    """`alerts_a_day` and `interruptions_a_day` are those of the unchanged log."""

    home: str
    days: int
    failures: int
    caught: int
    alerts_a_day: float
    interruptions_a_day: float


def score_home(folder: Path) -> HomeScore:
    events = two_state_events(folder, _LONGEST)
    first, last = events[0].time or 0, events[-1].time or 0
    failures = list(_failures(events, first + _HEALTHY * (last - first), last))
    raised = list(Backtest(Config()).run(_with(failures, events)))
    healthy, days = Backtest(Config()), (last - first) / DAY
    needless = sum(not alert.resolves for alert in healthy.run(events))
    interruptions = sum(each.reason in ("opened", "escalated") for each in healthy.notifications(first, last))
    caught = sum(any(_tells_of(alert, failure) for alert in raised) for failure in failures)
    return HomeScore(folder.name, round(days), len(failures), caught, needless / days, interruptions / days)


def _failures(events: Sequence[Event], split: Seconds, last: Seconds) -> Iterator[Failure]:
    """Sensors take turns to die, stick and chatter, where the log has room for that."""
    random, kinds = np.random.default_rng(0), cycle(("silent", "stuck", "chatter", "stuck", "chatter"))
    for sensor in sorted({event.name.rpartition("/")[0] for event in events}):
        ons, offs = (
            np.array([each.time for each in events if each.name == f"{sensor}/{state}"])
            for state in ("on", "off")
        )
        if min((ons < split).sum(), (offs < split).sum()) < _FEWEST_SPELLS:
            continue
        kind = next(kinds)
        starts, length = (
            (offs, _longest(offs, ons, split)) if kind == "silent" else (ons, _longest(ons, offs, split))
        )
        length = _CHATTER if kind == "chatter" else max(_BEYOND * length, HOUR)
        if len(starts := starts[(starts > split) & (starts < last - length)]):
            yield Failure(kind, sensor, start := float(random.choice(starts)), start + length)


def _longest(starts: Floats, ends: Floats, before: Seconds) -> float:
    starts = starts[starts < ends[ends < before].max()]
    return float((ends[ends.searchsorted(starts)] - starts).max(initial=0))


def _with(failures: Sequence[Failure], events: Sequence[Event]) -> list[Event]:
    spans = {each.sensor: each for each in failures}
    kept = [
        event
        for event in events
        if not (failure := spans.get(event.name.rpartition("/")[0]))
        or not failure.start < (event.time or 0) <= failure.end
    ]
    for kind, sensor, start, end in failures:
        flips = np.arange(start, end, _CHATTER_GAP).tolist()[1:] if kind == "chatter" else []
        kept += (Event(f"{sensor}/{state}", time) for time, state in zip(flips, cycle(("off", "on"))))
        kept += [Event(f"{sensor}/off", end)] * (kind != "silent")
    return sorted(kept, key=lambda event: event.time or 0)


def _tells_of(alert: Alert, failure: Failure) -> bool:
    is_about = any(name.startswith(f"{failure.sensor}/") for name in alert.subjects)
    return (
        is_about
        and alert.kind in (failure.kind, "overdue")
        and failure.start <= read_instant(alert.time) <= failure.end
    )
