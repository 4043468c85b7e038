"""`chatter`: a thing has sent far more events than it ever does."""

from collections.abc import Collection, Iterator, Mapping
from functools import partial

import numpy as np

from edge_ne.edge.alerting.alerts import Finding
from edge_ne.edge.watches import plots
from edge_ne.edge.watches.ceilings import FEWEST_DAYS, CeilingKind
from edge_ne.edge.watches.contract import Desk, Lesson
from edge_ne.edge.watches.watch import Capped
from edge_ne.trainer.core.events import Event
from edge_ne.trainer.core.names import parse_name
from edge_ne.trainer.core.timetext import DAY, HOUR, say_duration
from edge_ne.trainer.discovery.rules import rule_id
from edge_ne.trainer.habits.things import Thing
from edge_ne.trainer.limits.ceiling import Ceiling, Sample, fit_ceiling

_WINDOW = 2 * HOUR  # People keep a sensor busy for an hour, but seldom for two.
_STRETCH = 3 * HOUR  # A case is the busiest window of a stretch that is busier than those beside it.
_WORTH_A_WORD = 240  # events in the window, where people are about
_WORTH_A_WORD_OF_A_MACHINE = 40
_CALM = 0.25  # of the limit
_LOOK_EVERY = 600  # seconds, while it chatters


class Rush(Capped, frozen=True, kw_only=True):
    """`latest` has the start and count of the last stretches, which may be a fault that is setting in."""

    latest: tuple[tuple[float, float], ...] = ()


class Chatter(CeilingKind[Rush]):
    name = "chatter"
    title = "Chatter"
    watch_type = Rush
    reserve = 0.1
    excused_by = ("guests",)
    plot = staticmethod(partial(plots.rushes, window=_WINDOW))

    def __init__(self, desk: Desk) -> None:
        super().__init__(desk)
        self._by_thing: dict[str, Rush] = {}
        self._room: dict[str, float] = {}  # Events until it is worth counting again.

    @staticmethod
    def fit(lesson: Lesson, thing: Thing, old: Mapping[str, Rush]) -> Iterator[Rush]:
        id_, times = rule_id(Chatter.name, thing.signal), thing.raw[0]
        if not len(times) or not len(thing.onsets) or thing.now - thing.onsets[0] < FEWEST_DAYS * DAY:
            yield from old.values()
            return
        before = old[id_].ceiling.as_of(thing.now) if old else Ceiling()
        # Where less than a window is still unmerged, its pace stands for the whole.
        known = np.clip(times - times[0], 1, _WINDOW) if thing.has_merged else np.full(len(times), _WINDOW)
        counts = (np.arange(len(times)) + 1 - times.searchsorted(times - _WINDOW, "right")) * _WINDOW / known
        new = (times > before.until) & (known >= known[-1] / 2) & thing.was_ordinary(times - _WINDOW, times)
        busiest = dict(old[id_].latest if old else ())
        stretches, firsts = np.unique(times[new] // _STRETCH * _STRETCH, return_index=True)
        for start, count in zip(
            stretches.tolist(), np.maximum.reduceat(counts[new], firsts).tolist(), strict=True
        ):
            busiest[start] = max(busiest.get(start, 0), round(count))
        cases = {
            start: count
            for start, count in busiest.items()
            if before.until < start + 2 * _STRETCH <= thing.now
            and busiest.get(start - _STRETCH, 0) < count >= busiest.get(start + _STRETCH, 0)
        }
        sample = Sample(np.array(list(cases)), np.array(list(cases.values())), times[0], thing.now)
        floor = _WORTH_A_WORD_OF_A_MACHINE if lesson.census.is_machine(thing) else _WORTH_A_WORD
        ceiling = fit_ceiling(sample, floor, before, lesson.terms.changes_before)
        yield Rush(id=id_, names=thing.names, ceiling=ceiling, latest=tuple(sorted(busiest.items())[-3:]))

    def arm(self, watches: Mapping[str, Rush], chosen: Collection[str], reserved: float) -> None:
        super().arm(watches, chosen, reserved)
        self.hears_things = self._by_thing = {watch.signal: watch for watch in self.watches.values()}
        self._room = {}

    def describe(self, id_: str) -> str:
        return f"over {self.limits[id_]:,.0f} events in {say_duration(_WINDOW)}"

    def on_event(self, event: Event, time: float, arrival: float) -> None:
        watch = self._by_thing[parse_name(event.name).signal]
        self._room[watch.id] = self._room.get(watch.id, 0) - 1
        if (
            self._room[watch.id] > 0
            or event.historical
            or event.key is not None
            or self.desk.has_timer(watch.id)
        ):
            return
        count, limit = self._count(watch, arrival), self.limits[watch.id]
        self._room[watch.id] = (limit - count) / 2
        if count > limit:
            self.desk.set_timer(watch.id, arrival + _LOOK_EVERY)
            self.desk.tell(self._finding(watch, event.name, count, arrival))

    def on_timer(self, name: str, time: float) -> None:
        if (watch := self.watches.get(name)) and self._count(watch, time) > _CALM * self.limits[name]:
            self.desk.set_timer(name, time + _LOOK_EVERY)
        else:
            self.desk.recover(name, None, time)

    def _count(self, watch: Rush, now: float) -> int:
        return sum(self.desk.count_between(name, now - _WINDOW, now) for name in watch.names)

    def _finding(self, watch: Rush, head: str, count: int, time: float) -> Finding:
        busiest = round(watch.ceiling.longest)
        return Finding(
            kind=self.name,
            time=time,
            watch=watch.id,
            head=head,
            key=None,
            subjects=watch.names,
            disables=True,
            message=f"{watch.signal} has sent {count:,} events in {say_duration(_WINDOW)}; "
            f"the most before was {busiest:,}, so it may be loose or faulty",
            evidence={"events": count, "limit": round(self.limits[watch.id]), "most": busiest},
        )
