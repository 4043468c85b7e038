"""`silent`: a sensor has not been heard for too long, by the clock of its witnesses or by the wall's."""

import math
from collections.abc import Collection, Iterator, Mapping
from typing import Annotated

import msgspec
import numpy as np

from edge_ne.edge.alerting.alerts import Claim, Finding
from edge_ne.edge.priors import longest_gap
from edge_ne.edge.watches import plots
from edge_ne.edge.watches.ceilings import CeilingKind, is_founded
from edge_ne.edge.watches.contract import Desk, Lesson
from edge_ne.edge.watches.watch import Capped, Name
from edge_ne.trainer.core.arrays import Ints
from edge_ne.trainer.core.events import Event
from edge_ne.trainer.core.names import parse_name
from edge_ne.trainer.core.timetext import DAY, HOUR, LATEST, Seconds, say_duration
from edge_ne.trainer.discovery.rules import rule_id
from edge_ne.trainer.habits.life import SLOT
from edge_ne.trainer.habits.things import Thing
from edge_ne.trainer.habits.witnesses import MOST_WITNESSES, silence, slots_of
from edge_ne.trainer.limits.baseline import FEWEST_CASES
from edge_ne.trainer.limits.ceiling import Ceiling, Sample, fit_ceiling
from edge_ne.trainer.limits.estimator import is_narrow

_SURPRISING = 7.0  # A silence with a chance over e⁻⁷ is not worth a word.
_BEYOND_A_GUESS = 3  # times
_STEADY = 4  # times its usual gap, which a steady reporter's longest is under
_REPORTS_LOST = 2.5  # gaps. One report may always be lost.
_SHORTEST = 60  # seconds
_LONG_REST = 1.4  # times the longest. A shorter silence counts for less, and a longer one for more,
_MOST_FOR_LENGTH = 1.5  # up to this many times as much.
_SLOWEST = 3  # times slower than usual. Time in which the witnesses did less than that was a holiday.
_FEWEST_RESTS = 4  # that must agree with a guess. A kitchen has cupboards that are opened once a year.
_TOLD = LATEST

_Span = Annotated[float, msgspec.Meta(ge=0, le=LATEST)]


class Rest(Capped, frozen=True, kw_only=True):
    """With no `witnesses`, its ceiling is in seconds.

    Attributes:
        longest_rest: In seconds.
        pace: What a second adds to its silence, on average.
    """

    witnesses: Annotated[
        dict[Name, Annotated[float, msgspec.Meta(gt=0, le=100)]], msgspec.Meta(max_length=MOST_WITNESSES)
    ]
    longest_rest: _Span = 0.0
    pace: Annotated[float, msgspec.Meta(gt=0, le=100)] = 1.0

    @property
    def measure(self) -> str:
        return "witnesses" if self.witnesses else "seconds"


class Silent(CeilingKind[Rest]):
    name = "silent"
    title = "Silent"
    watch_type = Rest
    reserve = 0.25
    excused_by = ("away",)
    hears_untimed = True
    plot = staticmethod(plots.rests)

    def __init__(self, desk: Desk) -> None:
        super().__init__(desk)
        self._began = desk.book("began", float)  # A wait that no stored event marks the start of.
        self._by_thing: dict[str, str] = {}
        self._idle: set[str] = set()

    @staticmethod
    def fit(lesson: Lesson, thing: Thing, old: Mapping[str, Rest]) -> Iterator[Rest]:
        id_, times = rule_id(Silent.name, thing.signal), thing.onsets
        if thing.is_trouble or not len(times):
            return
        before, changes_before = old[id_].ceiling.afresh() if old else None, lesson.terms.changes_before
        kept = thing.was_ordinary(times[:-1], times[1:])
        gaps = Sample(times[:-1][kept], np.diff(times)[kept], times[0], thing.now)
        by_the_wall = fit_ceiling(gaps, _SHORTEST, before, changes_before)
        watch = Rest(
            id=id_, names=thing.names, witnesses={}, ceiling=by_the_wall, longest_rest=by_the_wall.longest
        )
        if _is_steady(gaps, by_the_wall) and lesson.census.signs.isdisjoint(thing.names):
            floor = max(_REPORTS_LOST * by_the_wall.usual, _SHORTEST)
            if not _is_a_step(lesson, thing):
                yield msgspec.structs.replace(watch, ceiling=fit_ceiling(gaps, floor, before, changes_before))
            return
        witnesses, guess = lesson.census.witnesses, 0.0
        weights = witnesses.weights(thing)
        ceiling = fit_ceiling(witnesses.rests(thing, weights), _SURPRISING, before, changes_before)
        if not (weights and is_founded(ceiling)):
            guess = (old[id_].guess if old else 0) or longest_gap(lesson.prior(thing.names[0])) or 0
            agrees = (gaps.values > HOUR).sum() >= _FEWEST_RESTS and by_the_wall.longest <= max(guess, DAY)
            if not (guess and agrees and lesson.census.signs and (weights := witnesses.busiest(thing))):
                return
            floor = _BEYOND_A_GUESS * max(guess, DAY) * witnesses.pace(weights)
            ceiling = msgspec.structs.replace(before or Ceiling(), floor=floor)
        if pace := witnesses.pace(weights):
            yield msgspec.structs.replace(watch, ceiling=ceiling, witnesses=weights, pace=pace, guess=guess)

    def arm(self, watches: Mapping[str, Rest], chosen: Collection[str], reserved: float) -> None:
        super().arm(watches, chosen, reserved)
        self.hears_things = self._by_thing = {watch.signal: id_ for id_, watch in self.watches.items()}
        for id_ in [id_ for id_ in self._began if id_ not in watches]:
            del self._began[id_]
        self._idle = {id_ for id_ in self.watches if not self.desk.has_timer(id_)}

    def describe(self, id_: str) -> str:
        watch = self.watches[id_]
        wait = say_duration(self.limits[id_] / watch.pace)
        if not watch.witnesses:
            return f"not heard for {wait}"
        basis = ", a guess from its name" if watch.guess else ""
        return f"not heard through about {wait} of ordinary activity{basis}"

    def on_event(self, event: Event, time: float, arrival: float) -> None:
        own = self._by_thing[parse_name(event.name).signal]
        if self._began.get(own) == _TOLD:
            self._idle.add(own)
            del self._began[own]
            self.desk.recover(own, None, arrival, words=f"{self.watches[own].signal} has been heard again")
        if not self.desk.has_come(event.name, time):
            self._began[own] = time
        # A new watch, or one that was trained on a log, begins to wait once the site is heard.
        while self._idle:
            if self._began.get(id_ := self._idle.pop()) != _TOLD:
                self._began[id_] = arrival
                self._look_again(id_, arrival, arrival, 0)

    def on_timer(self, name: str, time: float) -> None:
        if not (watch := self.watches.get(name)):
            return
        last, head = max((self.desk.latest(each), each) for each in watch.names)
        began = max(last, self._began.get(name, last))
        start = self.desk.ordinary_since(head, began, time, away=bool(watch.witnesses))
        slots = {each: slots_of(self.desk.onsets(each, start)) for each in watch.witnesses}
        amount = float(silence(watch.witnesses, slots, start, time).sum()) if slots else time - start
        lived = min(time - start, _SLOWEST * amount / watch.pace)
        length = min(lived / max(_LONG_REST * watch.longest_rest, 1), _MOST_FOR_LENGTH)
        if amount * (length if slots and not watch.guess else 1) < self.limits[name] - 0.001:
            self._look_again(name, start, time, amount)
        else:
            self._began[name] = _TOLD
            self.desk.tell(self._finding(watch, head, last if last > -math.inf else start, time, slots))

    def _look_again(self, id_: str, start: Seconds, now: Seconds, amount: float) -> None:
        """At the soonest that the limit could be reached."""
        watch = self.watches[id_]
        if not watch.witnesses:
            return self.desk.set_timer(id_, start + self.limits[id_])
        slots = (self.limits[id_] / _MOST_FOR_LENGTH - amount) / max(watch.witnesses.values())
        soonest = max(now + slots * SLOT, now + SLOT, start + watch.longest_rest / 2)
        return self.desk.set_timer(id_, math.ceil(soonest / SLOT) * SLOT)

    def _finding(
        self, watch: Rest, head: str, last: float, time: float, slots: Mapping[str, Ints]
    ) -> Finding:
        message = f"{watch.signal} has not been heard for {say_duration(time - last)}"
        evidence: dict[str, float | str] = {
            "silent_for": round(time - last, 3),
            "longest": watch.longest_rest,
        }
        if slots:
            witness = max(slots, key=lambda name: len(slots[name]) * watch.witnesses[name])
            evidence |= {"witness": witness, "witness_times": len(slots[witness])}
            message += f", though {parse_name(witness).signal} has been, {len(slots[witness]):,} times"
        if watch.guess:
            message += f"; as a guess from its name, it seldom rests for over {say_duration(watch.guess)}"
        elif slots:
            message += (
                f"; they usually go together, and its longest rest was {say_duration(watch.longest_rest)}"
            )
        else:
            message += f"; it usually reports within {say_duration(watch.ceiling.usual)}"
        return Finding(
            kind=self.name,
            time=time,
            watch=watch.id,
            body=head,
            body_time=last,
            head=head,
            key=None,
            subjects=watch.names,
            message=message,
            evidence=evidence,
            claims=(Claim(f"silent {watch.signal}", time, time), Claim(f"stuck {head}", last, time)),
            depends_on=() if slots else self.desk.linked_with(head),
            disables=True,
        )


def _is_steady(gaps: Sample, ceiling: Ceiling) -> bool:
    """A machine may stop at night, so only a clock's precision is believed within the first day."""
    if len(gaps.values) < FEWEST_CASES:
        return False
    if ceiling.longest > _STEADY * np.quantile(gaps.values, 0.75):
        return False
    return ceiling.days >= 1 or is_narrow(np.sort(gaps.values), 0)


def _is_a_step(lesson: Lesson, thing: Thing) -> bool:
    """A step of a machine that does not come is `overdue`, and much sooner."""
    shared = {lesson.pool.units.split(name)[0] for name in thing.names}
    return any(
        link.baseline.precise and link.body not in shared and not shared.isdisjoint(link.heads)
        for link in lesson.links.values()
    )
