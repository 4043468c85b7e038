"""`drift`: a precise lag, or the time that a thing runs for, has moved from its baseline, as with wear."""

import math
from collections.abc import Collection, Iterator, Mapping

from edge_ne.edge.alerting.alerts import Finding
from edge_ne.edge.watches import plots
from edge_ne.edge.watches.contract import Desk, Kind, Lesson
from edge_ne.edge.watches.outcomes import Outcome, Result
from edge_ne.edge.watches.watch import Watch
from edge_ne.trainer.core.events import Event
from edge_ne.trainer.core.names import is_ending, say_state
from edge_ne.trainer.core.timetext import say_duration
from edge_ne.trainer.discovery.rules import rule_id
from edge_ne.trainer.habits.things import Thing
from edge_ne.trainer.limits.baseline import DRIFTED, weight_of_a_case
from edge_ne.trainer.limits.runs import RunLength, fit_run_length, kept_up

_WORSE = math.log(1.25)  # It is told again each time that it has moved by this much more.


class Run(Watch, frozen=True, kw_only=True):
    """The time from the first of its `names` to the second, where no precise link watches that."""

    length: RunLength

    def __post_init__(self) -> None:
        if len(self.names) != 2:
            raise ValueError("a run needs a beginning and an ending")


class Drift(Kind[Run]):
    name = "drift"
    title = "Drift"
    ending = "cleared"
    watch_type = Run
    results = (Result.ON_TIME, Result.LATE, Result.EARLY)
    excused_by = ("guests",)
    plot = staticmethod(plots.lags)

    def __init__(self, desk: Desk) -> None:
        super().__init__(desk)
        self._told = desk.book("told", float)
        self._shifts = desk.book(
            "shifts", tuple[float, float]
        )  # of runs: their baseline's start, and the shift
        self._by_ending: dict[str, Run] = {}
        self._runs: Mapping[str, Run] = {}

    @classmethod
    def learn(cls, lesson: Lesson, known: Mapping[str, Run]) -> Iterator[Run]:
        census, terms, split = lesson.census, lesson.terms, lesson.pool.units.split
        by_thing = {run.signal: run for run in known.values()}
        yield from (run for run in known.values() if run.brought and run.signal not in census.things)
        for signal, thing in census.things.items():
            old = by_thing.get(signal)
            if not (signal in census.due and terms.may_learn) and not (old and old.id in terms.renewals):
                yield from filter(None, [old])
            elif names := old.names if old else _beginning_and_ending(thing):
                link = lesson.links.get(rule_id(*(split(name)[0] for name in names)))
                if names[0] not in thing.names or (link and link.baseline.precise):
                    continue
                sample, id_ = thing.spells(names[0]), rule_id(cls.name, *names)
                renew = id_ in terms.renewals
                if (
                    length := kept_up(old.length, sample, terms.changes_before, renew=renew)
                    if old
                    else fit_run_length(sample)
                ):
                    yield Run(id=id_, names=names, length=length, brought=bool(old and old.brought))

    def arm(self, watches: Mapping[str, Run], chosen: Collection[str], reserved: float) -> None:
        self._runs = watches
        self.hears = self._by_ending = {run.names[1]: run for run in watches.values()}
        self.limits = {id_: run.length.tolerance for id_, run in watches.items()}
        for book in (self._told, self._shifts):
            for id_ in [id_ for id_ in book if id_ not in chosen]:
                del book[id_]

    def describe(self, id_: str) -> str:
        run = self._runs[id_]
        usual, change = " or ".join(map(say_duration, run.length.usual)), math.expm1(self.limits[id_])
        return f"{say_state(run.names[0])} for {change:.0%} more or less than {usual}, time after time"

    def on_outcome(self, outcome: Outcome) -> None:
        link, tally = outcome.pair.link, outcome.tally
        if not (link and tally and link.baseline.precise) or outcome.lag is None:
            return
        band = link.baseline.nearest(outcome.lag)
        if self._is_news(link.id, tally.shift, DRIFTED, outcome.noticed) and link.baseline.is_drift(
            band, tally.shift
        ):
            usual, now = band.usual, link.baseline.shifted(band, tally.shift)
            message = (
                f"{' or '.join(link.heads)} has drifted: it has lately taken about {say_duration(now)} after "
                f"{link.body_in_words}, {_change(now, usual, link.baseline.slack)}"
            )
            self._told[link.id] = abs(tally.shift)
            self.desk.tell(outcome.finding(self.name, message, {"lag": round(now, 3), "usual": usual}))

    def on_event(self, event: Event, time: float, arrival: float) -> None:
        run, desk = self._by_ending[event.name], self.desk
        (beginning, ending), length = run.names, run.length
        began, ended = desk.last_time(beginning, None, time), desk.last_time(ending, None, time - 0.001)
        if event.key is not None or event.historical or began is None or began <= (ended or 0):
            return
        if not desk.was_heard(ending, began, time):
            return
        since, shift = self._shifts.get(run.id, (None, 0.0))
        shift = shift if since == length.began else 0.0
        step = min(
            max(length.offset(time - began, shift) - shift, -2 * length.tolerance), 2 * length.tolerance
        )
        shift += weight_of_a_case(length.cycle) * step
        self._shifts[run.id] = length.began, shift
        if self._is_news(run.id, shift, length.tolerance, arrival):
            usual = length.nearest(time - began, shift)
            now, self._told[run.id] = usual * math.exp(shift), abs(shift)
            finding = Finding(
                kind=self.name,
                time=arrival,
                watch=run.id,
                body=beginning,
                body_time=began,
                head=ending,
                key=None,
                message=f"{run.signal} has drifted: it has lately been {say_state(beginning)} for about "
                f"{say_duration(now)} at a time, {_change(now, usual)}",
                evidence={"lag": round(now, 3), "usual": usual},
            )
            desk.tell(finding)

    def _is_news(self, id_: str, shift: float, tolerance: float, time: float) -> bool:
        """Whether a shift is worth telling. One that has gone back ends its alert."""
        told = self._told.get(id_)
        if told is not None and abs(shift) < tolerance / 2:
            del self._told[id_]
            self.desk.recover(id_, None, time, any_key=True)
            return False
        return abs(shift) > (tolerance if told is None else told + _WORSE)


def _change(now: float, usual: float, slack: float = 0.0) -> str:
    share = abs(now - usual) / max(usual, slack)
    return (
        f"{share:.0%} {'longer' if now > usual else 'shorter'} than the {say_duration(usual)} that is normal"
    )


def _beginning_and_ending(thing: Thing) -> tuple[str, ...] | None:
    """Of a thing with two states, the shorter is its run unless their names say."""
    if len(thing.names) != 2 or thing.is_trouble:
        return None
    return tuple(sorted(thing.names, key=lambda name: (is_ending(name), thing.spells(name).values.sum())))
