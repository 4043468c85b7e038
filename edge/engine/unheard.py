"""Words for a name that has never come, which is most often one that is misspelled."""

import logging
from collections.abc import Iterable
from difflib import get_close_matches
from itertools import islice

from edge_ne.trainer.discovery.rules import Rule

_MOST_WARNINGS = 10

log = logging.getLogger(__name__)


def unknown_type(name: str, names: list[str]) -> str:
    similar = get_close_matches(name, names[:50_000], 3)
    return f"no event named {name!r} has been seen" + (
        f"; similar names: {', '.join(similar)}" if similar else ""
    )


def warn_of_unheard(written: Iterable[Rule], names: list[str]) -> None:
    unheard = ((rule, name) for rule in written for name in rule.unheard)
    for rule, name in islice(unheard, _MOST_WARNINGS):
        log.warning("the written rule %s → %s: %s", rule.body, rule.head, unknown_type(name, names))
