"""Times at which events may have been missed, so that their absence proves nothing."""

import msgspec
import numpy as np

from edge_ne.trainer.core.arrays import Ints, Mask

SITE = ""
"""Stands for all types at once: the daemon or the broker was down."""

_ONGOING = 2**62
_MOST_SPANS = 200


class Outages(msgspec.Struct):
    """For the site and for single types, spans in milliseconds, in order and apart."""

    spans: dict[str, list[tuple[int, int]]] = {}

    def begin(self, name: str, time: int) -> None:
        earlier = self.spans.get(name, [])
        start = min([time, *(start for start, end in earlier if end >= time)])
        self.spans[name] = [*[span for span in earlier if span[1] < time][-_MOST_SPANS:], (start, _ONGOING)]

    def end(self, name: str, time: int) -> None:
        if self.ongoing(name):
            *earlier, (start, _) = self.spans[name]
            self.spans[name] = [*earlier, (start, max(start, time))]

    def ongoing(self, name: str) -> bool:
        return name in self.spans and self.spans[name][-1][1] == _ONGOING

    def touch(self, name: str, lows: Ints, highs: Ints) -> Mask:
        """Whether an outage of the site or of this type touches each window."""
        touched = np.zeros(len(lows), bool)
        for spans in filter(None, (self.spans.get(SITE), self.spans.get(name))):
            starts, ends = np.array(spans).T
            touched |= starts.searchsorted(highs) > ends.searchsorted(lows)
        return touched

    def within(self, name: str, low: int, high: int) -> int:
        """How long the site or this type was out between two times."""
        spans = [*self.spans.get(SITE, ()), *self.spans.get(name, ())]
        return sum(min(end, high) - max(start, low) for start, end in spans if end > low and start < high)

    def copy(self) -> "Outages":
        return Outages(dict(self.spans))
