"""The lag windows that discovery tries, and a cheap count of all of them at once."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from edge_ne.trainer.core.arrays import Floats, Ints
from edge_ne.trainer.core.settings import Settings
from edge_ne.trainer.discovery.counting import ranges

_STEP = 0.05
_SHARP_BINS = 4
_BROAD_RATIOS = (2, 4, 9, np.inf)  # A window's end over its start. The last starts at once.
_LEAST_PROMISE = 7.0
_MOST_LAGS = 1_000_000
_FEWEST_BODIES = 100


class Window(NamedTuple):
    """Lags from `low` to `high` milliseconds, both included."""

    low: int
    high: int
    broad: bool


class Timeline(NamedTuple):
    """Several types' positions in one ascending array, with each one's type and each type's count."""

    positions: Ints
    types: Ints
    counts: Ints

    @classmethod
    def of(cls, positions: Sequence[Ints]) -> "Timeline":
        merged = np.concatenate(positions)
        order = merged.argsort(kind="stable")
        counts = np.array([len(each) for each in positions])
        return cls(merged[order], np.repeat(np.arange(len(counts)), counts)[order], counts)


class Windows:
    """Windows on a lattice of lags whose bins are half a tick wide near zero and 5% wide beyond.

    Sharp windows are four bins wide: τ ± 10%, and at least ± 1 tick. Lags under a tenth of a tick are
    left out: they are two reports of one fact, or a backlog arriving at once.
    """

    def __init__(self, settings: Settings) -> None:
        self._knee = 10_000 * settings.tick
        self.shortest = max(1, round(100 * settings.tick))
        self._bins = int(np.log1p(1250 * settings.max_lag / self._knee) / _STEP) + _SHARP_BINS
        self._edges = self._knee * np.expm1(_STEP * np.arange(self._bins + 1))
        self.longest = int(self._edges[-1])
        starts = np.arange(self._bins - _SHARP_BINS + 1)
        self._families = [(starts, starts + _SHARP_BINS)]
        ends = np.arange(self._bins, 3 * _SHARP_BINS, -3)
        self._families += [
            (self._bin(self._edges[ends] / ratio), ends) for ratio in _BROAD_RATIOS if len(ends)
        ]
        self.count = sum(len(starts) for starts, _ in self._families)

    def around(self, lag: float, broad: bool) -> Iterator[Window]:
        """The windows to try for a lag, in seconds, that the vectors propose."""
        centre = 1000 * lag
        if broad:
            for ratio in (2, 3):
                yield self.window(centre / ratio, centre * ratio, broad)
        else:
            reach = max(centre, self._knee) / 10
            yield self.window(centre - reach, centre + reach, broad)

    def promising(self, bodies: Ints, timeline: Timeline) -> dict[int, list[Window]] | None:
        """For each type, the windows in which it follows these bodies most strikingly, best first.

        This counts every lag rather than one to one, so it only proposes. It gives None where
        events are too dense for it to be cheap.
        """
        counts = self._histogram(bodies, timeline)
        if counts is None:
            return None
        after = np.pad(counts[:, self._bins :].cumsum(axis=1), ((0, 0), (1, 0)))
        before = np.pad(counts[:, self._bins - 1 :: -1].cumsum(axis=1), ((0, 0), (1, 0)))
        most_support = np.minimum(timeline.counts, len(bodies))[:, None]
        found: dict[int, list[tuple[float, Window]]] = {}
        for family, (starts, ends) in enumerate(self._families):
            promise = self._promise(after, before, starts, ends, broad=family > 0)
            # Where several lags share one event, they say less than their number suggests.
            promise *= np.minimum(1, most_support / np.maximum(after[:, ends] - after[:, starts], 1))
            best = promise.argmax(axis=1)
            for row in np.flatnonzero(promise.max(axis=1) >= _LEAST_PROMISE).tolist():
                low, high = self._edges[starts[best[row]]], self._edges[ends[best[row]]]
                found.setdefault(row, []).append(
                    (promise[row, best[row]], self.window(low, high, family > 0))
                )
        return {row: [window for _, window in sorted(each, reverse=True)] for row, each in found.items()}

    def _histogram(self, bodies: Ints, timeline: Timeline) -> Ints | None:
        """Counts by type and lag bin, from the longest lag before the body to the longest after."""
        first = timeline.positions.searchsorted(bodies - self.longest + 1)
        sizes = timeline.positions.searchsorted(bodies + self.longest) - first
        affordable = int(sizes[::-1].cumsum().searchsorted(_MOST_LAGS, "right"))
        if affordable < min(len(bodies), _FEWEST_BODIES):
            return None
        bodies, first, sizes = bodies[-affordable:], first[-affordable:], sizes[-affordable:]
        others = ranges(first, sizes)
        lags = timeline.positions[others] - np.repeat(bodies, sizes)
        distances = np.abs(lags)
        bins = self._bin(distances)
        cells = timeline.types[others] * 2 * self._bins + self._bins + np.where(lags > 0, bins, -1 - bins)
        counts = np.bincount(
            cells[distances >= self.shortest], minlength=len(timeline.counts) * 2 * self._bins
        )
        return counts.reshape(len(timeline.counts), -1)

    def _promise(self, after: Ints, before: Ints, starts: Ints, ends: Ints, broad: bool) -> Floats:
        """The Poisson log-likelihood ratio of each window's count against its surroundings."""
        widths = self._edges[ends] - self._edges[starts]
        if broad:
            nearby = (before[:, ends] - before[:, starts]).astype(np.float64)
        else:
            left = np.maximum(starts - 2 * _SHARP_BINS, 0)
            right = np.minimum(ends + 2 * _SHARP_BINS, self._bins)
            flanks = after[:, right] - after[:, ends] + after[:, starts] - after[:, left]
            nearby = flanks * widths / (self._edges[right] - self._edges[left] - widths)
        expected = np.maximum(nearby, (before[:, -1:] + 1) * widths / self.longest) + 0.1
        seen = np.maximum(after[:, ends] - after[:, starts], expected)
        promise: Floats = seen * np.log(seen / expected) - seen + expected
        return promise

    def _bin(self, lags: Ints | Floats) -> Ints:
        return np.minimum(np.log1p(lags / self._knee) / _STEP, self._bins - 1).astype(np.int64)

    def window(self, low: float, high: float, broad: bool) -> Window:
        """The part of a window that lies within the lags looked for."""
        return Window(max(int(low), self.shortest), min(int(high), self.longest), broad)
