"""Changing the model under a state's learning, and keeping its own rules apart from the model's."""

from collections.abc import Iterable, Mapping
from typing import Any

from msgspec.structs import replace

from edge_ne.edge.engine.commands import SwitchModel, SwitchStudent
from edge_ne.edge.engine.state import Site, State
from edge_ne.edge.engine.watch_tables import Carried, levels_table, read_carried, watch_tables
from edge_ne.edge.ledger import Table
from edge_ne.edge.watches.links import LINKS, Link
from edge_ne.edge.watches.quantities.novelty import Novel
from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.core.settings import MAX_DURATION
from edge_ne.trainer.core.timetext import LATEST
from edge_ne.trainer.core.units import Units
from edge_ne.trainer.discovery.confirm import outweighs
from edge_ne.trainer.discovery.rules import Rule, rule_id
from edge_ne.trainer.limits.cases import FEWEST_CASES
from edge_ne.trainer.memory.overlap import Model


class OvertakenError(EdgeNeError):
    """A switch has not begun, because events have made its checks out of date."""


def switch_model(state: State, switch: SwitchModel) -> None:
    knowledge, site, own = state.knowledge, state.site, own_rules(state)
    installed, model = switch.installed, switch.model
    if model and model.settings != knowledge.settings:
        if knowledge.has_sums:
            raise OvertakenError("the device has meanwhile learned under settings other than the model's")
        knowledge.take_settings(model.settings)
        site.previous_model = None
    elif switch.back:
        site.previous_model = None
    elif any(each and each.version for each in (installed, site.model)):  # One fit just replaces another.
        site.previous_model = site.model
    site.model, knowledge.model, knowledge.overlap = installed, model, switch.overlap
    site.lost_model = None
    site.floor, site.provider = max(site.floor, installed.version if installed else 0), switch.scorer.provider
    rows = model.rows if model and switch.back else {}
    knowledge.forgotten_types = {name for name in knowledge.forgotten_types if name in rows}
    if model and model.sequences.get(knowledge.own.id, 0) > knowledge.own.sequence:
        knowledge.fork()  # The state was restored from a backup, and must not count those numbers again.
    _join_rules(state, own)
    if not installed or installed.version:  # A fit brings nothing that the state does not have.
        _take_watches(state, model)


def _take_watches(state: State, model: Model | None) -> None:
    """A frozen model's watches and levels replace the state's own. Any other's only fill the gaps."""
    site, tables = state.site, watch_tables(state.ledger)
    carried, watches = read_carried(model.watches) if model and model.watches else (Carried(), {})
    for kind, table in tables.items():
        _bring(table, {each.id: each for each in watches.get(kind, ())}, overrule=carried.frozen)
    _bring(levels_table(state.ledger), carried.levels, overrule=carried.frozen)
    frozen_by_owner = site.frozen and not site.frozen_by_model
    site.frozen, site.frozen_by_model = (
        frozen_by_owner or carried.frozen,
        carried.frozen and not frozen_by_owner,
    )
    site.units = tuple(dict.fromkeys((*site.units, *carried.units)))
    if not site.frozen:
        tables[Novel.name].clear()
    elif vocabulary := tables[Novel.name].get(Novel.name):  # What has been heard here is not new here.
        split = Units(site.units).split
        heard = {split(name)[0] for name in state.knowledge.own.histories} if carried.frozen else set()
        tables[Novel.name][Novel.name] = replace(vocabulary, known=vocabulary.known | heard)


def _bring(table: Table[str, Any], rows: Mapping[str, Any], *, overrule: bool) -> None:
    own = {id_: each for id_, each in table.items() if not each.brought}
    brought = {id_: replace(each, brought=True) for id_, each in rows.items()}
    table.replace_all(own | brought if overrule else brought | own)


def link_stated_rules(state: State) -> None:
    """Watch the rules that came without links by their own windows, until there are cases to fit to."""
    site, model, links = state.site, state.knowledge.model, watch_tables(state.ledger)[LINKS]
    brought = {rule.id for rule in learned_rules(model)} if model and not model.watches else set()
    for rule in state.learned:
        lacks_cases = rule.id in brought and state.knowledge.events_of(rule.body) <= FEWEST_CASES
        if rule.is_dependable and rule.id not in links and (lacks_cases or not site.has_links):
            links[rule.id] = replace(Link.stated_by(rule), brought=lacks_cases)
    site.has_links = True


def switch_student(site: Site, switch: SwitchStudent) -> None:
    site.student, site.previous_student = switch.installed, None if switch.back else site.student
    site.floor = max(site.floor, switch.installed.version if switch.installed else 0)


def is_sound(rule: Rule) -> bool:
    """Whether a rule from elsewhere is one that discovery could have found."""
    return (
        rule.id == rule_id(*rule.names)
        and 0.001 <= rule.lag_low <= rule.lag <= rule.lag_high <= 2 * MAX_DURATION
        and 0 <= rule.support <= rule.bodies < 2**53
        and all(
            0 <= each <= 1 for each in (rule.confidence, rule.coverage, rule.general_confidence, rule.p_value)
        )
        and 0 <= rule.lift < float("inf")
        and -LATEST < rule.since <= rule.until < LATEST
    )


def learned_rules(model: Model | None) -> list[Rule]:
    """A model's rules, but for those written by hand, which belong to one site's config."""
    return [rule for rule in model.rules if not rule.manual] if model else []


def own_rules(state: State) -> list[Rule]:
    """The rules that the state would hold without its model."""
    brought = {_count(rule) for rule in learned_rules(state.knowledge.model)}
    rules = (state.shared_rules.get(rule.id) if _count(rule) in brought else rule for rule in state.learned)
    return [rule for rule in rules if rule]


def _join_rules(state: State, own: Iterable[Rule]) -> None:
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
    state.shared_rules = {rule.id: mine[rule.id] for rule in theirs if rule.id in mine}


def _count(rule: Rule) -> tuple[object, ...]:
    """What changes once a rule has been counted again, on the state's own events."""
    return rule.id, rule.lag, rule.support, rule.bodies, rule.since, rule.until
