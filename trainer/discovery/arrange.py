"""Making a list of rules read well: best first, near-copies folded, the obvious ones marked."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from edge_ne.trainer.core.names import same_signal
from edge_ne.trainer.discovery.rules import Rule

Distance = Callable[[str, str], float]
"""The seconds within which most onsets of the first type have one of the second."""


def merit(rule: Rule) -> float:
    """A cautious estimate of the share of bodies that are answered beyond chance."""
    cautious = (rule.support - math.sqrt(rule.support * (1 - rule.confidence) + 1)) / (rule.bodies + 2)
    return cautious * (1 - 1 / max(rule.lift, 1))


def rank(rule: Rule) -> tuple[bool, bool, bool, float, str]:
    """The key that sorts rules: the owner's, the best, the marked ones, and last the folded ones."""
    return not rule.manual, rule.folded_into is not None, rule.mark is not None, -merit(rule), rule.id


def arrange(rules: Iterable[Rule], distance: Distance, tick: float) -> list[Rule]:
    """The rules in order, with `folded_into`, `mark` and `via` filled in."""
    ranked = sorted(rules, key=lambda rule: (same_signal(rule.body, rule.head), -merit(rule), rule.id))
    folds = _folds(ranked, distance, tick)
    heads_of: dict[str, dict[str, Rule]] = defaultdict(dict)
    for rule in ranked:
        heads_of[rule.body][rule.head] = rule
    arranged = []
    for rule in ranked:
        via = None if same_signal(rule.body, rule.head) else _via(rule, heads_of, tick)
        mark = "same_source" if same_signal(rule.body, rule.head) else "chain" if via else None
        arranged.append(replace(rule, folded_into=folds.get(rule.id), mark=mark, via=via))
    return sorted(arranged, key=rank)


def _nearness(rule: Rule, tick: float) -> float:
    """Two events closer than this are the same moment, on the scale of the rule."""
    return max(2 * tick, rule.lag / 10)


def _folds(ranked: list[Rule], distance: Distance, tick: float) -> dict[str, str]:
    """For each near-copy, the best rule of its family.

    A rule copies a better one if they share one end, and its other end comes with the better one's.
    """
    folds: dict[str, str] = {}
    by_body: dict[str, list[Rule]] = defaultdict(list)
    by_head: dict[str, list[Rule]] = defaultdict(list)
    for rule in ranked:
        near = _nearness(rule, tick)
        rivals = [(better, rule.head, better.head) for better in by_body[rule.body]]
        rivals += [(better, rule.body, better.body) for better in by_head[rule.head]]
        for better, own_end, other_end in rivals:
            if abs(better.lag - rule.lag) > 2 * near:
                continue
            family, apart = folds.get(better.id, better.id), distance(own_end, other_end)
            # Where there are no onsets to measure, as under a pushed model, the fold stays as it came.
            if apart <= near or (math.isinf(apart) and rule.folded_into == family):
                folds[rule.id] = family
                break
        by_body[rule.body].append(rule)
        by_head[rule.head].append(rule)
    return folds


def _via(rule: Rule, heads_of: dict[str, dict[str, Rule]], tick: float) -> str | None:
    """A type B such that A→B and B→C account for both the lag and the confidence of A→C."""
    near = _nearness(rule, tick)
    for middle, first in heads_of[rule.body].items():
        second = heads_of.get(middle, {}).get(rule.head)
        if (
            second
            and min(first.lag, second.lag) > near
            and abs(first.lag + second.lag - rule.lag) <= 2 * near
            and first.confidence * second.confidence >= 0.8 * rule.confidence
        ):
            return middle
    return None
