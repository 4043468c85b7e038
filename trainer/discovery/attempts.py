"""What is known of the pairs that have been counted, so that one is counted again only when it might pass.

A pair's surprise grows with its evidence. One that had two thirds of what a rule needs is not worth another
count until its bodies, or its promise, have grown by half.
"""

from typing import NamedTuple

from edge_ne.trainer.discovery.evidence import Extent, Track

_LEAST_SHARE = 0.4  # Surprise is noisy, so no pair waits for more than 2.5 times its evidence.
_EAGER_SHARE = 0.55  # of what a rule needs. On a real home, hardly a pair passes that foresees less.
_MOST_AWAITED = 1000  # onsets, which is half of what a type lists
_MOST_A_BODY = 200  # heads


class Attempt(NamedTuple):
    """`share` is the surprise that the pair had, over the one that was needed."""

    promise: float
    body: Extent
    share: float


class Attempts:
    def __init__(self) -> None:
        self._known: dict[str, dict[str, Attempt]] = {}

    def is_due(self, body: Track, head: str, promise: float, *, eager: bool = False) -> bool:
        """An `eager` search also takes the pairs that are unlikely to pass yet."""
        if not (last := self.of(body.name).get(head)):
            return True
        new = body.count_after(last.body.until) / min(last.body.onsets, _MOST_AWAITED)
        return last.share * max(promise / last.promise, 1 + new) >= (_EAGER_SHARE if eager else 1)

    def note(self, body: Track, head: str, promise: float, share: float) -> None:
        heads = self._known.setdefault(body.name, {})
        heads.pop(head, None)
        # One that had enough is a rule, which its reviews keep up, or it held only in the past.
        heads[head] = Attempt(promise, Extent.of(body), share if _LEAST_SHARE < share < 1 else _LEAST_SHARE)
        if len(heads) > _MOST_A_BODY:
            del heads[next(iter(heads))]

    def of(self, body: str) -> dict[str, Attempt]:
        return self._known.get(body, {})

    def take(self, body: str, attempts: dict[str, Attempt]) -> None:
        if attempts:
            self._known[body] = attempts

    def forget(self, body: str) -> None:
        self._known.pop(body, None)
