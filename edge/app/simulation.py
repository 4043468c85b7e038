"""A simulated greenhouse and workshop, whose true rules are known."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edge_ne.trainer.core.events import Event
from edge_ne.trainer.core.timetext import DAY


class Link(NamedTuple):
    """`head` follows `body` with this probability, after a log-normal lag."""

    body: str
    head: str
    lag: float
    spread: float
    probability: float


DOOR = Link("workshop/door/opened", "workshop/light/on", 4, 0.1, 1.0)
LINKS = (
    DOOR,
    Link("greenhouse/pump/started", "greenhouse/tank/full", 420, 0.06, 1.0),
    Link("greenhouse/tank/full", "greenhouse/sprinkler/on", 90, 0.05, 0.95),
    Link("workshop/saw/on", "workshop/dust/high", 150, 0.35, 0.8),
    Link("workshop/kiln/loaded", "workshop/kiln/cooled", 9000, 0.03, 1.0),
    Link("yard/gate/bell", "yard/dog/barks", 12, 0.4, 0.6),
)
_CAUSES_A_DAY = {
    "workshop/door/opened": 8,
    "greenhouse/pump/started": 5,
    "workshop/saw/on": 6,
    "workshop/kiln/loaded": 2,
    "yard/gate/bell": 4,
}
_UNRELATED_A_DAY = {
    "yard/dog/barks": 6,
    "yard/motion": 40,
    "greenhouse/vent/opened": 7,
    "office/printer/jam": 1,
}
_FEEDING_TIME = 7 * 3600


def simulate(end: float, days: int = 21, seed: int = 1) -> list[Event]:
    """The site's events in time order, over the whole days before the midnight that precedes `end`."""
    random = np.random.default_rng(seed)
    midnights = (end // DAY - np.arange(days, 0, -1)) * DAY

    def by_day(count: int) -> list[float]:
        clock = random.normal(13 * 3600, 3 * 3600, (days, count)).clip(0, DAY - 3 * 3600)
        return list((midnights[:, None] + clock).ravel().tolist())

    times = {name: by_day(count) for name, count in (_CAUSES_A_DAY | _UNRELATED_A_DAY).items()}
    times["yard/feeder/on"] = (midnights + _FEEDING_TIME + random.normal(0, 2, days)).tolist()
    for link in LINKS:
        bodies = np.sort(times[link.body])
        bodies = bodies[(np.diff(bodies, prepend=0) > 60) & (random.random(len(bodies)) < link.probability)]
        if link.probability == 1:
            times[link.body] = bodies.tolist()
        times.setdefault(link.head, []).extend(
            (bodies + link.lag * random.lognormal(0, link.spread, len(bodies))).tolist()
        )
    return sorted(
        (Event(name, round(time, 3)) for name, each in times.items() for time in each),
        key=lambda e: e[1] or 0,
    )


PRESS = "press/loaded", "press/formed", "press/ejected"
_FORMING, _EJECTING = 2.0, 1.0  # seconds


def pressed_parts(starts: Sequence[float], *, slower: float = 1.0, steps: int = len(PRESS)) -> list[Event]:
    """A part for each start, under a key of its own, through the first `steps` of the press."""
    random, events = np.random.default_rng(2), []
    for start in starts:
        lags = np.array([0, slower * _FORMING, _EJECTING]) * random.normal(1, 0.005, len(PRESS))
        times = (start + lags.cumsum()).round(3).tolist()
        key = f"part-{round(1000 * start) % 10**7}"
        events += [Event(name, time, key) for name, time in zip(PRESS[:steps], times, strict=False)]
    return sorted(events, key=lambda event: event.time or 0)
