"""What the owner has said of rules and types."""

from collections.abc import Iterable

import msgspec
from msgspec.structs import replace

from edge_ne.trainer.discovery.arrange import rank
from edge_ne.trainer.discovery.rules import Rule


class Controls(msgspec.Struct):
    """What the owner has muted and pinned: rule ids, and names of types."""

    muted: set[str] = set()
    pinned: set[str] = set()

    def apply(self, learned: Iterable[Rule], manual: Iterable[Rule]) -> list[Rule]:
        """The rules as users see them, best first. One written by hand stands in for the learned one."""
        rules = {rule.id: rule for rule in (*learned, *manual)}.values()
        return [
            replace(rule, muted=is_named(rule, self.muted), pinned=is_named(rule, self.pinned))
            for rule in sorted(rules, key=rank)
        ]


def is_named(rule: Rule, chosen: set[str]) -> bool:
    return not chosen.isdisjoint((rule.id, *rule.names))
