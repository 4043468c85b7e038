"""TacoLM's metric: how many label steps a prediction is from the truth."""

from collections.abc import Callable, Sequence

import numpy as np

from edge_ne.trainer.core.arrays import Floats
from edge_ne.trainer.tacolm.labels import LABELS, PRIOR_DIMENSIONS, distances, safest_labels
from edge_ne.trainer.tacolm.tuples import TemporalTuple

Predict = Callable[[Sequence[tuple[Sequence[str], int]], str], Floats]
"""From events (words, verb position) and a dimension to a row of probabilities for each event."""


def misses(predict: Predict, tuples: Sequence[TemporalTuple], dimension: str) -> Floats:
    """The distance for each tuple of this dimension, when the label of least expected distance is chosen."""
    own = [mined for mined in tuples if mined.dimension == dimension]
    chosen = safest_labels(dimension, predict([(mined.words, mined.verb_index) for mined in own], dimension))
    return distances(dimension)[chosen, _truths(own, dimension)]


def constant_misses(tuples: Sequence[TemporalTuple], dimension: str) -> Floats:
    """The same for the one label that does best on these very tuples."""
    by_label = distances(dimension)[:, _truths(tuples, dimension)]
    return np.asarray(by_label[by_label.sum(axis=1).argmin()])


def summary(predict: Predict, held_out: Sequence[TemporalTuple]) -> str:
    """How a model does on tuples that it has not seen: the figures to tune by."""
    lines = [f"Mean distance on {len(held_out):,} held-out tuples (the best constant in brackets):"]
    for dimension in PRIOR_DIMENSIONS:
        if len(constant := constant_misses(held_out, dimension)):
            distance = misses(predict, held_out, dimension).mean()
            lines.append(f"  {dimension:<12}{distance:.2f} ({constant.mean():.2f})")
    return "\n".join(lines)


def _truths(tuples: Sequence[TemporalTuple], dimension: str) -> list[int]:
    return [LABELS[dimension].index(mined.label) for mined in tuples if mined.dimension == dimension]
