"""The graph in a model file. It holds the table, and answers for pairs of row numbers.

    body, head  →  valid, score, lag            the tolerant decoder of `trainer.embedding.decoders`
                →  follow_score, follow_lag     `trainer.embedding.scan`, at the better of its two widths

One body goes with any number of heads, which is how its best followers are found.
"""

import numpy as np

from edge_ne.export.builder import Graph, Value
from edge_ne.export.graphs import ComplexRows, Kernel
from edge_ne.export.precision import Precision
from edge_ne.export.quantise import unpacked
from edge_ne.export.rows import StoredRows
from edge_ne.export.schema import proto
from edge_ne.export.sparse_graph import SparseGraph
from edge_ne.trainer.core.settings import Settings
from edge_ne.trainer.embedding.decoders import THETA, THRESHOLD, least_count
from edge_ne.trainer.embedding.kernels import TINY, LagGrid, knots, query_grid, scan_grids


def model_graph(settings: Settings, rows: StoredRows, precision: Precision) -> proto.ModelProto:
    graph, dim = Graph("edge-ne"), rows.dense.dim
    tensors = {name: graph.named(name, each) for name, each in rows.tensors().items()}
    frequencies = graph.named("omega", rows.spectrum.omega.astype(np.float32))
    sparse = SparseGraph(rows, rows.sparse.layout, tensors) if rows.sparse else None

    def dense(which: Value) -> tuple[ComplexRows, Value]:
        parts = unpacked(tensors["table"][which], precision) * tensors["scales"][which].reshape(-1, 1)
        vectors = ComplexRows(*(parts.slice(first, 2 * dim, 2, axis=1) for first in (0, 1)))
        return vectors, tensors["counts"][which]

    def look_up(which: Value) -> tuple[ComplexRows, Value]:
        """The vectors and the counts. Both forms are worked out for every row, and the right one is taken."""
        if sparse is None:
            return dense(which)
        lengths, built, counted = sparse.build(which)
        if "table" not in tensors:
            return built, counted
        is_sparse = lengths.then("Greater", 0)
        held, counts = dense(is_sparse.then("Where", graph.constant(0, np.int64), which))
        wide = lengths.reshape(-1, 1).then("Greater", 0)
        vectors = ComplexRows(*(wide.then("Where", *each) for each in zip(built, held, strict=True)))
        return vectors, is_sparse.then("Where", counted, counts)

    body, body_count = look_up(graph.input("body", np.int64, ["bodies"]))
    head, head_count = look_up(graph.input("head", np.int64, ["heads"]))
    kernel = Kernel(frequencies, query_grid(settings))
    score, ticks = kernel.best_lag(body.cross(head), kernel.norms(body) * kernel.norms(head), settings.tick)
    fewer = body_count.then("Min", head_count)
    valid = (fewer * 2).then("Greater", (body_count + head_count) * THETA)
    valid = valid.then("And", fewer.then("GreaterOrEqual", least_count(settings)))
    graph.output("valid", valid.then("And", score.then("GreaterOrEqual", THRESHOLD)), np.bool_, ["pairs"])

    cross = ComplexRows.cross(*_whitened([body, head], dim))
    answers = score.then("Min", 1), ticks * settings.tick, *_follow(cross, frequencies, settings)
    for name, value in zip(("score", "lag", "follow_score", "follow_lag"), answers, strict=True):
        graph.output(name, value, np.float32, ["pairs"])
    return graph.model()


def _whitened(sides: list[ComplexRows], dim: int) -> list[ComplexRows]:
    places = knots(dim)
    columns = sides[0].real.graph.constant(np.arange(dim)[:, None])
    shares = (((columns - places) / places[1]).then("Abs").then("Neg") + 1).then("Relu")
    gather, spread = shares / _column_sums(shares), shares.then("Transpose")
    levels = [(side.power() @ gather @ spread + TINY).then("Sqrt") for side in sides]
    return [
        ComplexRows(side.real / level, side.imag / level) for side, level in zip(sides, levels, strict=True)
    ]


def _follow(cross: ComplexRows, omega: Value, settings: Settings) -> tuple[Value, Value]:
    sharp, broad = scan_grids(settings)
    kernel = Kernel(omega, LagGrid(np.r_[sharp.lags, broad.lags], np.r_[sharp.widths, broad.widths]))
    weights = kernel.blur.then("Sqrt") * kernel.tolerant
    even, odd = kernel.halves(cross, weights / (_column_sums(weights * weights) * 0.5 + TINY).then("Sqrt"))
    scores = even + odd
    best = scores.then("ArgMax", axis=1)
    return scores.pick(best).reshape(-1), kernel.lags[best].reshape(-1)


def _column_sums(matrix: Value) -> Value:
    return matrix.then("ReduceSum", matrix.graph.constant([0], np.int64))
