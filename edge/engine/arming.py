"""From all that could be watched to what is, under the budget and the owner's controls."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

from msgspec.structs import replace

from edge_ne.edge.alerting.budget import Offer
from edge_ne.edge.alerting.controls import Controls
from edge_ne.edge.engine.linking import components
from edge_ne.edge.watches.outcomes import Pair
from edge_ne.edge.watches.watch import Link, Watch
from edge_ne.trainer.core.names import is_trouble, same_signal
from edge_ne.trainer.core.units import UNIT, Unit
from edge_ne.trainer.discovery.rules import Rule
from edge_ne.trainer.limits.ceiling import Ceiling

_Watch = TypeVar("_Watch", bound=Watch)
_MOST_UPSTREAM = 64


def for_units(watches: Mapping[str, _Watch], units: Collection[Unit]) -> Iterator[_Watch | Link]:
    """Each unit's copy of what its peers have taught, unless it has its own, and the rest as they are."""
    for watch in watches.values():
        if isinstance(watch, Link) and UNIT in watch.body:
            copies = (watch.for_unit(unit) for unit in units if watch.body.startswith(unit[0]))
            yield from (each for each in copies if each.id not in watches)
        else:
            yield watch


def is_named(watch: Watch, chosen: set[str]) -> bool:
    return not chosen.isdisjoint((watch.id, *watch.names))


def is_wanted(link: Link, controls: Controls, stuck: Mapping[str, Ceiling], *, lived_in: bool) -> bool:
    """Nobody waits for trouble. And how long people leave a thing on is for `stuck` to judge."""
    baseline, is_spell = link.baseline, False
    if (ceiling := stuck.get(link.body)) and same_signal(*link.names[:2]):
        # A sensor that flickers looks precise for a sitting, where its longer record knows better.
        was_longer = any(time < baseline.began and size > baseline.limit for time, size in ceiling.peaks)
        is_spell = baseline.has_long_tail or (lived_in and (was_longer or not baseline.precise))
    return is_named(link, controls.pinned) or not (is_spell or all(map(is_trouble, link.heads)))


def offers(links: Iterable[Link]) -> Iterator[Offer]:
    """What it would cost to hold each link to its bands."""
    for link in links:
        if not (link.baseline.tolerant and link.baseline.strays):
            yield Offer(link.baseline.cost, link.id)


def armed_links(
    links: Mapping[str, Link],
    rules: Sequence[Rule],
    controls: Controls,
    chosen: Collection[str],
    budget: float,
    signs: Collection[str],
) -> dict[str, Link]:
    """The owner's, those that the budget pays for, and with wider limits the rest that wait on no person."""
    armed = {}
    for id_, link in links.items():
        if id_ in chosen or is_named(link, controls.pinned):
            armed[id_] = link
        elif link.heads[0] in signs or (signs and same_signal(*link.names[:2])):
            continue
        elif budget and (wider := link.baseline.widened()) and _means_something(link, wider.limit):
            armed[id_] = replace(link, baseline=wider, pairing=replace(link.pairing, one_each=False))
    stated = (rule for rule in rules if rule.manual or (rule.pinned and rule.id not in armed))
    return armed | {rule.id: Link.stated_by(rule) for rule in stated}


def _means_something(link: Link, limit: float) -> bool:
    """A state may last any time. But past its body's next turn, nobody can say whose a head is."""
    return link.keyed or limit < link.baseline.cycle or same_signal(link.body, link.heads[0])


def pairs(rules: Sequence[Rule], links: Mapping[str, Link]) -> list[Pair]:
    by_id = {rule.id: rule for rule in rules}
    return [Pair.of(by_id.get(id_), links.get(id_)) for id_ in {**by_id, **links}]


class Graph:
    """How the armed links hang together."""

    def __init__(self, links: Collection[Link] = ()) -> None:
        self.groups = components(link.names for link in links)
        self._bodies: dict[str, list[str]] = defaultdict(list)
        self._upstream: dict[str, tuple[str, ...]] = {}
        for link in links:
            for head in link.heads:
                self._bodies[head].append(link.body)

    def leading_to(self, name: str) -> tuple[str, ...]:
        if name not in self._upstream:
            found = [name]
            for each in found:
                found += [body for body in self._bodies.get(each, ()) if body not in found]
                if len(found) > _MOST_UPSTREAM:
                    break
            self._upstream[name] = tuple(found[1:])
        return self._upstream[name]
