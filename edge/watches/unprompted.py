"""`unprompted`: a head came without the body that nearly always goes before it."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

import msgspec
from msgspec.structs import replace

from edge_ne.edge.alerting.alerts import Finding, keyed
from edge_ne.edge.alerting.budget import Offer
from edge_ne.edge.watches import plots
from edge_ne.edge.watches.contract import Desk, Kind, Lesson
from edge_ne.edge.watches.watch import Link
from edge_ne.trainer.core.events import Event
from edge_ne.trainer.core.names import is_trouble, same_signal
from edge_ne.trainer.core.timetext import say_duration
from edge_ne.trainer.discovery.rules import rule_id
from edge_ne.trainer.discovery.steps import holds, is_idle_time
from edge_ne.trainer.limits.baseline import DEPENDABLE, FEWEST_CASES, SAMPLE, fit_baseline

_PREFIX = "u-"  # The same pair may be a link as well.
_NEARLY_ALWAYS = 0.98
_FEWEST_HEADS = 2 * FEWEST_CASES


class Unprompted(Kind[Link]):
    """Its watches are links read backwards: the baseline is of the lag from a head back to its body."""

    name = "unprompted"
    title = "Unprompted"
    ending = "cleared"
    watch_type = Link
    excused_by = ("away", "guests")
    plot = staticmethod(plots.lags_back)

    def __init__(self, desk: Desk) -> None:
        super().__init__(desk)
        self._missed = desk.book("missed", int)
        self._watches: Mapping[str, Link] = {}
        self._by_head: dict[str, list[Link]] = {}

    @classmethod
    def learn(cls, lesson: Lesson, known: Mapping[str, Link]) -> Iterator[Link]:
        pool, terms, watched = lesson.pool, lesson.terms, set()
        for watch in known.values():
            cases = pool.cases_before(watch.body, watch.heads[0], watch.baseline.limit)
            if terms.is_freezing and len(cases) >= _FEWEST_HEADS:
                continue
            if baseline := terms.keep_up(watch.id, watch.baseline, cases):
                watched.add(watch.heads[0])
                yield replace(watch, baseline=baseline)
        for _, body, head in sorted(_candidates(lesson)) if terms.may_learn else ():
            if head in watched or same_signal(body, head):  # A state that repeats tells of no fault.
                continue
            if is_trouble(body):
                continue
            cases = pool.cases_before(body, head)[-SAMPLE:]
            sure = len(cases) >= _FEWEST_HEADS and len(cases.answered) >= _NEARLY_ALWAYS * len(cases)
            if sure and holds(cases) and not is_idle_time(pool, body, head, cases):
                watched.add(head)
                baseline = fit_baseline(cases, terms.allowance)
                yield Link(id=_PREFIX + rule_id(body, head), names=(body, head), baseline=baseline)

    def offer(self, watches: Mapping[str, Link]) -> Iterator[Offer]:
        return (
            Offer(watch.baseline.cost, watch.id) for watch in watches.values() if not watch.baseline.tolerant
        )

    def arm(self, watches: Mapping[str, Link], chosen: Collection[str], reserved: float) -> None:
        self._watches, by_head = (
            {id_: each for id_, each in watches.items() if id_ in chosen},
            defaultdict(list),
        )
        for watch in self._watches.values():
            by_head[watch.heads[0]].append(watch)
        self.hears = self._by_head = dict(by_head)
        for id_ in [id_ for id_ in self._missed if id_ not in watches]:
            del self._missed[id_]

    def on_event(self, event: Event, time: float, arrival: float) -> None:
        for watch in () if event.historical else self._by_head[event.name]:
            if not self._lacks_body(watch, event.key, time):
                self.desk.recover(watch.id, event.key, arrival)
            elif (due := time + self.desk.grace_for(watch)) >= arrival:  # The body may be on its way.
                self.desk.set_timer(msgspec.json.encode([watch.id, event.key, time]).decode(), due)

    def on_timer(self, name: str, time: float) -> None:
        id_, key, head_time = msgspec.json.decode(name, type=tuple[str, str | None, float])
        if not (watch := self._watches.get(id_)) or not self._lacks_body(watch, key, head_time):
            return
        baseline, (body, head) = watch.baseline, watch.names
        if self.desk.is_awaited(body, key) or not self.desk.was_heard(
            body, head_time - baseline.limit, head_time
        ):
            return
        earlier, self._missed[id_] = self._missed.get(id_, 0), self._missed.get(id_, 0) + 1
        kept, cases, usual = (
            baseline.cases - baseline.strays,
            baseline.cases + earlier,
            baseline.bands[-1].usual,
        )
        finding = Finding(
            kind=self.name,
            time=time,
            watch=id_,
            body=body,
            head=head,
            key=key,
            body_time=head_time,
            subjects=(head, body),
            message=f"{keyed(head, key)} came without {body}, which went before it by about "
            f"{say_duration(usual)} in {kept:,} of {cases:,} cases",
            evidence={"usual": usual, "limit": baseline.limit, "answered": kept, "cases": cases},
            depends_on=(body,),
            rests_on=(body, head),
            since=head_time - baseline.limit,
        )
        self.desk.tell(finding)

    def _lacks_body(self, watch: Link, key: str | None, time: float) -> bool:
        """Whether the body is absent, or an earlier cycle's. One that is merely long ago is not."""
        baseline, body = watch.baseline, self.desk.last_time(watch.body, key, time + watch.leeway)
        if body is None:
            return self.desk.remembers(watch.body, time - (baseline.wide or baseline.limit))
        head = self.desk.last_time(watch.heads[0], key, time - 0.001)
        return head is not None and body <= head < time - baseline.limit


def _candidates(lesson: Lesson) -> Iterator[tuple[float, str, str]]:
    for link in lesson.links.values():
        yield from (
            (link.baseline.bands[0].usual, link.body, head)
            for head in link.heads
            if not (link.pairing.one_each or link.pairing.cue)
        )
    for rule in lesson.rules:
        if rule.coverage >= DEPENDABLE and rule.support >= _FEWEST_HEADS and not rule.exact:
            (body, unit), (head, other) = map(lesson.pool.units.split, (rule.body, rule.head))
            yield (rule.lag, body, head) if unit == other else (rule.lag, rule.body, rule.head)
