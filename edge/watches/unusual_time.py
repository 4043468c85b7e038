"""Alerts for events that come at a time when their type almost never does."""

from collections.abc import Mapping
from datetime import datetime

from edge_ne.edge.alerting.alerts import Alert
from edge_ne.edge.engine.study import Habit
from edge_ne.trainer.core.events import Event
from edge_ne.trainer.core.timetext import DAY, format_instant

_RAREST_SHARE = 0.01
_FEWEST_DAYS = 3
_STALE_AFTER = 3600


class UnusualTimes:
    """Shares a budget of alerts a day equally among the types, and never spends faster than it."""

    def __init__(self, budget: float) -> None:
        self._budget = budget
        self._habits: Mapping[str, Habit] = {}
        self._next_allowed = 0.0

    def set_habits(self, habits: Mapping[str, Habit]) -> None:
        self._habits = habits

    def check(self, event: Event, time: float, arrival: float) -> Alert | None:
        habit = self._habits.get(event.name)
        if not habit or habit.days < _FEWEST_DAYS or not self._budget or arrival < self._next_allowed:
            return None
        if event.historical or arrival - time > _STALE_AFTER:
            return None
        allowed = self._budget / len(self._habits) / (habit.onsets / habit.days)
        if (share := habit.profile.mass(time)) > min(allowed, _RAREST_SHARE):
            return None
        self._next_allowed = arrival + DAY / self._budget
        local = datetime.fromtimestamp(time, habit.profile.zone)
        message = (
            f"{event.name} came on a {local:%A} at {local:%H:%M}. It is most usual around "
            f"{habit.profile.hours.argmax():02}:00, and a time this odd is expected once in {1 / share:,.0f}"
        )
        return Alert("unusual_time", format_instant(time), None, None, event.name, event.key, None, message)
