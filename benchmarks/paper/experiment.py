"""The paper's detection and query tasks on a knowledge graph, for its decoders and for ours.

The paper gives each of its decoders the threshold that is best for the data at hand, and so does this.
Ours gets no such help: it is the `query` that a device runs, with its one fixed threshold.
"""

from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec
import numpy as np

from edge_ne.benchmarks.paper.knowledge_graph import KnowledgeGraph, read_graph
from edge_ne.benchmarks.paper.setup import Ablation, Setup, Spacing
from edge_ne.benchmarks.paper.truth import Truth
from edge_ne.benchmarks.plots import panels
from edge_ne.export.runtime import open_scorer
from edge_ne.trainer.core.arrays import Floats, Ints, Mask, Vectors
from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.core.timetext import DAY
from edge_ne.trainer.embedding import paper
from edge_ne.trainer.embedding.decoders import THETA, THRESHOLD, query_rows
from edge_ne.trainer.embedding.kernels import unit_rows
from edge_ne.trainer.embedding.spectrum import Spectrum, log_frequencies
from edge_ne.trainer.gradient.fitting import fit_units
from edge_ne.trainer.gradient.samples import Samples, TimePoints

Say = Callable[[str], object]

_TIE = 1e-5  # Scores are near 1, and in float32.
_PAIRS_PER_TILE = 1024


class Result(msgspec.Struct, frozen=True, kw_only=True):
    """One decoder under one setup. `threshold` bounds g from above, and the other scores from below."""

    setup: str
    decoder: str
    f1: float
    r: float
    precision: float
    recall: float
    threshold: float


class PaperReport(msgspec.Struct, frozen=True, kw_only=True):
    data: str
    events: int
    types: int
    ticks: int
    pairs: int
    valid: int
    setup: Setup
    results: list[Result]


def paper_frequencies(graph: KnowledgeGraph, setup: Setup) -> Floats:
    spaced = paper.linear_frequencies if setup.spacing is Spacing.LINEAR else paper.exponential_frequencies
    return spaced(setup.dim, graph.span * DAY, setup.omega_max)


def graph_samples(graph: KnowledgeGraph, omega: Floats) -> Samples:
    table, unkeyed = graph.table(Spectrum(omega)), np.zeros(len(graph.triples), bool)
    return Samples(
        omega, table, graph.ticks * (1000 * DAY), graph.rows, unkeyed, TimePoints(0, DAY, graph.span)
    )


def run_paper(folder: Path, setup: Setup, ablation: Ablation | None, say: Say) -> PaperReport:
    """`say` is told what is being worked on."""
    setups = setup.varied(ablation) if ablation else {"": setup}
    whole = read_graph(folder)
    # Each type's vector is learned from its own events alone, so leaving some out changes no other.
    graph = whole.recurring()
    say("Counting exactly")
    truth = Truth(graph)
    if not len(truth.bodies):
        raise EdgeNeError(f"{folder} has no pair of types that both recur between the same two entities")
    results: list[Result] = []
    for label, each in setups.items():
        results += _Trial(graph, truth, label, each, say).results(ablation)
    return PaperReport(
        data=folder.resolve().name,
        events=len(whole.rows),
        types=len(whole.triples),
        ticks=whole.span,
        pairs=len(truth.bodies),
        valid=int(truth.valid(setup.theta).sum()),
        setup=setup,
        results=results,
    )


class _Trial:
    def __init__(self, graph: KnowledgeGraph, truth: Truth, label: str, setup: Setup, say: Say) -> None:
        self._graph, self._truth, self._label, self._setup, self._say = graph, truth, label, setup, say

    def results(self, ablation: Ablation | None) -> Iterator[Result]:
        omega, span = paper_frequencies(self._graph, self._setup), self._graph.span
        units = self._units(omega)
        self._say(f"Decoding {self._label}")
        turns = paper.rotations(omega, DAY * np.arange(1.0 - span, span))
        yield self._tuned("g(τ)", lambda bodies, heads: -paper.energy(units[bodies], units[heads], turns))
        if ablation is None:
            f = paper.occurrence(units, turns[span - 1 :])
            yield self._tuned("g′(τ)", lambda bodies, heads: paper.correlation(f[bodies], f[heads]))
        # Of all that a setup may vary, only d is also a setting of the product.
        if self._setup.theta == THETA and ablation in (None, Ablation.DIM):
            yield self._ours()

    def _units(self, omega: Floats) -> Vectors:
        samples, recipe = graph_samples(self._graph, omega), self._setup.recipe
        if recipe is None:
            return unit_rows(samples.table.sums)
        epochs = iter(range(1, recipe.epochs + 1))
        return fit_units(
            samples, recipe, lambda loss: self._say(f"Epoch {next(epochs)}, loss {loss:.4f} {self._label}")
        )

    def _tuned(self, decoder: str, curves: Callable[[Ints, Ints], Floats]) -> Result:
        truth, span = self._truth, self._graph.span
        shortest_first = np.array(sorted(range(1 - span, span), key=abs))
        scores, lags = np.empty((2, len(truth.bodies)))
        for start in range(0, len(scores), _PAIRS_PER_TILE):
            part = slice(start, start + _PAIRS_PER_TILE)
            tile = curves(truth.bodies[part], truth.heads[part])
            # Several lags often tie, and rounding would choose among them differently on each machine.
            scores[part] = tile.max(axis=1)
            lags[part] = shortest_first[
                (tile >= scores[part, None] - _TIE)[:, shortest_first + span - 1].argmax(axis=1)
            ]
        threshold = truth.best_threshold(scores, self._setup.theta)
        return self._result(decoder, scores >= threshold, lags, abs(threshold))

    def _ours(self) -> Result:
        settings = self._graph.settings(self._setup.dim)
        omega = log_frequencies(settings)
        table = self._graph.table(Spectrum(omega))
        verdicts = query_rows(open_scorer(settings, omega), table, self._truth.bodies, self._truth.heads)
        return self._result("edge-ne", verdicts.valid, verdicts.lags / DAY, THRESHOLD)

    def _result(self, decoder: str, claimed: Mask, lags: Floats, threshold: float) -> Result:
        found = self._truth.detection(claimed, self._setup.theta)
        return Result(
            setup=self._label,
            decoder=decoder,
            f1=found.f1,
            r=self._truth.ratio(lags, self._setup.theta),
            precision=found.precision,
            recall=found.recall,
            threshold=threshold,
        )


def plot_paper(report: PaperReport, path: Path) -> None:
    labels = [f"{each.decoder}  {each.setup}".strip() for each in report.results]
    colours = ["C0" if each.decoder == "edge-ne" else "C7" for each in report.results]
    with panels(path, 2) as row:
        for axes, field, title in zip(row, ("f1", "r"), ("Detection, F1", "Query, r"), strict=True):
            bars = axes.barh(labels, [getattr(each, field) for each in report.results], color=colours)
            axes.bar_label(bars, fmt="%.3f", padding=3)
            axes.set(xlim=(0, 1.1), title=f"{title}, on {report.data}".replace("$", r"\$"))
            axes.invert_yaxis()
