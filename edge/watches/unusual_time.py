"""`unusual_time`: an event came at an hour and weekday when its type almost never does."""

from collections.abc import Collection, Iterator, Mapping
from datetime import datetime

import numpy as np

from edge_ne.edge.alerting.alerts import Finding
from edge_ne.edge.priors import Profile
from edge_ne.edge.watches import plots
from edge_ne.edge.watches.contract import Desk, Kind, Lesson
from edge_ne.edge.watches.watch import Watch
from edge_ne.trainer.core.events import Event
from edge_ne.trainer.core.timetext import DAY
from edge_ne.trainer.discovery.rules import rule_id

_RAREST_SHARE = 0.01  # A time more common than this is never unusual, however much budget there is.
_OF_AN_EVEN_SHARE = 0.1
_FEWEST_DAYS = 3
_STALE_AFTER = 3600  # seconds; an older event is history, not news


class HoursWatch(Watch, frozen=True, kw_only=True):
    """A type's profile, and its onsets a day."""

    hours: tuple[float, ...]
    weekdays: tuple[float, ...]
    rate: float


class UnusualTime(Kind[HoursWatch]):
    """Shares its alerts a day equally among the types, and never spends faster than that."""

    name = "unusual_time"
    title = "Unusual time"
    watch_type = HoursWatch
    travels = False  # Hours belong to one site.
    reserve = 0.05
    excused_by = ("guests",)
    plot = staticmethod(plots.hours)

    def __init__(self, desk: Desk) -> None:
        super().__init__(desk)
        self._pace = desk.book("pace", float)
        self._watches: dict[str, HoursWatch] = {}
        self._budget = 0.0

    @classmethod
    def learn(cls, lesson: Lesson, known: Mapping[str, HoursWatch]) -> Iterator[HoursWatch]:
        if not lesson.terms.may_learn:
            yield from known.values()
            return
        yield from (watch for watch in known.values() if watch.names[0] not in lesson.habits)
        for name, habit in lesson.habits.items():
            if habit.days >= _FEWEST_DAYS:
                yield HoursWatch(
                    id=rule_id(UnusualTime.name, name),
                    names=(name,),
                    hours=tuple(habit.profile.hours.tolist()),
                    weekdays=tuple(habit.profile.weekdays.tolist()),
                    rate=habit.onsets / habit.days,
                )

    def arm(self, watches: Mapping[str, HoursWatch], chosen: Collection[str], reserved: float) -> None:
        self._budget = reserved
        self.hears = self._watches = {each.names[0]: each for each in watches.values() if reserved}

    def on_event(self, event: Event, time: float, arrival: float) -> None:
        rested = arrival >= self._pace.get("last", -np.inf) + DAY / self._budget
        if not rested or event.historical or arrival - time > _STALE_AFTER:
            return
        watch = self._watches[event.name]
        profile = Profile(np.array(watch.hours), np.array(watch.weekdays), self.desk.zone)
        allowed = min(self._budget / len(self._watches) / watch.rate, _RAREST_SHARE)
        if (share := profile.mass(time)) > allowed:
            return
        local, usual = datetime.fromtimestamp(time, profile.zone), int(profile.hours.argmax())
        # Some hour of the week is the rarest even for a machine that never rests.
        if watch.hours[local.hour] * watch.weekdays[local.weekday()] > _OF_AN_EVEN_SHARE / (7 * 24):
            return
        finding = Finding(
            kind=self.name,
            time=time,
            watch=None,
            head=event.name,
            key=event.key,
            message=f"{event.name} came on a {local:%A} at {local:%H:%M}. It is most usual around "
            f"{usual:02}:00, and a time this odd is expected once in {1 / share:,.0f}",
            evidence={"hour": local.hour, "usual_hour": usual, "once_in": round(1 / share)},
        )
        if self.desk.tell(finding):
            self._pace["last"] = arrival
