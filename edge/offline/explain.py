"""Why a pair is, or is not, a rule."""

import math
from itertools import pairwise

import msgspec
import numpy as np

from edge_ne.edge.engine.state import State
from edge_ne.edge.engine.unheard import unknown_type
from edge_ne.edge.engine.watch_books import LINKS, watch_books
from edge_ne.edge.watches.watch import Link
from edge_ne.trainer.core.timetext import say_duration
from edge_ne.trainer.discovery.confirm import (
    MIN_SUPPORT,
    best_test,
    is_sizeable,
    least_surprise,
    propose_for_pair,
)
from edge_ne.trainer.discovery.counting import match
from edge_ne.trainer.discovery.evidence import Evidence, Test, Track
from edge_ne.trainer.discovery.rules import Rule, rule_id
from edge_ne.trainer.discovery.windows import Window, Windows
from edge_ne.trainer.limits.baseline import DEPENDABLE, FEWEST_CASES


class Bar(msgspec.Struct, frozen=True):
    """The bodies that a head followed by `low` to `high` seconds, and those that one preceded by as much."""

    low: float
    high: float
    after: int
    before: int


class Explanation(msgspec.Struct, frozen=True):
    body: str
    head: str
    rule: Rule | None
    reasons: list[str]
    curve: list[Bar]


def explain(state: State, body: str, head: str, bars: int = 24) -> Explanation:
    knowledge = state.knowledge
    rules = {rule.id: rule for rule in state.rules}
    rule = rules.get(rule_id(body, head))
    unknown = [unknown_type(name, knowledge.names()) for name in {body: 0, head: 0} if name not in knowledge]
    if unknown and not rule:
        return Explanation(body, head, None, unknown, [])
    windows = Windows(knowledge.settings)
    evidence = Evidence(Track.of(knowledge, body), Track.of(knowledge, head), knowledge)
    reasons = _about_rule(rule, rules, state) if rule else _why_not(evidence, windows, state)
    if not rule and (reverse := rules.get(rule_id(head, body))):
        reasons.append(f"It works the other way round: {reverse.sentence()}.")
    return Explanation(body, head, rule, reasons, _curve(evidence, windows, rule, bars))


def _about_rule(rule: Rule, rules: dict[str, Rule], state: State) -> list[str]:
    reasons = [f"{rule.sentence()}."]
    reasons += [
        f"Check its spelling: {unknown_type(name, state.knowledge.names())}." for name in rule.unheard
    ]
    if not rule.manual:
        reasons.append(f"That is {rule.lift:.3g} times what chance gives (p = {rule.p_value:.1g}).")
    if original := rules.get(rule.folded_into or ""):
        reasons.append(f"It is folded into {original.body} → {original.head}, which says nearly the same.")
    if rule.mark:
        why = f"it runs through {rule.via}" if rule.via else "both are states of one thing"
        reasons.append(f"It ranks low because {why}.")
    if rule.muted:
        reasons.append("It is muted, so it raises no expectation and no alert.")
    elif rule.manual or rule.pinned:
        reasons.append("It alerts whatever the budget.")
    elif link := watch_books(state.ledger)[LINKS].get(rule.id):
        reasons.append(_limits_of(link))
    elif rule.is_dependable:
        reasons.append("It does not alert: nearer rules watch its head, or it is only the wait for a cycle.")
    else:
        reasons.append(
            f"It does not alert: that takes {FEWEST_CASES} cases, {DEPENDABLE:.0%} answered, or a pin."
        )
    return reasons


def _limits_of(link: Link) -> str:
    baseline = link.baseline
    otherwise = "not at all" if baseline.wide is None else f"after {say_duration(baseline.wide)}"
    return (
        f"It alerts after {say_duration(baseline.limit)} if the budget has room for its "
        f"{baseline.cost:.2g} false alerts a day, and otherwise {otherwise}."
    )


def _why_not(evidence: Evidence, windows: Windows, state: State) -> list[str]:
    body, head, knowledge = evidence.body, evidence.head, state.knowledge
    if body.name == head.name:
        return [
            "A rule takes two different types. `rules --routines` lists the types that keep to the clock."
        ]
    forgotten = rule_id(body.name, head.name) in knowledge.forgotten_pairs
    reasons = ["This rule was forgotten, so only events since then count."] * forgotten
    if scarce := [track for track in (body, head) if len(track) < MIN_SUPPORT]:
        return reasons + [
            f"{track.name} has come {len(track)} times, with bursts merged, and a rule takes {MIN_SUPPORT}."
            for track in scarce
        ]
    if body.keyed != head.keyed:
        return [*reasons, "Only one of the two has keys, and events pair only within a key."]
    proposed = propose_for_pair(evidence, windows)
    if not proposed:
        limit = say_duration(knowledge.settings.max_lag)
        return [
            *reasons,
            f"No lag up to {limit} stands out: {head.name} is no more common after {body.name}.",
        ]
    needed = least_surprise(
        sum(knowledge.events_of(name) >= MIN_SUPPORT for name in knowledge.names()), windows
    )
    tests = [evidence.test(window) for window in proposed]
    test = best_test(evidence, proposed, windows, needed) or max(tests, key=lambda test: test.surprise)
    return [*reasons, _counted(test), _verdict(test, needed)]


def _counted(test: Test) -> str:
    window = f"{say_duration(test.window.low / 1000)} to {say_duration(test.window.high / 1000)}"
    return (
        f"In the best window, {window}, {test.support} of {test.bodies} were answered. "
        f"Going by {test.by or 'the rest'}, chance gives {test.chance * test.bodies:.1f}."
    )


def _verdict(test: Test, needed: float) -> str:
    if not is_sizeable(test):
        return "That is too close to chance to be a rule. Two things that keep to the clock look like this."
    if test.surprise < needed or test.support < MIN_SUPPORT:
        return (
            f"That could be luck (p = {math.exp(-test.surprise):.1g}; among this many pairs a rule takes "
            f"{math.exp(-needed):.0g}). More events may settle it."
        )
    return "That passes, so either the latest bodies went unanswered or the next scan will list it."


def _curve(evidence: Evidence, windows: Windows, rule: Rule | None, bars: int) -> list[Bar]:
    """Bars of equal width on a log scale: around the rule's window, or else over all lags."""
    span = Window(10 * windows.shortest, windows.longest, broad=True)
    if rule:
        span = Window(
            max(round(rule.lag_low * 400), span.low // 2),
            max(round(rule.lag_high * 2500), 4 * span.low),
            True,
        )
    edges = np.unique(np.geomspace(span.low, span.high, bars + 1).astype(np.int64)).tolist()
    edges[0] = edges[0] if edges[0] > 10 * windows.shortest else 1

    def count(low: int, high: int) -> int:
        return int((match(evidence.body.positions, evidence.head.positions, low, high) >= 0).sum())

    return [
        Bar(low / 1000, high / 1000, count(low, high - 1), count(1 - high, -low))
        for low, high in pairwise(edges)
    ]
