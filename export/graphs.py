"""The decoders of `trainer.embedding.scorer` as ONNX graphs.

TensorRT has no complex type, so real and imaginary parts are kept apart. It has no float64 either,
which is no loss: the graphs see lags and never epochs, and ωτ is under 100 wherever its weight is not nil.
"""

from typing import NamedTuple

import numpy as np

from edge_ne.export.builder import Graph, Value
from edge_ne.export.schema import proto
from edge_ne.trainer.core.arrays import Floats
from edge_ne.trainer.core.settings import Settings
from edge_ne.trainer.embedding.kernels import (
    NIL_BEYOND,
    TINY,
    LagGrid,
    coarse_bands,
    query_grid,
)
from edge_ne.trainer.embedding.scorer import vertex


class ComplexRows(NamedTuple):
    """Complex vectors, one in each row."""

    real: Value
    imag: Value

    def power(self) -> Value:
        return self.real * self.real + self.imag * self.imag

    def cross(self, other: "ComplexRows") -> "ComplexRows":
        """conj(self) · other."""
        return ComplexRows(
            self.real * other.real + self.imag * other.imag, self.real * other.imag - self.imag * other.real
        )


class Kernel:
    """A `LagGrid` under ω. The runtime works its matrices out on loading, so no file holds them."""

    def __init__(self, omega: Value, grid: LagGrid) -> None:
        column = omega.reshape(-1, 1)
        self._grid, self.lags = grid, omega.graph.constant(grid.lags)
        self.phases, self.blur = column * self.lags, column * grid.widths
        bell = (self.blur * self.blur * -0.5).then("Exp")
        self.tolerant = self.blur.then("Less", NIL_BEYOND).then("Where", bell, 0)

    def halves(self, cross: ComplexRows, weights: Value) -> tuple[Value, Value]:
        """The parts of the score that are even and odd in the lag."""
        cosines, sines = weights * self.phases.then("Cos"), weights * self.phases.then("Sin")
        return cross.real @ cosines, cross.imag @ sines.then("Neg")

    def norms(self, rows: ComplexRows) -> Value:
        return (rows.power() @ self.tolerant + TINY).then("Sqrt")

    def best_lag(self, cross: ComplexRows, norms: Value, tick: float) -> tuple[Value, Value]:
        """The tolerant decoder: each pair's best score, and its lag of either sign in ticks."""
        even, odd = self.halves(cross, self.tolerant)
        scores, graph = (even + odd.then("Abs")) / norms, even.graph
        best = scores.then("ArgMax", axis=1)
        ticks = graph.constant(np.rint(self._grid.lags / tick))
        around = [graph.constant(side, np.int64)[best] for side in self._grid.neighbours().T]
        score, lag = vertex(
            [scores.pick(place) for place in around],
            [ticks[place] for place in around],
            lambda shift: shift.then("Round"),
        )
        earlier = odd.pick(best).then("Less", 0)
        return score.reshape(-1), earlier.then("Where", lag.then("Neg"), lag).reshape(-1)


def pair_graph(settings: Settings, omega: Floats) -> proto.ModelProto:
    """`Scorer.best_lags`."""
    graph = Graph("pairs")
    sums = ComplexRows(
        *(graph.input(name, np.float32, ["types", len(omega)]) for name in ComplexRows._fields)
    )
    bodies, heads = (graph.input(name, np.int64, ["pairs"]) for name in ("body", "head"))
    kernel = Kernel(graph.constant(omega), query_grid(settings))
    cross = ComplexRows(sums.real[bodies], sums.imag[bodies]).cross(
        ComplexRows(sums.real[heads], sums.imag[heads])
    )
    norms = kernel.norms(sums)
    score, ticks = kernel.best_lag(cross, norms[bodies] * norms[heads], settings.tick)
    graph.output("score", score, np.float32, ["pairs"])
    graph.output("ticks", ticks, np.float32, ["pairs"])
    return graph.model()


def scan_graph(settings: Settings, omega: Floats) -> proto.ModelProto:
    """`Scorer.hold`. Parts alternate, so the frequencies that a band uses are a run of rows of `heads`."""
    graph = Graph("scan")
    size = 2 * len(omega)
    bodies, turned = (graph.input(name, np.float32, ["bodies", 1, size]) for name in ("body", "body_times_i"))
    heads = graph.input("heads", np.float32, [size, "heads"])
    for name, bands in zip(("sharp", "broad"), coarse_bands(settings, omega), strict=True):
        peaks = []
        for first, turns in bands:
            used = 2 * first, 2 * (first + turns.shape[1])
            moved = bodies.slice(*used, axis=2) * turns.real.repeat(2, axis=1)
            moved += turned.slice(*used, axis=2) * turns.imag.repeat(2, axis=1)
            peaks.append((moved @ heads.slice(*used, axis=0)).then("ReduceMax", axes=[1], keepdims=0))
        graph.output(name, peaks[0].then("Max", *peaks[1:]), np.float32, ["bodies", "heads"])
    return graph.model()
