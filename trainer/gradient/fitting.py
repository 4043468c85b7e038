"""Fitting samples, or a whole knowledge, in place of its running sums."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING

import numpy as np

from edge_ne.trainer.core.arrays import Vectors
from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.embedding.kernels import row_norms
from edge_ne.trainer.embedding.table import Table
from edge_ne.trainer.gradient.recipe import Recipe
from edge_ne.trainer.gradient.samples import Samples, TimePoints
from edge_ne.trainer.memory.knowledge import Knowledge

if TYPE_CHECKING:
    from edge_ne.trainer.gradient.descent import Descent

OnEpoch = Callable[[float], object]
"""Told the mean loss after each epoch."""


def begin(samples: Samples, recipe: Recipe) -> "Descent":
    if find_spec("torch") is None:
        raise EdgeNeError("the gradient method needs torch: run `pip install torch`")
    from edge_ne.trainer.gradient.descent import Descent

    return Descent(samples, recipe)


def fit_units(samples: Samples, recipe: Recipe, on_epoch: OnEpoch | None = None) -> Vectors:
    """The paper's unit vectors u."""
    descent = begin(samples, recipe)
    for _ in range(recipe.epochs):
        loss = descent.epoch()
        if on_epoch:
            on_epoch(loss)
    return descent.units()


@dataclass(frozen=True)
class Fit:
    """Fitted rows, each as long as the running sum it replaces, so that later events add in proportion."""

    rows: dict[str, int]
    fitted: Table

    def table(self, names: Sequence[str]) -> Table:
        rows = np.array([self.rows.get(name, -1) for name in names], np.int64)
        return Table(self.fitted.sums[rows] * (rows >= 0)[:, None], self.fitted.counts[rows] * (rows >= 0))


def samples_of(knowledge: Knowledge, names: Sequence[str]) -> Samples:
    listed = [knowledge.listed(name)[0] for name in names]
    if not any(listed):
        raise EdgeNeError("there is nothing to fit: this state lists no events of its own, so train it first")
    first, tick = min(int(each.times[0]) for each in listed if each) / 1000, knowledge.settings.tick
    return Samples(
        omega=knowledge.omega,
        table=knowledge.table(names),
        positions=np.concatenate([each.positions for each in listed]),
        rows=np.repeat(np.arange(len(names)), [len(each) for each in listed]),
        keyed=np.array([each.keys is not None for each in listed]),
        points=TimePoints(first, tick, 1 + round((knowledge.reference / 1000 - first) / tick)),
    )


def fit(knowledge: Knowledge, recipe: Recipe, on_epoch: OnEpoch | None = None) -> Fit:
    """Fit every type that has events listed. One known only from a pushed model keeps its row."""
    names = knowledge.names()
    samples = samples_of(knowledge, names)
    sums, trained = samples.table.sums.copy(), np.unique(samples.rows)
    sums[trained] = (fit_units(samples, recipe, on_epoch) * row_norms(sums)[:, None])[trained]
    return Fit({name: row for row, name in enumerate(names)}, Table(sums, samples.table.counts))
