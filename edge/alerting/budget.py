"""Which watches may alert, within the needless alerts a day that the owner accepts."""

from collections.abc import Iterable
from typing import NamedTuple


class Offer(NamedTuple):
    """A watch that could alert.

    Attributes:
        spare: It says little that another does not, so it is taken last.
        cost: Its needless alerts a day.
    """

    spare: bool
    cost: float
    watch: str


def choose(offers: Iterable[Offer], budget: float) -> set[str]:
    """The ids of the cheapest watches that fit.

    >>> sorted(choose([Offer(False, 0.4, "a"), Offer(False, 0.7, "b"), Offer(False, 0, "c")], 1))
    ['a', 'c']
    """
    chosen = set()
    for offer in sorted(offers):
        if offer.cost <= budget:
            budget -= offer.cost
            chosen.add(offer.watch)
    return chosen
