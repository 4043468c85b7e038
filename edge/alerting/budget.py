"""Which rules may alert, and how sure their expectations are."""

import math
from collections.abc import Iterable, Mapping

from edge_ne.edge.engine.state import Record
from edge_ne.trainer.core.timetext import DAY
from edge_ne.trainer.discovery.rules import Rule

DEPENDABLE = 0.9
FEWEST_BODIES = 20
SHORTEST_AVERAGE_DAYS = 7

_COUNT_WORTH = 15  # A rule's own count was fitted to the past, so it soon yields to its record.
_RECORD_FADES = 0.98
_LAPSES_KEPT = 100
_FEWEST_UNSEEN, _MOST_UNSEEN = 0.25, 2.0


def record_for(rule: Rule, records: Mapping[str, Record]) -> Record:
    record = records.get(rule.id)
    return record if record and 0.8 < rule.lag / record.lag < 1.25 else Record(rule.lag)


def note_outcome(record: Record, *, hit: bool, lapsed_body: float | None = None) -> None:
    record.trials = record.trials * _RECORD_FADES + 1
    record.hits = record.hits * _RECORD_FADES + hit
    if lapsed_body is not None:
        record.lapses = [*record.lapses[1 - _LAPSES_KEPT :], lapsed_body]


def probability(rule: Rule, record: Record) -> float:
    """That the head comes in the window: the rule's count, corrected by how it has done since."""
    counted = DEPENDABLE if rule.manual else (rule.support + 0.5) / (rule.bodies + 1.5)
    return (record.hits + _COUNT_WORTH * counted) / (record.trials + _COUNT_WORTH)


def false_alerts_a_day(rule: Rule, record: Record) -> float:
    """How often it would have alerted, with some misses added for those not yet seen.

    A window is fitted to the lags so far, which hides misses, and more so where lags have a long tail.
    The rate is taken over at least a week, so that a young rule with a clean record may alert.
    """
    lapses = sum(time >= rule.since for time in record.lapses)
    unseen = min(max(math.log(rule.lag_high / rule.lag), _FEWEST_UNSEEN), _MOST_UNSEEN)
    days = max((rule.until - rule.since) / DAY, SHORTEST_AVERAGE_DAYS)
    return (max(rule.bodies - rule.support, lapses) + unseen) / days


def is_dependable(rule: Rule) -> bool:
    return rule.bodies >= FEWEST_BODIES and rule.confidence >= DEPENDABLE


def choose_alerting(rules: Iterable[Rule], records: Mapping[str, Record], budget: float) -> set[str]:
    """The ids of the rules that may alert: the owner's, then the cheapest dependable ones that fit."""
    audible = [rule for rule in rules if not rule.muted]
    chosen = {rule.id for rule in audible if rule.manual or rule.pinned}
    costs = sorted(
        (rule.folded_into is not None, false_alerts_a_day(rule, record_for(rule, records)), rule.id)
        for rule in audible
        if rule.id not in chosen and is_dependable(rule)
    )
    for _, cost, id_ in costs:
        if cost <= budget:
            budget -= cost
            chosen.add(id_)
    return chosen
