"""`missed_routine`: what comes at about one time each day, or each week, has not come."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from datetime import datetime, timedelta
from itertools import chain

import numpy as np
from msgspec.structs import replace

from edge_ne.edge.alerting.alerts import Finding
from edge_ne.edge.alerting.budget import Offer, choose
from edge_ne.edge.watches import plots
from edge_ne.edge.watches.contract import Desk, Kind, Lesson
from edge_ne.edge.watches.watch import Watch
from edge_ne.trainer.core.arrays import Floats, Ints
from edge_ne.trainer.core.events import Event
from edge_ne.trainer.core.names import is_ending, parse_name
from edge_ne.trainer.core.timetext import DAY, HOUR, Seconds, say_clock, say_weekdays
from edge_ne.trainer.discovery.routines import local_seconds
from edge_ne.trainer.discovery.rules import rule_id
from edge_ne.trainer.habits.customs import KEPT_TO, Custom, find_customs, fitted
from edge_ne.trainer.habits.things import Thing
from edge_ne.trainer.limits.ceiling import RECURRING

# Misses to be reckoned with beyond those on record. The looser a habit, the sooner it is broken.
_UNSEEN_OF_A_TIMER, _UNSEEN_MISSES, _LOOSE = 0.02, 0.5, 2 * HOUR
_CYCLING = 4  # times a day, from which a machine keeps to no hour, and `silent` is the watch for it
_PROVEN = 30  # days kept, after which a miss is a fault and costs no budget


class Appointment(Watch, frozen=True, kw_only=True):
    custom: Custom
    is_timer: bool

    @property
    def cost(self) -> float:
        """Needless alerts a day."""
        custom = self.custom
        misses = custom.days - custom.kept if custom.kept < _PROVEN else 0
        unseen = _UNSEEN_OF_A_TIMER if self.is_timer else _UNSEEN_MISSES * (custom.leeway / _LOOSE) ** 2
        return (misses + unseen) / custom.days * len(custom.weekdays) / 7


class MissedRoutine(Kind[Appointment]):
    name = "missed_routine"
    title = "Missed routine"
    ending = "cleared"
    watch_type = Appointment
    travels = False  # Hours belong to one site.
    reserve = 0.15
    excused_by = ("away", "guests")
    hears_untimed = True
    plot = staticmethod(plots.hours)

    def __init__(self, desk: Desk) -> None:
        super().__init__(desk)
        self._untimed = desk.book("untimed", float)
        self._watches: dict[str, Appointment] = {}
        self._by_name: dict[str, list[str]] = {}
        self._idle: set[str] = set()

    @classmethod
    def learn(cls, lesson: Lesson, known: Mapping[str, Appointment]) -> Iterator[Appointment]:
        census, terms, by_thing = lesson.census, lesson.terms, defaultdict(list)
        for watch in known.values():
            if watch.id not in terms.renewals:
                by_thing[watch.signal].append(watch)
        old = {signal: by_thing[signal] for signal in census.things}
        is_due = census.site_is_due and terms.may_learn
        return chain.from_iterable((lesson.fit_each(_fit, old) if is_due else old).values())

    def arm(self, watches: Mapping[str, Appointment], chosen: Collection[str], reserved: float) -> None:
        offers = [Offer(each.cost / self.desk.weight(each.names), id_) for id_, each in watches.items()]
        paid_for, by_name = choose(offers, reserved, self._watches), defaultdict(list)
        self._watches = {id_: each for id_, each in watches.items() if id_ in paid_for}
        for id_, watch in self._watches.items():
            by_name[watch.names[0]].append(id_)
        self.hears = self._by_name = dict(by_name)
        self.limits = {id_: watch.custom.leeway for id_, watch in self._watches.items()}
        self._idle = {id_ for id_ in self._watches if not self.desk.has_timer(id_)}
        self.hears_all = bool(self._idle)
        for name in [name for name in self._untimed if name not in by_name]:
            del self._untimed[name]

    def describe(self, id_: str) -> str:
        watch = self._watches[id_]
        custom, name = watch.custom, watch.names[0]
        return (
            f"{parse_name(name).state or 'heard'} at about {say_clock(custom.at)} "
            f"{say_weekdays(custom.weekdays)}, by {say_clock(custom.at + custom.leeway)}"
        )

    def on_event(self, event: Event, time: float, arrival: float) -> None:
        while self._idle:  # A new watch, or one that was trained on a log, begins once the site is heard.
            self._await_next(self._watches[self._idle.pop()], arrival)
        for id_ in self._by_name.get(event.name, ()):
            if not self.desk.has_come(event.name, time):
                self._untimed[event.name] = time
            self.desk.recover(id_, None, arrival, words=f"{event.name} has come after all")

    def on_timer(self, name: str, time: float) -> None:
        if not (watch := self._watches.get(name)):
            return
        custom, head = watch.custom, watch.names[0]
        self._await_next(watch, time)
        usual = min(self._usual_times(custom, time), key=lambda each: abs(time - custom.leeway - each))
        opened, last = usual - custom.leeway, max(self.desk.latest(head), self._untimed.get(head, -np.inf))
        if last >= opened or not self.desk.was_heard(head, opened, time):
            return
        finding = Finding(
            kind=self.name,
            time=time,
            watch=name,
            head=head,
            rests_on=(head,),
            key=None,
            message=f"{head} has not come by {say_clock(time, self.desk.zone)}; it came at about "
            f"{say_clock(custom.at)} on {custom.kept} of {custom.days} days",
            evidence={
                "usual": say_clock(custom.at),
                "leeway": custom.leeway,
                "kept": custom.kept,
                "days": custom.days,
            },
        )
        self.desk.tell(finding)

    def _await_next(self, watch: Appointment, now: Seconds) -> None:
        """The next whole window."""
        custom = watch.custom
        usual = next(each for each in self._usual_times(custom, now) if each - custom.leeway > now)
        self.desk.set_timer(watch.id, usual + custom.leeway)

    def _usual_times(self, custom: Custom, now: Seconds) -> Iterator[Seconds]:
        """From the day before, for over a week."""
        midnight = datetime.fromtimestamp(now, self.desk.zone).replace(
            hour=0, minute=0, second=0, microsecond=0
        )
        for day in (midnight + timedelta(days) for days in range(-1, 10)):
            if day.weekday() in custom.weekdays:
                yield (day + timedelta(seconds=custom.at)).timestamp()


def _record(lesson: Lesson, thing: Thing, name: str) -> tuple[Floats, Ints]:
    """A type's local times, and the whole days since its first on which it could have come."""
    census, times = lesson.census, thing.onsets_of(name)
    local = local_seconds(times, census.zone)
    if not len(times):
        return local, np.zeros(0, np.int64)
    offset = float(local[-1] - times[-1])
    days = np.arange(int(local[0] // DAY), int((census.now + offset) // DAY))
    days = days[thing.was_ordinary(days * DAY - offset, (days + 1.0) * DAY - offset)]
    if census.days_at_home is not None and not census.is_machine(thing):
        days = days[np.isin(days, census.days_at_home)]
    return local, days


def _kept_up(lesson: Lesson, thing: Thing, watch: Appointment) -> Appointment | None:
    """Misses teach nothing until they have gone on for long enough to be the new normal."""
    (local, days), custom = _record(lesson, thing, watch.names[0]), watch.custom
    days = days[custom.falls_on(days)]
    missed = np.abs(custom.offsets(local, days)) > custom.leeway
    is_fault = missed & ((days * DAY > lesson.terms.changes_before) | (missed.sum() < RECURRING))
    if (~is_fault).sum() < RECURRING:
        return watch
    custom = fitted(custom, local, days[~is_fault])
    return (
        replace(watch, custom=replace(custom, days=len(days)))
        if custom.kept >= KEPT_TO * custom.days
        else None
    )


def _fit(lesson: Lesson, thing: Thing, old: list[Appointment]) -> list[Appointment]:
    if thing.is_trouble:
        return []
    return _with_new(lesson, thing, [kept for watch in old if (kept := _kept_up(lesson, thing, watch))])


def _with_new(lesson: Lesson, thing: Thing, held: list[Appointment]) -> list[Appointment]:
    """One watch for each time of day: `off` would only say again what `on` has."""
    is_timer = lesson.census.is_machine(thing)
    if is_timer and np.median(np.diff(thing.onsets_of(thing.names[0]), append=np.inf)) < DAY / _CYCLING:
        return held
    for name in sorted(thing.names, key=is_ending):
        for custom in find_customs(*_record(lesson, thing, name)):
            id_ = rule_id(MissedRoutine.name, name, str(custom.weekdays), str(round(custom.at / 3600)))
            if id_ not in lesson.terms.renewals and not any(custom.clashes(each.custom) for each in held):
                held.append(Appointment(id=id_, names=(name,), custom=custom, is_timer=is_timer))
    return held
