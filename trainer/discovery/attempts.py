"""What is known of the pairs that have been counted, so that one is counted again only when it might pass.

A pair's surprise grows with its evidence. One that had two thirds of what a rule needs is not worth another
count until its bodies, or its promise, have grown by half.
"""

from typing import NamedTuple

import numpy as np

from edge_ne.trainer.discovery.evidence import Track

_MOST_GROWTH = 2.0  # times. Surprise is noisy, so no pair waits for more.
_MOST_AWAITED = 1000  # onsets, which is half of what a type lists
_MOST_A_BODY = 200  # heads


class Attempt(NamedTuple):
    """The pair is due at `promise`, or once its body has `onsets` after the time `until`."""

    promise: float
    until: int
    onsets: float


class Attempts:
    def __init__(self) -> None:
        self._known: dict[str, dict[str, Attempt]] = {}

    def is_due(self, body: Track, head: str, promise: float) -> bool:
        last = self._known.get(body.name, {}).get(head)
        return (
            not last
            or promise > last.promise
            or int(np.count_nonzero(body.times > last.until)) >= last.onsets
        )

    def note(self, body: Track, head: str, promise: float, share: float) -> None:
        """`share` is its surprise over the one that was needed. A rule is kept up by its reviews."""
        growth = 1 / share if 1 / _MOST_GROWTH < share < 1 else _MOST_GROWTH
        heads = self._known.setdefault(body.name, {})
        heads.pop(head, None)
        heads[head] = Attempt(growth * promise, body.span[1], min((growth - 1) * len(body), _MOST_AWAITED))
        if len(heads) > _MOST_A_BODY:
            del heads[next(iter(heads))]

    def of(self, body: str) -> dict[str, Attempt]:
        return self._known.get(body, {})

    def take(self, body: str, attempts: dict[str, Attempt]) -> None:
        if attempts:
            self._known[body] = attempts

    def forget(self, body: str) -> None:
        self._known.pop(body, None)

    def clear(self) -> None:
        self._known.clear()
