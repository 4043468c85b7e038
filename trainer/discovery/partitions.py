"""Which types have all their lags to one another counted exactly.

That finds faint rules which the vectors miss, but its cost grows with the square of the types. So it is
done within *partitions* of a bounded size. A small site is one partition. On a large one the rules that the
vectors have found show which types belong together, and the room that is left goes to the rarest, which
cost least and which the vectors see worst.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from edge_ne.trainer.discovery.evidence import Track
from edge_ne.trainer.discovery.windows import MOST_LAGS_A_BODY

_MOST_TYPES, _MOST_ONSETS = 1000, 300_000  # of a partition, for time and for memory
_COMMUNITY = 8  # types that rules tie together. Fewer are not worth another partition.
_TIED = 10  # A type in a rule goes before those that are up to this many times rarer.


def load_of(track: Track, longest_lag: int) -> float:
    """The share of a partition that its events take. Keyed events meet only those of their own key."""
    density = 0 if track.keyed else min(2 * longest_lag / max(track.span[1] - track.span[0], 1), 1)
    return max(len(track) / _MOST_ONSETS, len(track) * density / MOST_LAGS_A_BODY)


def fit_in_one(loads: Iterable[float]) -> bool:
    return sum(max(each, 1 / _MOST_TYPES) for each in loads) <= 1


def partitions(loads: Mapping[str, float], ties: Iterable[tuple[str, str]]) -> list[list[str]]:
    """
    >>> partitions({"a": 0.6, "b": 0.3, "c": 0.3, "d": 0.1}, [("a", "b")])
    [['b', 'a', 'd']]
    """
    shares = {name: max(each, 1 / _MOST_TYPES) for name, each in loads.items()}
    groups = sorted(
        _tied_together((a, b) for a, b in ties if a in shares and b in shares), key=len, reverse=True
    )
    tied, communities = (
        {name for each in groups for name in each},
        [each for each in groups if len(each) >= _COMMUNITY],
    )
    found: list[list[str]] = [[]]
    room = 1.0
    for community in communities:
        if room < 1 and sum(shares[name] for name in community) > room:
            room = 0
        for name in community:
            if shares[name] > room:
                found.append([])
                room = 1.0
            found[-1].append(name)
            room -= shares[name]
    others = shares.keys() - {name for each in found for name in each}
    for name in sorted(others, key=lambda name: (loads[name] / (_TIED if name in tied else 1), name)):
        if shares[name] <= room + 1e-9:
            found[-1].append(name)
            room -= shares[name]
    return [each for each in found if each]


def _tied_together(ties: Iterable[tuple[str, str]]) -> Iterator[list[str]]:
    """Each group in order of distance from its first, so that neighbours stay together if it is cut."""
    neighbours = defaultdict(set)
    for one, other in ties:
        neighbours[one].add(other)
        neighbours[other].add(one)
    seen = set()
    for first in sorted(neighbours):
        if first not in seen:
            seen.add(first)
            for name in (group := [first]):
                group += (new := sorted(neighbours[name] - seen))
                seen.update(new)
            yield group
