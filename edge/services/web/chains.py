"""How the rules hang together: each event under the one that best foretells it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import msgspec

from edge_ne.edge.watches.links import Link
from edge_ne.trainer.core.timetext import say_duration
from edge_ne.trainer.discovery.rules import Rule


class Step(msgspec.Struct, frozen=True):
    """`event` follows `body` after `lag`. The first of a chain has neither, and `depth` grows at each fork.

    Attributes:
        repeats: It is the chain's first event, come round again.
    """

    event: str
    depth: int
    body: str | None = None
    lag: str | None = None
    alerting: bool = False
    repeats: bool = False


class _Edge(NamedTuple):
    """In the order in which they are preferred."""

    is_quiet: bool
    doubt: float
    lag: float
    body: str
    head: str


def chains(rules: Iterable[Rule], links: Mapping[str, Link]) -> list[list[Step]]:
    """Those with most watched steps first. A cycle is cut at its longest wait."""
    edges = [
        _Edge(False, 0, link.baseline.bands[-1].usual, link.body, head)
        for link in links.values()
        for head in link.heads
    ] + [
        _Edge(True, round(1 - rule.confidence, 1), rule.lag, rule.body, rule.head)
        for rule in rules
        if not (rule.folded_into or rule.via or rule.muted)
    ]
    into = {edge.head: edge for edge in sorted(edges, reverse=True)}
    out_of = defaultdict(list)
    for edge in sorted(into.values(), key=lambda edge: (edge.lag, edge.head)):
        out_of[edge.body].append(edge)
    firsts = [*(name for name in out_of if name not in into), *_cuts(into)]
    found = [list(_steps(first, out_of)) for first in firsts]
    return sorted(
        found, key=lambda steps: (-sum(each.alerting for each in steps), -len(steps), steps[0].event)
    )


def _cuts(into: Mapping[str, _Edge]) -> Iterator[str]:
    seen: set[str] = set()
    for start in into:
        path, name = [], start
        while name in into and name not in seen:
            seen.add(name)
            path.append(name)
            name = into[name].body
        if name in path:
            yield max(path[path.index(name) :], key=lambda each: into[each].lag)


def _steps(first: str, out_of: Mapping[str, list[_Edge]]) -> Iterator[Step]:
    waiting = [Step(first, 0)]
    while waiting:
        yield (step := waiting.pop())
        edges = [] if step.repeats else out_of.get(step.event, [])
        depth = step.depth + (len(edges) > 1)
        waiting += [
            Step(edge.head, depth, edge.body, say_duration(edge.lag), not edge.is_quiet, edge.head == first)
            for edge in reversed(edges)
        ]
