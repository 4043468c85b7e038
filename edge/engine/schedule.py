"""When a study is due, by what has been heard and by no clock.

A quick study follows the rules that are known and the types that are growing. A thorough one finds every
rule that the evidence allows. Both come at a steady share of the events so far, so their cost stays in
proportion. A daemon with time to spare studies sooner.
"""

import math

from edge_ne.trainer.core.timetext import DAY, Seconds

_QUICK_GROWTH = 0.02
_THOROUGH_GROWTH = 0.2
_FEWEST_EVENTS, _MOST_EVENTS = 10, 5000  # between quick studies
_QUICK_WAIT, _THOROUGH_WAIT = DAY, 7 * DAY  # The longest that an event goes unstudied.


class _Backlog:
    def __init__(self, growth: float, wait: Seconds) -> None:
        self._growth, self._wait = growth, wait
        self.clear(0)

    def clear(self, events: int) -> None:
        most = _MOST_EVENTS * self._growth / _QUICK_GROWTH
        self._room = max(min(events * self._growth, most), _FEWEST_EVENTS)
        self._due = math.inf

    def add(self, time: Seconds) -> None:
        self._room -= 1
        if self._due == math.inf:
            self._due = time + self._wait

    def is_due(self, now: Seconds) -> bool:
        return self._room <= 0 or now >= self._due


class Schedule:
    def __init__(self) -> None:
        self.quick = _Backlog(_QUICK_GROWTH, _QUICK_WAIT)
        self.thorough = _Backlog(_THOROUGH_GROWTH, _THOROUGH_WAIT)

    def note_event(self, time: Seconds) -> None:
        self.quick.add(time)
        self.thorough.add(time)

    def note_study(self, events: int, *, thorough: bool) -> None:
        self.quick.clear(events)
        if thorough:
            self.thorough.clear(events)
