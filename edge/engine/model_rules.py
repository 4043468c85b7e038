"""Keeping a state's own rules apart from those that its model brought."""

from collections.abc import Iterable

from edge_ne.edge.engine.state import State
from edge_ne.edge.storage.store import Store
from edge_ne.export.model import ModelFile
from edge_ne.trainer.core.settings import MAX_DURATION
from edge_ne.trainer.discovery.confirm import outweighs
from edge_ne.trainer.discovery.rules import Rule, rule_id

LATEST = 1e11
"""Epoch seconds, in the year 5138."""

_SHARED = "shared_rules"  # The state's own version of each rule that its model has too.


def is_sound(rule: Rule) -> bool:
    """Whether a rule from elsewhere is one that discovery could have found."""
    return (
        rule.id == rule_id(rule.body, rule.head)
        and 0.001 <= rule.lag_low <= rule.lag <= rule.lag_high <= 2 * MAX_DURATION
        and 0 <= rule.support <= rule.bodies < 2**53
        and all(
            0 <= each <= 1 for each in (rule.confidence, rule.coverage, rule.general_confidence, rule.p_value)
        )
        and 0 <= rule.lift < float("inf")
        and -LATEST < rule.since <= rule.until < LATEST
    )


def learned_rules(model: object) -> list[Rule]:
    """A model's rules, but for those written by hand, which belong to one site's config."""
    return [rule for rule in model.rules if not rule.manual] if isinstance(model, ModelFile) else []


def own_rules(store: Store, state: State) -> list[Rule]:
    """The rules that the state would hold without its model."""
    brought = {_count(rule) for rule in learned_rules(state.knowledge.model)}
    shared: dict[str, Rule] = store.get(_SHARED, dict[str, Rule], {})
    rules = (shared.get(rule.id) if _count(rule) in brought else rule for rule in state.learned)
    return [rule for rule in rules if rule]


def join_rules(store: Store, state: State, own: Iterable[Rule]) -> None:
    """Hold these rules and the model's, choosing between two of a pair as discovery would."""
    knowledge, mine = state.knowledge, {rule.id: rule for rule in own}
    theirs = [
        rule
        for rule in learned_rules(knowledge.model)
        if 1000 * rule.since >= knowledge.forgotten_pairs.get(rule.id, -1000 * LATEST)
        and not {rule.body, rule.head} & knowledge.forgotten_types
    ]
    pinned = {rule.id: rule for rule in state.learned if rule.id in state.site.controls.pinned}
    stronger = {rule.id: rule for rule in theirs if rule.id not in mine or outweighs(rule, mine[rule.id])}
    state.learned = list((pinned | mine | stronger).values())
    store.put(_SHARED, {rule.id: mine[rule.id] for rule in theirs if rule.id in mine})


def _count(rule: Rule) -> tuple[object, ...]:
    """What changes once a rule has been counted again, on the state's own events."""
    return rule.id, rule.lag, rule.support, rule.bodies, rule.since, rule.until
