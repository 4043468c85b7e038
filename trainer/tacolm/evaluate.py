"""TacoLM's metric: how many label steps a prediction is from the truth."""

from collections.abc import Callable, Sequence

import numpy as np

from trainer.tacolm.labels import LABELS, Floats, distances, safest_labels
from trainer.tacolm.tuples import TemporalTuple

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


def _truths(tuples: Sequence[TemporalTuple], dimension: str) -> list[int]:
    return [LABELS[dimension].index(mined.label) for mined in tuples if mined.dimension == dimension]
