"""`silent`: the gap since a sensor was heard, by the wall's clock or by the activity of its witnesses."""

import math
from collections.abc import Iterator, Mapping
from typing import Annotated

import msgspec
import numpy as np

from edge_ne.edge.watches.alert import Finding
from edge_ne.edge.watches.base import NORMAL, Firing, Kind, Moment, Pending, TrainingData, Verdict
from edge_ne.edge.watches.watch import Limited, Name
from edge_ne.trainer.core.names import parse_name
from edge_ne.trainer.core.timetext import LATEST, say_duration
from edge_ne.trainer.discovery.rules import rule_id
from edge_ne.trainer.habits.life import SLOT
from edge_ne.trainer.habits.things import Thing
from edge_ne.trainer.habits.witnesses import MOST_WITNESSES, silence, slots_of
from edge_ne.trainer.limits.bands import MARGIN, is_narrow
from edge_ne.trainer.limits.baseline import FAR, Shape
from edge_ne.trainer.limits.cases import FEWEST_CASES, Cases
from edge_ne.trainer.limits.updating import learn

REPORTS_LOST = 2.5
"""Gaps between reports that may pass. One report may always be lost."""

_BY_WITNESSES = Shape(floor=7, of_people=True)  # A silence with a chance over e⁻⁷ is not worth a word.
_SHORTEST = 60  # seconds

_Weight = Annotated[float, msgspec.Meta(gt=0, le=100)]


class Gap(Limited, frozen=True, kw_only=True):
    """With no `witnesses`, its limit is in seconds.

    Attributes:
        longest_rest: In seconds.
        pace: What a second adds to its silence, on average.
    """

    witnesses: Annotated[dict[Name, _Weight], msgspec.Meta(max_length=MOST_WITNESSES)] = msgspec.field(
        default_factory=dict
    )
    longest_rest: Annotated[float, msgspec.Meta(ge=0, le=LATEST)] = 0.0
    pace: _Weight = 1.0


class Silent(Kind[Gap]):
    name, title, quantity = "silent", "Silent", "gap"
    watch_type = Gap
    is_lasting = always_waits = True

    @classmethod
    def fit(cls, data: TrainingData, thing: Thing, old: Mapping[str, Gap]) -> Iterator[Gap]:
        id_, times, inventory = rule_id(cls.name, thing.signal), thing.onsets, data.inventory
        if not len(times):
            return
        known, kept = old.get(id_), thing.was_ordinary(times[:-1], times[1:])
        gaps = Cases.of(times[:-1][kept], np.diff(times)[kept])
        if (known and not known.witnesses) or (_is_steady(gaps) and inventory.signs.isdisjoint(thing.names)):
            shape = Shape(
                floor=max(REPORTS_LOST * float(np.median(gaps.values)) if len(gaps) else 0, _SHORTEST)
            )
            before = known.baseline if known and not known.witnesses else None
            baseline = learn(id_, before, gaps, shape, data.options)
            if baseline and not _is_a_step(data, thing):
                yield Gap(id=id_, names=thing.names, baseline=baseline, longest_rest=baseline.longest)
        elif weights := inventory.witnesses.weights(thing):
            rests = inventory.witnesses.rests(thing, weights)
            baseline, pace = (
                data.baseline(id_, known, rests, _BY_WITNESSES),
                inventory.witnesses.pace(weights),
            )
            if baseline and pace:
                healthy = np.isin(gaps.times, rests.times[rests.values <= baseline.limit])
                longest = round(float(gaps.values[healthy].max(initial=0)), 3)
                yield Gap(
                    id=id_,
                    names=thing.names,
                    baseline=baseline,
                    witnesses=weights,
                    pace=pace,
                    longest_rest=longest,
                )

    def measure(self, watch: Gap, moment: Moment) -> Verdict:
        if moment.event:
            return NORMAL if moment.firing else None
        site, now, since = self.site, moment.now, moment.since or moment.now
        last, head = max((site.latest(each), each) for each in watch.names)
        start = site.heard_since(head, max(last, since), now)
        slots = {}
        if watch.witnesses:
            start = site.at_home_since(start, now)
            if now < (soonest := start + watch.longest_rest / FAR):
                return Pending(since, max(soonest, now + SLOT))
            heard = {each: site.onsets(each, start) for each in watch.witnesses}
            # A rest that is longer than any before needs less of the witnesses' word, and a short one more.
            length = min((now - start) / max(MARGIN * watch.longest_rest, 1), FAR)
            amount = float(silence(watch.witnesses, heard, start, now).sum())
            if amount * length < watch.limit:
                wait = _slots_until_limit(watch, amount, now - start)
                return Pending(since, math.ceil(now / SLOT + max(wait, 1)) * SLOT)
            slots = {each: slots_of(times) for each, times in heard.items()}
        elif now < start + watch.limit:
            return Pending(since, start + watch.limit)
        last = last if last > -math.inf else start
        message = f"{watch.signal} has not been heard for {say_duration(now - last)}"
        evidence: dict[str, float | str] = {"silent_for": round(now - last, 3), "longest": watch.longest_rest}
        if slots:
            witness = max(slots, key=lambda name: len(slots[name]) * watch.witnesses[name])
            evidence |= {"witness": witness, "witness_times": len(slots[witness])}
            message += f", though {parse_name(witness).signal} has been, {len(slots[witness]):,} times; they "
            message += f"usually go together, and its longest rest was {say_duration(watch.longest_rest)}"
        else:
            message += f"; it usually reports within {say_duration(watch.baseline.usual)}"
        groups = self.matcher.graph.groups
        linked = [name for name, group in groups.items() if not slots and group == groups.get(head)]
        finding = Finding(
            head=head,
            subjects=watch.names,
            body=head,
            body_time=last,
            message=message,
            evidence=evidence,
            unsound=watch.names,
            explained_by=tuple(linked),
            since=last,
            group=None if slots else self.name,  # Reporters that stop together have one cause.
        )
        return Firing(finding)

    def describe(self, watch: Gap) -> str:
        wait = say_duration(watch.limit / watch.pace)
        return (
            f"not heard through about {wait} of ordinary activity"
            if watch.witnesses
            else f"not heard for {wait}"
        )

    def recovery(self, watch: Gap, finding: Finding, moment: Moment) -> str:
        return f"{watch.signal} has been heard again"


def _slots_until_limit(watch: Gap, amount: float, seconds: float) -> float:
    """The fewest after which amount times length could reach the limit, since both grow as it waits."""
    surest = max(watch.witnesses.values())
    added, passed = amount / surest + 1, seconds / SLOT
    needed = watch.limit / surest * MARGIN * watch.longest_rest / SLOT
    both = (math.sqrt((added - passed) ** 2 + 4 * needed) - added - passed) / 2
    return max(both, (watch.limit / FAR - amount) / surest)


def _is_steady(gaps: Cases) -> bool:
    """A machine may stop at night, so only a clock's precision is believed within the first day."""
    if len(gaps) < FEWEST_CASES:
        return False
    ordered = np.sort(gaps.values)
    is_even = ordered[-2] <= FAR**2 * ordered[3 * len(ordered) // 4]  # The longest may have been a fault.
    return bool(is_even and (gaps.days >= 1 or is_narrow(ordered, 0)))


def _is_a_step(data: TrainingData, thing: Thing) -> bool:
    """A step of a machine that does not come is `overdue`, and much sooner."""
    shared = {data.pool.units.split(name)[0] for name in thing.names}
    links = data.links.values()
    return any(
        each.baseline.precise and each.body not in shared and shared & set(each.heads) for each in links
    )
