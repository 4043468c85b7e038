"""One budget of needless alerts a day, for all kinds of watch.

A kind may set a share aside, to spend at its own pace. Of the rest, a part is shared equally among the
watches and says how far out their tails are cut. The other part pays for holding watches to their limits
though they have strayed before, cheapest first. A watch that it cannot pay for gets a wider limit.
"""

from collections.abc import Container, Iterable
from typing import NamedTuple

_FOR_TAILS = 0.3
_FAVOUR = 0.5
_FEWEST_SHARES = 20  # So that the first watches of a site do not take it all.


class Offer(NamedTuple):
    """What a watch would cost, in needless alerts a day."""

    cost: float
    watch: str


def for_each_tail(budget: float, reserves: Iterable[float], watches: int) -> float:
    return budget * (1 - sum(reserves)) * _FOR_TAILS / max(watches, _FEWEST_SHARES)


def for_strays(budget: float, reserves: Iterable[float]) -> float:
    return budget * (1 - sum(reserves)) * (1 - _FOR_TAILS)


def choose(
    offers: Iterable[Offer], budget: float, held: Container[str] = (), urgent: Container[str] = ()
) -> set[str]:
    """The ids of the cheapest watches that fit.

    Those `held` so far are favoured, so that the choice does not flap. One that is `urgent`, because it is
    telling of a fault, keeps its place whatever it costs.

    >>> sorted(choose([Offer(0.4, "a"), Offer(0.7, "b"), Offer(0, "c")], 1))
    ['a', 'c']
    """
    chosen = set()
    for offer in sorted(
        offers, key=lambda offer: (offer.cost * (_FAVOUR if offer.watch in held else 1), offer.watch)
    ):
        if offer.cost <= max(budget, 0) or (offer.watch in held and offer.watch in urgent):
            budget -= offer.cost
            chosen.add(offer.watch)
    return chosen
