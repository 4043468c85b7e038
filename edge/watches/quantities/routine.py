"""`missed_routine`: what comes at about one time each day, or each week, has not come."""

import math
from collections.abc import Collection, Iterator, Mapping
from datetime import datetime, timedelta

import numpy as np
from msgspec.structs import replace

from edge_ne.edge.watches.alert import Finding
from edge_ne.edge.watches.base import NORMAL, Firing, Kind, Moment, Pending, TrainingData, Verdict
from edge_ne.edge.watches.watch import Watch
from edge_ne.trainer.core.arrays import Floats, Ints
from edge_ne.trainer.core.names import is_ending, parse_name
from edge_ne.trainer.core.timetext import DAY, HOUR, Seconds, say_clock, say_weekdays
from edge_ne.trainer.discovery.routines import local_seconds
from edge_ne.trainer.discovery.rules import rule_id
from edge_ne.trainer.habits.customs import MOST_A_DAY, Custom, find_customs, fitted
from edge_ne.trainer.habits.things import LOOK_BACK, Thing
from edge_ne.trainer.limits.cases import DEPENDABLE, FEWEST_CASES
from edge_ne.trainer.limits.updating import RECURRING, WEEK

_LOOSE = 3 * HOUR  # of leeway, at which a habit has one more miss to come than its record shows


class Routine(Watch, frozen=True, kw_only=True):
    """Only the days after the owner last `accepted` a miss count, so it rests until it is kept again."""

    custom: Custom
    accepted: Seconds = 0.0

    @property
    def limit(self) -> float:
        return self.custom.leeway

    @property
    def cost(self) -> float:
        custom = self.custom
        if self.accepted and not custom.kept >= max(WEEK, DEPENDABLE * custom.days):
            return math.inf
        misses = custom.days - custom.kept + (custom.leeway / _LOOSE) ** 2
        return misses / max(custom.days, 1) * len(custom.weekdays) / 7

    @property
    def is_proven(self) -> bool:
        return self.custom.kept == self.custom.days >= FEWEST_CASES


class MissedRoutine(Kind[Routine]):
    name, title, quantity = "missed_routine", "Missed routine", "count"
    watch_type = Routine
    travels = False  # Hours belong to one site.
    always_waits = True

    @classmethod
    def fit(cls, data: TrainingData, thing: Thing, old: Mapping[str, Routine]) -> list[Routine]:
        """One watch for each time of day: `off` would only say again what `on` has."""
        held = [kept for watch in old.values() if (kept := _kept_up(data, thing, watch))]
        gaps = np.diff(thing.onsets_of(thing.names[0]), append=np.inf)
        # A machine that cycles keeps to no hour, and `silent` is the watch for it.
        if not data.options.may_learn or (
            data.census.is_machine(thing) and np.median(gaps) < DAY / MOST_A_DAY
        ):
            return held
        for name in sorted(thing.names, key=is_ending):
            for custom in find_customs(*_record(data, thing, name)):
                id_ = rule_id(cls.name, name, str(custom.weekdays), str(round(custom.at / HOUR)))
                if not any(custom.clashes(each.custom) for each in held):
                    held.append(Routine(id=id_, names=(name,), custom=custom))
        return held

    def hears(self, watch: Routine) -> Collection[str]:
        return watch.names

    def measure(self, watch: Routine, moment: Moment) -> Verdict:
        site, now, custom, head = self.site, moment.now, watch.custom, watch.names[0]
        if moment.event:
            return NORMAL if moment.firing and moment.event.name == head else None
        usual_times = list(self._usual_times(custom, now))
        due = next(each for each in usual_times if each - custom.leeway > now) + custom.leeway
        opened = min(usual_times, key=lambda each: abs(now - custom.leeway - each)) - custom.leeway
        is_missed = (
            moment.since is not None and site.latest(head) < opened and site.was_heard(head, opened, now)
        )
        if moment.firing or not is_missed:
            return Pending(now, due)
        usual = say_clock(custom.at)
        finding = Finding(
            head=head,
            message=f"{head} has not come by {say_clock(now, site.zone)}; it came at about {usual} "
            f"on {custom.kept} of {custom.days} days",
            evidence={"usual": usual, "leeway": custom.leeway, "kept": custom.kept, "days": custom.days},
            rests_on=(head,),
            excused_by=("away", "guests"),
        )
        return Firing(finding, due)

    def describe(self, watch: Routine) -> str:
        custom, state = watch.custom, parse_name(watch.names[0]).state or "heard"
        days, latest = say_weekdays(custom.weekdays), say_clock(custom.at + custom.leeway)
        return f"{state} at about {say_clock(custom.at)} {days}, by {latest}"

    def recovery(self, watch: Routine, finding: Finding, moment: Moment) -> str:
        return f"{finding.head} has come after all"

    def _usual_times(self, custom: Custom, now: Seconds) -> Iterator[Seconds]:
        """From the day before, for over a week."""
        midnight = datetime.fromtimestamp(now, self.site.zone).replace(
            hour=0, minute=0, second=0, microsecond=0
        )
        for day in (midnight + timedelta(days) for days in range(-1, 10)):
            if day.weekday() in custom.weekdays:
                yield (day + timedelta(seconds=custom.at)).timestamp()


def _record(data: TrainingData, thing: Thing, name: str) -> tuple[Floats, Ints]:
    """A type's local times, and the whole days since its first on which it could have come."""
    census, times = data.census, thing.onsets_of(name)
    local = local_seconds(times, census.zone)
    if not len(times):
        return local, np.zeros(0, np.int64)
    offset = float(local[-1] - times[-1])
    days = np.arange(int(local[0] // DAY), int((census.now + offset) // DAY))
    days = days[thing.was_ordinary(days * DAY - offset, (days + 1.0) * DAY - offset)]
    if census.days_at_home is not None and not census.is_machine(thing):
        days = days[np.isin(days, census.days_at_home)]
    return local, days


def _kept_up(data: TrainingData, thing: Thing, watch: Routine) -> Routine | None:
    """Misses teach nothing until they have gone on for long enough to be the new normal."""
    (local, days), custom, now = _record(data, thing, watch.names[0]), watch.custom, data.census.now
    if watch.id in data.options.accepted:
        return replace(watch, accepted=now, custom=replace(custom, kept=0, days=0))
    days = days[custom.falls_on(days) & (days * DAY > watch.accepted)]
    missed = np.abs(custom.offsets(local, days)) > custom.leeway
    is_fault = missed & ((days * DAY > now - data.options.new_normal_after) | (missed.sum() < RECURRING))
    if (~is_fault).sum() < RECURRING:
        return watch
    custom = fitted(custom, local, days[~is_fault])
    if custom.kept < DEPENDABLE * custom.days:
        return watch if watch.accepted > now - LOOK_BACK else None
    return replace(watch, custom=custom)
