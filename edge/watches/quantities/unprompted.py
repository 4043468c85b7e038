"""`unprompted`: the lag looking back. A head came without the body that nearly always goes before it."""

import math
from collections.abc import Collection, Iterator, Mapping

from msgspec.structs import replace

from edge_ne.edge.watches.alert import Finding, keyed
from edge_ne.edge.watches.base import NORMAL, Firing, Kind, Moment, Pending, TrainingData, Verdict
from edge_ne.edge.watches.evaluator import QUIET
from edge_ne.edge.watches.links import LAG, Link
from edge_ne.trainer.core.names import same_signal
from edge_ne.trainer.core.timetext import say_duration
from edge_ne.trainer.discovery.rules import rule_id
from edge_ne.trainer.discovery.steps import holds, is_idle_time
from edge_ne.trainer.limits.baseline import fit
from edge_ne.trainer.limits.cases import DEPENDABLE, FEWEST_CASES, SAMPLE
from edge_ne.trainer.limits.updating import learn

_NEARLY_ALWAYS = 0.98  # of the heads. Many things have more than one cause.


class BackLink(Link, frozen=True, kw_only=True):
    """Its baseline is of the lag from a head back to its body."""

    @staticmethod
    def id_of(*names: str) -> str:
        return f"u-{rule_id(*names)}"  # The same pair may be a link as well.


class Unprompted(Kind[BackLink]):
    name, title, quantity = "unprompted", "Unprompted", "lag"
    watch_type = BackLink
    is_keyed = True

    @classmethod
    def learn(cls, data: TrainingData, known: Mapping[str, BackLink]) -> Iterator[BackLink]:
        pool, options, watched = data.pool, data.options, set()
        for watch in known.values():
            cases = pool.cases_before(watch.body, watch.heads[0], watch.limit)
            if options.is_freezing and len(cases) >= 2 * FEWEST_CASES:
                continue
            if watch.id not in options.accepted and (
                baseline := learn(watch.id, watch.baseline, cases, LAG, options)
            ):
                watched.add(watch.heads[0])
                yield replace(watch, baseline=baseline)
        for _, body, head in sorted(_candidates(data)) if options.may_learn else ():
            if head in watched or same_signal(body, head):  # A state that repeats tells of no fault.
                continue
            cases = pool.cases_before(body, head)[-SAMPLE:]
            is_sure = len(cases) >= 2 * FEWEST_CASES and len(cases.answered) >= _NEARLY_ALWAYS * len(cases)
            if is_sure and holds(cases) and not is_idle_time(pool, body, head, cases):
                watched.add(head)
                baseline = fit(cases, options.allowance, LAG)
                yield BackLink(id=BackLink.id_of(body, head), names=(body, head), baseline=baseline)

    def hears(self, watch: BackLink) -> Collection[str]:
        return watch.heads

    def measure(self, watch: BackLink, moment: Moment) -> Verdict:
        (body, head), key, time = watch.names, moment.key, moment.time if moment.event else moment.since
        if time is None or (moment.event and (moment.event.historical or moment.event.name != head)):
            return None
        if not self._lacks_body(watch, key, time):
            return NORMAL
        if moment.event:  # The body may be on its way.
            due = time + self.matcher.grace_for(watch)
            is_waiting = moment.since is not None and not moment.firing
            return Pending(time, due) if due >= moment.now and not is_waiting else None
        if self.matcher.is_awaited(body, key) or not self.site.was_heard(body, time - watch.limit, time):
            return None if moment.firing else NORMAL
        baseline = watch.baseline
        kept, cases = baseline.cases - baseline.outliers, baseline.cases
        finding = Finding(
            head=head,
            subjects=(head, body),
            key=key,
            body=body,
            body_time=time,
            message=f"{keyed(head, key)} came without {body}, which went before it by about "
            f"{say_duration(baseline.usual)} in {kept:,} of {cases:,} healthy cases",
            evidence={"usual": baseline.usual, "limit": watch.limit, "answered": kept, "cases": cases},
            explained_by=(body,),
            since=time - watch.limit,
            rests_on=(body, head),
            excused_by=("away", "guests"),
        )
        return Firing(finding, expires=math.inf if key is None else moment.now + QUIET)

    def describe(self, watch: BackLink) -> str:
        return f"{watch.heads[0]} comes without {watch.body}"

    def _lacks_body(self, watch: BackLink, key: str | None, time: float) -> bool:
        """Whether the body is absent, or an earlier cycle's. One that is merely long ago is not."""
        if (body := self.site.last_until(watch.body, key, time + watch.leeway)) is None:
            return self.site.remembers(watch.body, time - (watch.baseline.wide or watch.limit))
        head = self.site.last_until(watch.heads[0], key, time - 0.001)
        return head is not None and body <= head < time - watch.limit


def _candidates(data: TrainingData) -> Iterator[tuple[float, str, str]]:
    for link in data.links.values():
        if not (link.pairing.one_each or link.pairing.cue):
            yield from ((link.baseline.bands[0].usual, link.body, head) for head in link.heads)
    for rule in data.rules:
        if rule.coverage >= DEPENDABLE and rule.support >= 2 * FEWEST_CASES and not rule.exact:
            (body, unit), (head, other) = map(data.pool.units.split, (rule.body, rule.head))
            yield (rule.lag, body, head) if unit == other else (rule.lag, rule.body, rule.head)
