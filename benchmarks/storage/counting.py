"""Exact counting as an engineer would store it, made as small as plain means allow.

Every form gets each saving that the device has and one more: bursts are merged, and times are cut to whole
ticks. The log and the table are also split into byte planes and compressed by LZMA.

- The index holds each type's onsets as they are, and counts a pair when it is asked.
- The log holds the steps between those onsets, and has to be unpacked into an index first.
- The table holds the one-to-one support of each pair at each lag, with no row for a pair that has
  none. On a log the lags are 10% apart. On a knowledge graph it has every lag, but only the pairs
  that the paper asks about.
"""

import lzma
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from edge_ne.benchmarks.paper.knowledge_graph import KnowledgeGraph
from edge_ne.benchmarks.paper.truth import supports
from edge_ne.benchmarks.storage.streams import Stream
from edge_ne.trainer.core.arrays import Floats, Ints, Mask
from edge_ne.trainer.discovery.counting import match
from edge_ne.trainer.embedding.decoders import THETA
from edge_ne.trainer.memory.occurrences import Occurrences, merging_gap, onsets

_MOST_CELLS = 100_000_000  # Of the table, and of the running counts that it is made from.
_LAG_RATIO = 1.1
_FINE_LAG_RATIO = 1.02


def _width(column: NDArray[np.integer[Any]]) -> int:
    """The whole bytes that its largest number takes."""
    return max(1, -(-int(column.max(initial=0)).bit_length() // 8))


def compress(columns: Sequence[NDArray[np.integer[Any]]]) -> bytes:
    """Columns of whole numbers that are not negative."""
    planes = []
    for column in columns:
        width = _width(column)
        planes.append(
            (width, b"".join((column >> 8 * byte).astype(np.uint8).tobytes() for byte in range(width)))
        )
    return lzma.compress(msgspec.msgpack.encode(planes), preset=1)


def decompress(stored: bytes) -> list[Ints]:
    planes = msgspec.msgpack.decode(lzma.decompress(stored))
    return [
        256 ** np.arange(width) @ np.frombuffer(data, np.uint8).reshape(width, -1) for width, data in planes
    ]


def leeway(lags: Ints) -> Ints:
    """The paper lets a lag vary by a tenth, rounded up to whole ticks."""
    return -(-np.abs(lags) // 10)


def lag_steps(longest: int, ratio: float) -> Ints:
    """Whole lags from 0 to `longest`, each about `ratio` times the last."""
    steps = np.geomspace(1, longest, 2 + int(np.log(longest) / np.log(ratio))).round()
    return np.unique(np.r_[0, steps].astype(np.int64))


class Index:
    """The onsets of each type in turn.

    Attributes:
        places: Ticks, with each key moved so far along that no lag reaches from one key to another.
        lags: Those that are counted at, in ticks. Their negatives are too.
    """

    def __init__(self, counts: Ints, places: Ints, lags: Ints) -> None:
        self.counts, self.places, self.lags = counts, places, lags
        self._starts = counts.cumsum() - counts

    @classmethod
    def of(cls, stream: Stream) -> "Index":
        settings, span = stream.settings, int(stream.ticks[-1])
        longest = round(settings.max_lag / settings.tick)
        tick, burst_gap = round(1000 * settings.tick), round(1000 * settings.burst_gap)
        order, stride = stream.rows.argsort(kind="stable"), (span + 2 * longest + 2) * tick
        merged = []
        for own in np.split(order, np.bincount(stream.rows).cumsum()[:-1]):
            events = Occurrences(stream.times[own] - stream.times[0], stream.keys[own] * stride)
            merged.append(np.sort(onsets(events, merging_gap(events, burst_gap)).positions // tick))
        lags = lag_steps(longest, _FINE_LAG_RATIO) if stream.triples is None else np.arange(span + 1)
        return cls(np.array([len(each) for each in merged]), np.concatenate(merged), lags)

    @classmethod
    def from_log(cls, log: bytes, lags: Ints) -> "Index":
        counts, steps = decompress(log)
        totals = np.r_[0, steps.cumsum()]
        return cls(counts, totals[1:] - np.repeat(totals[counts.cumsum() - counts], counts), lags)

    def log(self) -> bytes:
        steps = np.diff(self.places, prepend=0)
        steps[self._starts] = self.places[self._starts]
        return compress([self.counts, steps])

    @property
    def size(self) -> int:
        return sum(len(column) * _width(column) for column in (self._starts, self.places))

    @property
    def rows(self) -> Ints:
        return np.repeat(np.arange(len(self.counts)), self.counts)

    def onsets(self, row: int) -> Ints:
        return self.places[self._starts[row] :][: self.counts[row]]

    def support(self, body: int, head: int, lags: Ints) -> int:
        """In one window that covers those of all these lags."""
        low, high = (lags - leeway(lags)).min(), (lags + leeway(lags)).max()
        return int((match(self.onsets(body), self.onsets(head), low, high) >= 0).sum())

    def best_support(self, body: int, head: int) -> int:
        """Support never falls as a window widens, so one count rules out a whole run of lags."""
        best, runs = 0, [-self.lags[::-1], self.lags]
        while runs:
            if (most := self.support(body, head, lags := runs.pop())) <= best:
                continue
            if len(lags) == 1:
                best = most
            else:
                runs += sorted(np.array_split(lags, 2), key=lambda half: np.abs(half).max())
        return best


@dataclass(frozen=True)
class PairTable:
    """`supports` is [pair, lag]. `pairs` number body and head, ascending. No lag is negative."""

    totals: Ints
    lags: Ints
    pairs: Ints
    supports: NDArray[np.integer[Any]]

    def stored(self) -> bytes:
        return compress([self.totals, np.diff(self.pairs, prepend=0), self.supports.ravel()])

    def answers(self, bodies: Ints, heads: Ints) -> tuple[Mask, Floats]:
        """Whether each pair is valid, and its best lag in ticks."""
        (after, lag), (before, reverse_lag) = self._best(bodies, heads), self._best(heads, bodies)
        valid = 2 * np.maximum(after, before) > THETA * (self.totals[bodies] + self.totals[heads])
        return valid, np.where(after >= before, lag, -reverse_lag).astype(np.float64)

    def _best(self, bodies: Ints, heads: Ints) -> tuple[Ints, Ints]:
        wanted = bodies * len(self.totals) + heads
        rows = self.pairs.searchsorted(wanted).clip(max=len(self.pairs) - 1)
        support = self.supports[rows].max(axis=1) * (self.pairs[rows] == wanted)
        return support.astype(np.int64), self.lags[self.supports[rows].argmax(axis=1)]


def count_pairs(index: Index, triples: Ints | None) -> PairTable | None:
    """None if there is nothing to count, or too much. `triples` are those of a knowledge graph's types."""
    types = len(index.counts)
    if triples is not None:
        graph = KnowledgeGraph(Path(), triples, index.rows, index.places, int(index.places.max()) + 1)
        # Leaving out the types seen once saves memory and changes no pair, but it renumbers them.
        recurring, rows = graph.recurring(), np.flatnonzero(index.counts >= 2)
        bodies, heads = recurring.pairs()
        lags, pairs = np.arange(graph.span), rows[bodies] * types + rows[heads]
        table: NDArray[np.integer[Any]] = supports(recurring, bodies, heads)[:, graph.span - 1 :]
    else:
        lags = lag_steps(int(index.lags[-1]), _LAG_RATIO)
        if types * max(len(index.places), types * len(lags)) > _MOST_CELLS:
            return None
        pairs, table = np.arange(types**2), _all_supports(index, lags).reshape(-1, len(lags))
    kept = np.flatnonzero(table.any(axis=1))
    kept = kept[pairs[kept].argsort()]
    return PairTable(index.counts, lags, pairs[kept], table[kept]) if len(kept) else None


def _all_supports(index: Index, lags: Ints) -> NDArray[np.int32]:
    """As [body, head, lag]: the walk of `paper_truth`, with time counted in events rather than ticks."""
    types, order = len(index.counts), index.places.argsort()
    places = index.places[order]
    before = np.zeros((len(places) + 1, types), np.int32)  # How many of each type precede an event.
    before[np.arange(1, len(before)), index.rows[order]] = 1
    before.cumsum(axis=0, out=before)
    table = np.zeros((types, len(lags), types), np.int32)
    for body, support in enumerate(table):
        opens = places.searchsorted((lags - leeway(lags))[:, None] + index.onsets(body)).T
        closes = places.searchsorted((lags + leeway(lags))[:, None] + index.onsets(body), "right").T
        free = np.zeros_like(support)
        for first, beyond in zip(opens, closes, strict=True):
            np.maximum(free, before.take(first, axis=0), out=free)
            matched = (free < before.take(beyond, axis=0)).astype(np.int32)
            free += matched
            support += matched
        support[:, body] = 0
    return table.transpose(0, 2, 1)
