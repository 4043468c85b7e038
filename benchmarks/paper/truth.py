"""The paper's ground truth, counted exactly, and its two measures of an answer.

Support at lag τ matches body and head events one to one, greedily in time order, within
τ ± ⌈0.1·|τ|⌉ ticks. `counting.match` does that for one pair and lag. Here the same walk is made
for many pairs and every lag at once, one body event a step, with the head that is next free as its state.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edge_ne.benchmarks.paper.knowledge_graph import KnowledgeGraph
from edge_ne.trainer.core.arrays import Floats, Ints, Mask
from edge_ne.trainer.embedding.decoders import THETA

_NUMBERS_PER_TILE = 200_000


def supports(graph: KnowledgeGraph, bodies: Ints, heads: Ints) -> NDArray[np.int16]:
    """As [pair, lag], for lags from 1 − T to T − 1."""
    span, starts = graph.span, graph.counts.cumsum() - graph.counts
    lags = np.arange(1 - span, span)
    leeway = -(-np.abs(lags) // 10)
    ticks = np.arange(span)[:, None]
    opens, closes = np.clip(ticks + lags - leeway, 0, span), np.clip(ticks + lags + leeway + 1, 0, span)
    before = np.zeros((len(graph.counts), span + 1), np.int16)  # How many of a type's events precede a tick.
    before[graph.rows, graph.ticks + 1] = 1
    before = before.cumsum(axis=1, dtype=np.int16)

    # Swapping body and head only mirrors the lags, so the rarer type is the one that is walked.
    swapped = graph.counts[bodies] > graph.counts[heads]
    walked, other = np.where(swapped, heads, bodies), np.where(swapped, bodies, heads)
    order = np.lexsort([walked, graph.counts[walked]])
    result = np.empty((len(bodies), len(lags)), np.int16)
    size = max(1, _NUMBERS_PER_TILE // len(lags))
    for alike in np.split(order, 1 + np.flatnonzero(np.diff(graph.counts[walked[order]]))):
        for start in range(0, len(alike), size):
            tile = alike[start : start + size]
            earlier, offsets = before[other[tile]].ravel(), np.arange(len(tile))[:, None] * (span + 1)
            free, support = np.zeros((2, len(tile), len(lags)), np.int16)
            for step in range(graph.counts[walked[tile[0]]]):
                tick = graph.ticks[starts[walked[tile]] + step]
                free = np.maximum(free, earlier[offsets + opens[tick]])
                matched = free < earlier[offsets + closes[tick]]
                free += matched
                support += matched
            result[tile] = np.where(swapped[tile, None], support[:, ::-1], support)
    return result


@dataclass(frozen=True)
class Detection:
    precision: float
    recall: float
    f1: float


class Truth:
    """Of each of the paper's pairs, the support at every lag and the best general confidence."""

    def __init__(self, graph: KnowledgeGraph) -> None:
        self.bodies, self.heads = graph.pairs()
        self._zero = graph.span - 1
        self._supports = supports(graph, self.bodies, self.heads)
        self._best = self._supports.max(axis=1)
        self.confidence = 2.0 * self._best / (graph.counts[self.bodies] + graph.counts[self.heads])

    def valid(self, theta: float = THETA) -> Mask:
        """Strictly above θ, as the authors' arithmetic has it."""
        valid: Mask = self.confidence > theta
        return valid

    def detection(self, claimed: Mask, theta: float = THETA) -> Detection:
        valid = self.valid(theta)
        hits, claims, wanted = int((claimed & valid).sum()), int(claimed.sum()), int(valid.sum())
        return Detection(hits / max(1, claims), hits / max(1, wanted), 2 * hits / max(1, claims + wanted))

    def best_threshold(self, scores: Floats, theta: float = THETA) -> float:
        """The least score to claim for the highest F1, which is how the paper sets its own."""
        order = np.argsort(-scores)
        hits = self.valid(theta)[order].cumsum()
        f1 = hits / (np.arange(1, len(order) + 1) + hits[-1])
        f1[:-1][scores[order[:-1]] == scores[order[1:]]] = 0  # No threshold parts equal scores.
        return float(scores[order[f1.argmax()]])

    def ratio(self, lags: Floats, theta: float = THETA) -> float:
        """r: the confidence at each lag, in ticks, over the best, for valid pairs whose best lag is not 0."""
        asked = np.flatnonzero(self.valid(theta) & (self._supports[:, self._zero] < self._best))
        possible = asked[np.abs(lags[asked]) <= self._zero]
        found = self._supports[possible, self._zero + np.rint(lags[possible]).astype(np.int64)]
        return float((found / self._best[possible]).sum() / max(1, len(asked)))
