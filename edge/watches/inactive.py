"""`inactive`: there has been no sign of life for too long, given the hour and what was heard last."""

import math
from collections.abc import Collection, Container, Iterable, Iterator, Mapping
from datetime import datetime, tzinfo

import numpy as np

from edge_ne.edge.alerting.alerts import Finding
from edge_ne.edge.watches import plots
from edge_ne.edge.watches.ceilings import CeilingKind, accepting
from edge_ne.edge.watches.contract import Desk, Lesson
from edge_ne.edge.watches.watch import Capped, Name
from edge_ne.trainer.core.events import Event
from edge_ne.trainer.core.names import parse_name
from edge_ne.trainer.core.timetext import DAY, HOUR, LATEST, Seconds, say_clock, say_duration
from edge_ne.trainer.discovery.rules import rule_id
from edge_ne.trainer.habits.life import SLOT
from edge_ne.trainer.habits.lulls import LAST_HEARD, PAUSE, Lulls, expected_signs
from edge_ne.trainer.habits.things import LOOK_BACK, Span
from edge_ne.trainer.limits.ceiling import PROVEN_AFTER, fit_ceiling
from edge_ne.trainer.memory.outages import SITE

_FEWEST_DAYS = 4
_SURPRISING = 3.0  # signs that should have come
_SHORTEST = 2.5 * HOUR  # A nap, a film or a book.
_LONG_NAP, _BEYOND_A_NAP = 4 * HOUR, 1.3  # seconds, and times the longest at that hour
_LONG_RECORD = 7  # days, so that a weekend is in it
_WELL_BEYOND = 1.25  # times the limit. A lull that only just passed it refines it.
_RECURRING = 5  # faults. A door with no sensor gives so many, and falls do not.
_DAY_OUT = 2  # days of signs. Whoever has gone out may stay the night.
_BEYOND_AN_OUTING = 6  # times the longest, where that is less, as after a sofa
_TIMER = "lull"
_TOLD = LATEST


class Lull(Capped, frozen=True, kw_only=True):
    """
    Attributes:
        way_out: The thing after which its lulls begin, or None for all other lulls.
        rates: The signs that end a lull, in each local hour.
        longest: The seconds of the longest lull that began at about each hour.
        faults: The lulls that were told of. They teach neither the rates nor the ways out.
    """

    way_out: Name | None
    signs: frozenset[Name]
    rates: tuple[float, ...]
    longest: tuple[float, ...]
    faults: tuple[Span, ...]

    def excess(self, limit: float, start: Seconds, end: Seconds, zone: tzinfo) -> float:
        """How far a lull has gone towards the limit, which is 1.

        Rates suit a lull that could end at any moment. A nap has its length, so that is held to as well.
        """
        size = float(expected_signs(self.rates, np.array([start]), np.array([end]), zone)[0])
        if self.way_out or self.ceiling.days < _LONG_RECORD or end - start < _LONG_NAP:
            return size / limit
        margin = max(limit / max(self.ceiling.longest, _SURPRISING), _BEYOND_A_NAP)
        return max(size / limit, (end - start) / max(margin * self.longest_from(start, zone), _LONG_NAP))

    def longest_from(self, start: Seconds, zone: tzinfo) -> Seconds:
        return self.longest[datetime.fromtimestamp(start, zone).hour]

    @property
    def signal(self) -> str:
        return "the whole home"


class Inactive(CeilingKind[Lull]):
    name = "inactive"
    title = "Inactive"
    watch_type = Lull
    travels = False  # Hours belong to one site.
    reserve = 0.05
    fewest_shares = 1
    excused_by = ("away",)
    hears_untimed = True
    plot = staticmethod(plots.lulls)

    def __init__(self, desk: Desk) -> None:
        super().__init__(desk)
        self._began = desk.book("began", float)  # A lull that no stored event marks the start of.

    @classmethod
    def learn(cls, lesson: Lesson, known: Mapping[str, Lull]) -> Iterator[Lull]:
        census, terms, old = lesson.census, lesson.terms, dict(accepting(lesson, known))
        if not (census.site_is_due and terms.may_learn) and terms.renewals.isdisjoint(old):
            yield from old.values()
            return
        if (
            not census.life
            or census.now - min(times[0] for times in census.life.values()) < _FEWEST_DAYS * DAY
        ):
            return
        faults = _faults(lesson, old.values())
        lulls = Lulls(census.life, [*census.breaks, *faults], census.zone)
        rates = tuple(lulls.rates.tolist())
        for way_out, which in [(None, lulls.at_home), *lulls.ways_out.items()] if any(rates) else ():
            id_ = rule_id(cls.name, way_out or "")
            sizes = lulls.sizes(which)
            floor = (
                min(_DAY_OUT * sum(rates), _BEYOND_AN_OUTING * sizes.values.max()) if way_out else _SURPRISING
            )
            before = old[id_].ceiling.afresh() if id_ in old else None
            ceiling = fit_ceiling(sizes, floor, before, terms.changes_before)
            yield Lull(
                id=id_,
                names=(),
                ceiling=ceiling,
                way_out=way_out,
                signs=census.signs,
                rates=rates,
                longest=tuple(lulls.longest_by_hour(which).round().tolist()),
                faults=faults,
            )

    def arm(self, watches: Mapping[str, Lull], chosen: Collection[str], reserved: float) -> None:
        super().arm(watches, chosen, reserved)
        self.hears = next((watch.signs for watch in self.watches.values()), frozenset())

    def describe(self, id_: str) -> str:
        watch = self.watches[id_]
        rates = np.tile(np.roll(watch.rates, -12), math.ceil(self.limits[id_] / sum(watch.rates)) + 1)
        hours = np.interp(self.limits[id_], np.r_[0, rates.cumsum()], np.arange(len(rates) + 1))
        after = f" after {watch.way_out}" if watch.way_out else ""
        wait = say_duration(max(hours * HOUR + PAUSE, _SHORTEST))
        return f"no sign of life{after} for about {wait}, counted from noon"

    def on_event(self, event: Event, time: float, arrival: float) -> None:
        if self._began.get(_TIMER) == _TOLD:
            del self._began[_TIMER]
            for id_ in self.watches:
                self.desk.recover(id_, None, arrival, words=f"there is life again: {event.name} has come")
        if not self.desk.has_come(event.name, time) or arrival - time > _SHORTEST:
            self._began[_TIMER] = arrival
        if not self.desk.has_timer(_TIMER):
            self.desk.set_timer(_TIMER, arrival + _SHORTEST)

    def on_timer(self, name: str, time: float) -> None:
        if not self.watches:
            return
        heard = {each: self.desk.latest(each) for each in self.hears}
        head = max(heard, key=lambda each: (heard[each], each))
        last = max(heard[head], self._began.get(_TIMER, -math.inf))
        lately = {parse_name(each).signal for each, latest in heard.items() if latest >= last - LAST_HEARD}
        watch = _fitting(self.watches.values(), lately, self.limits)
        # With a sensor out of reach, somebody may be about unheard.
        start = max(self.desk.ordinary_since(each, last, time, away=True) for each in (SITE, head))
        if (
            watch
            and time >= start + _SHORTEST
            and watch.excess(self.limits[watch.id], start, time, self.desk.zone) >= 1
        ):
            self._began[_TIMER] = _TOLD
            self.desk.tell(self._finding(watch, head, last, time))
        else:
            self.desk.set_timer(_TIMER, max(time + SLOT, start + _SHORTEST))

    def _finding(self, watch: Lull, head: str, last: Seconds, time: Seconds) -> Finding:
        longest = watch.longest_from(last, self.desk.zone)
        usual = "somebody is usually about by now"
        if PAUSE < longest < time - last:
            usual = f"the longest before from that hour was {say_duration(longest)}"
        basis = f"nothing says that anyone went out, and {usual}"
        if watch.way_out:
            basis = f"{watch.way_out} suggests going out, but seldom for this long"
        return Finding(
            kind=self.name,
            time=time,
            watch=watch.id,
            body=head,
            body_time=last,
            head=head,
            key=None,
            message=f"there has been no sign of life for {say_duration(time - last)}, since {head} "
            f"at {say_clock(last, self.desk.zone)}; {basis}",
            evidence={
                "quiet_for": round(time - last, 3),
                "longest": longest,
                "after": watch.way_out,
            },
            whole_site=True,
        )


def _fitting(watches: Iterable[Lull], lately: Container[str], limits: Mapping[str, float]) -> Lull | None:
    """The most patient of those that suit the things last heard."""
    suited = (each for each in watches if each.id in limits and (not each.way_out or each.way_out in lately))
    return max(suited, key=lambda watch: limits[watch.id], default=None)


def _faults(lesson: Lesson, watches: Collection[Lull]) -> tuple[Span, ...]:
    """The lulls beyond their limits, unless the record was young, or they have become the way things are."""
    census, terms, some = lesson.census, lesson.terms, next(iter(watches), None)
    if not some or any(watch.id in terms.renewals for watch in watches):
        return ()
    faults = [span for span in some.faults if span[1] > census.now - LOOK_BACK]
    times = np.sort(np.concatenate(list(census.life.values())))
    for index in np.flatnonzero((np.diff(times) > _SHORTEST) & (times[1:] > some.ceiling.until)).tolist():
        start, end = float(times[index]), float(times[index + 1])
        lately = {
            each for each, own in census.life.items() if ((own <= start) & (own >= start - LAST_HEARD)).any()
        }
        watch = _fitting(watches, lately, terms.limits)
        if (
            watch
            and start >= times[0] + PROVEN_AFTER
            and watch.excess(terms.limits[watch.id], start, end, census.zone) >= _WELL_BEYOND
        ):
            faults.append((start, end))
    return () if len(faults) >= _RECURRING and faults[0][0] < terms.changes_before else tuple(faults)
