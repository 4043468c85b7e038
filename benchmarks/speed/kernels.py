"""The four kernels, each timed beside its plain counterpart in the same run.

Times are processor time, added over threads, so neither more cores nor busy ones flatter a side.
The sides take turns, and each is given its best round.
"""

import time
import timeit
from collections.abc import Callable
from functools import partial

import msgspec
import numpy as np

from edge_ne.benchmarks.paper.experiment import graph_samples, paper_frequencies
from edge_ne.benchmarks.paper.knowledge_graph import KnowledgeGraph
from edge_ne.benchmarks.paper.setup import Setup
from edge_ne.export.builder import Graph
from edge_ne.export.runtime import open_scorer, open_session
from edge_ne.trainer.core.settings import Settings
from edge_ne.trainer.core.timetext import DAY
from edge_ne.trainer.embedding.decoders import query_rows
from edge_ne.trainer.embedding.kernels import unit_rows
from edge_ne.trainer.embedding.paper import rotations
from edge_ne.trainer.embedding.scan import flops_per_pair, noise_among, propose
from edge_ne.trainer.embedding.spectrum import Spectrum, log_frequencies
from edge_ne.trainer.gradient.fitting import begin
from edge_ne.trainer.gradient.recipe import Recipe

_ROUNDS = 5


class Ratio(msgspec.Struct, frozen=True, kw_only=True):
    """`ratio` is `baseline_seconds` over `seconds`, both for the whole of `work`.

    Attributes:
        scaled: What was timed on a part of the work and scaled up, if anything.
    """

    work: str
    against: str
    seconds: float
    baseline_seconds: float
    ratio: float
    target: float
    scaled: str | None = None


def _race(
    work: str,
    ours: tuple[Callable[[], object], float],
    against: str,
    plain: tuple[Callable[[], object], float],
    target: float,
    scaled: str | None,
) -> Ratio:
    """Each side is a piece of the work, and how many such pieces make the whole."""
    best = [np.inf, np.inf]
    for _ in range(_ROUNDS):
        for side, (piece, pieces) in enumerate((ours, plain)):
            start = time.process_time()
            piece()
            best[side] = min(best[side], pieces * (time.process_time() - start))
    return Ratio(
        work=work,
        against=against,
        seconds=best[0],
        baseline_seconds=best[1],
        ratio=best[1] / best[0],
        target=target,
        scaled=scaled,
    )


def learning_speed(graph: KnowledgeGraph) -> Ratio:
    """Needs torch. Both sides start from arrays of events, and learn every type under the paper's ω."""
    omega, recipe = paper_frequencies(graph, Setup()), Recipe(device="cpu")
    descent = begin(graph_samples(graph, omega), recipe)
    batches = descent.batches()[:8]
    return _race(
        f"Learning {len(graph.triples):,} vectors from {len(graph.rows):,} events",
        (partial(graph.table, Spectrum(omega)), 1),
        f"{recipe.epochs} epochs of the torch trainer",
        (
            lambda: [descent.step(each) for each in batches],
            recipe.epochs * len(graph.rows) / sum(map(len, batches)),
        ),
        target=3000,
        scaled=f"the trainer, from {len(batches)} batches",
    )


def update_speed(types: int = 1000, batch: int = 10_000) -> Ratio:
    """Both sides add the same events, which come in order of time, to a table."""
    omega, random = log_frequencies(Settings()), np.random.default_rng(0)
    spectrum, table = Spectrum(omega), np.zeros((types, len(omega)), np.complex64)
    times = 1_700_000_000_000 + random.integers(1, 2000, batch).cumsum()
    rows = random.integers(types, size=batch)

    def batched() -> None:
        order = rows.argsort()
        table[:] += spectrum.sums(times[order], rows[order], types)

    def one_by_one() -> None:
        turning = -1j * omega
        for row, seconds in zip(rows.tolist(), (times / 1000).tolist(), strict=True):
            table[row] += np.exp(turning * seconds)

    work = f"Adding a batch of {batch:,} events to {types:,} types"
    return _race(work, (batched, 1), "one NumPy exp and add for each event", (one_by_one, 1), 10, None)


def query_speed(graph: KnowledgeGraph, provider: str = "auto") -> Ratio:
    """The plain side is spared what it can be: it works in complex64, with u and r(τ) made beforehand."""
    graph, settings = graph.recurring(), graph.settings()
    omega = log_frequencies(settings)
    table, (bodies, heads) = graph.table(Spectrum(omega)), graph.pairs()
    units, turns = unit_rows(table.sums), rotations(omega, DAY * np.arange(1.0 - graph.span, graph.span))
    scorer, some = open_scorer(settings, omega, provider, threads=1), min(200, len(bodies))

    def directly() -> None:
        for body, head in zip(bodies[:some], heads[:some], strict=True):
            (np.abs(units[body] - units[head] * turns) ** 2).sum(axis=1).argmin()

    return _race(
        f"Scoring {len(bodies):,} pairs on {scorer.provider}",
        (partial(query_rows, scorer, table, bodies, heads), 1),
        "the paper's g(τ), computed directly for every lag",
        (directly, len(bodies) / max(1, some)),
        target=500,
        scaled=f"g(τ), from {some} pairs",
    )


def scan_speed(types: int, provider: str = "auto") -> Ratio:
    """The ratio is the scan's share of the FLOP rate. Only its matrix products count as work done."""
    settings, random = Settings(), np.random.default_rng(0)
    scorer = open_scorer(settings, log_frequencies(settings), provider, threads=1)
    sums = random.standard_normal((types, 2 * settings.dim), np.float32).view(np.complex64)
    square, some = random.standard_normal((2048, 2048), np.float32), min(types, max(64, 2_560_000 // types))
    products: dict[str, Callable[[], object]] = {"NumPy": lambda: square @ square}
    if scorer.provider != "numpy":
        graph = Graph("product")
        matrix = graph.input("square", np.float32, list(square.shape))
        graph.output("product", matrix @ matrix, np.float32, list(square.shape))
        session = open_session(graph.model().SerializeToString(), scorer.provider, threads=1)
        products["ONNX Runtime"] = lambda: session.run(None, {"square": square})
    name = min(
        products,
        key=lambda name: min(timeit.repeat(products[name], number=1, repeat=3, timer=time.process_time)),
    )
    return _race(
        f"Scanning all pairs of {types:,} types on {scorer.provider}",
        (lambda: list(propose(scorer, sums[:some], sums, 15, noise_among(types))), types / some),
        f"as many FLOPs of the faster float32 matrix product, which is {name}'s",
        (products[name], types**2 * flops_per_pair(scorer) / (2 * len(square) ** 3)),
        target=0.5,
        scaled=f"the scan, from {some:,} bodies; the product, from one of size {len(square):,}",
    )
