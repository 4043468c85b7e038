"""What the owner has said of rules, types and the site."""

from collections.abc import Iterable
from typing import Literal

import msgspec
from msgspec.structs import replace

from edge_ne.trainer.core.names import owners, parse_name
from edge_ne.trainer.core.timetext import Seconds
from edge_ne.trainer.discovery.arrange import rank
from edge_ne.trainer.discovery.rules import Rule

Mode = Literal["away", "guests"]
Matters = Literal["more", "less"]

_WEIGHTS = {"more": 10.0, "less": 0.1}
_STAYS_KEPT = 50


class Stay(msgspec.Struct, frozen=True):
    mode: Mode
    since: Seconds
    until: Seconds


class Maintenance(msgspec.Struct, frozen=True):
    """With no `thing`, it is of the whole site."""

    thing: str
    since: Seconds
    until: Seconds


class Controls(msgspec.Struct):
    """
    Attributes:
        muted: Ids of watches, and names of types, as in `pinned`.
        matters: By signal, the things that matter more or less than others.
        stays: When the site has been empty or had guests, or is to, in order.
        retired: The things that are gone. One that is heard again is watched again.
    """

    muted: set[str] = set()
    pinned: set[str] = set()
    matters: dict[str, Matters] = {}
    stays: list[Stay] = []
    maintenance: list[Maintenance] = []
    retired: set[str] = set()

    def is_retired(self, names: Iterable[str]) -> bool:
        return any(self.retired & owners(name) for name in names)

    def work_on(self, thing: str, since: Seconds, until: Seconds) -> None:
        """End a thing's maintenance, and begin another if that has any length."""
        past = [
            replace(each, until=min(each.until, since)) if each.thing == thing else each
            for each in self.maintenance
        ]
        self.maintenance = [*past, Maintenance(thing, since, until)][-_STAYS_KEPT:]

    @property
    def breaks(self) -> list[tuple[Seconds, Seconds]]:
        """The times that teach nothing."""
        spans: list[Stay | Maintenance] = [
            *self.stays,
            *(each for each in self.maintenance if not each.thing),
        ]
        return [(each.since, each.until) for each in spans]

    def weight(self, names: Iterable[str]) -> float:
        said = (self.matters.get(parse_name(name).signal) for name in names) if self.matters else ()
        return max((_WEIGHTS[each] for each in said if each), default=1.0)

    def stay_at(self, time: Seconds) -> Stay | None:
        return next((stay for stay in reversed(self.stays) if stay.since <= time < stay.until), None)

    def switch(self, mode: Mode | None, since: Seconds, until: Seconds) -> None:
        """End the stay that is going on, and perhaps begin another."""
        past = [replace(stay, until=min(stay.until, since)) for stay in self.stays if stay.since < since]
        self.stays = [*past, *([Stay(mode, since, until)] if mode else [])][-_STAYS_KEPT:]

    def apply(self, learned: Iterable[Rule], manual: Iterable[Rule]) -> list[Rule]:
        """The rules as users see them, best first. One written by hand stands in for the learned one."""
        rules = {rule.id: rule for rule in (*learned, *manual)}.values()
        return [self._marked(rule) for rule in sorted(rules, key=rank)]

    def _marked(self, rule: Rule) -> Rule:
        """Most rules stay as they are, and are not copied."""
        muted, pinned = is_named(rule, self.muted), is_named(rule, self.pinned)
        return (
            rule
            if (muted, pinned) == (rule.muted, rule.pinned)
            else replace(rule, muted=muted, pinned=pinned)
        )


def is_named(rule: Rule, chosen: set[str]) -> bool:
    return not chosen.isdisjoint((rule.id, *rule.names))
