"""How many bytes each way of keeping a stream's regularities takes, and how well each then answers.

Everything but the paper's two formulas is really built: the state is learned, searched for rules,
stored and loaded again, and each model file is written and read back before it is questioned.
Every figure includes the names of all types. The formulas and the counting are charged what the
names take in a model file.
"""

import math
import tracemalloc
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from edge_ne.benchmarks.paper.knowledge_graph import KnowledgeGraph
from edge_ne.benchmarks.storage.counting import EventLog, count_pairs
from edge_ne.benchmarks.storage.report import (
    FORMULA_CT,
    FORMULA_NE,
    LOG,
    MEMORY,
    STATE,
    TABLE,
    Point,
    Report,
    Row,
    wins,
)
from edge_ne.benchmarks.storage.streams import Stream
from edge_ne.benchmarks.storage.truth import Exam, GraphExam, LogExam, Marks
from edge_ne.edge.engine.queries import Tabled, answer
from edge_ne.edge.engine.state import State
from edge_ne.edge.storage.store import Store, read_state
from edge_ne.export.container import pack
from edge_ne.export.model import load_model
from edge_ne.export.precision import Precision
from edge_ne.export.runtime import open_scorer
from edge_ne.export.writer import write_model
from edge_ne.trainer.discovery.rules import Rule
from edge_ne.trainer.discovery.search import discover
from edge_ne.trainer.embedding.decoders import THETA
from edge_ne.trainer.memory.knowledge import Knowledge

Say = Callable[[str], object]

SMALL_DIM = 32
_SHARES = (1 / 100, 1 / 30, 1 / 10, 1 / 3)


class Scope(NamedTuple):
    """`keep` is the config's `limits.keep`. Without `rules` the state and the files hold none."""

    keep: int
    growth: bool = True
    rules: bool = True


def formula_bytes(events: int, types: int, ticks: int, dim: int) -> tuple[int, int]:
    """The paper's S(CT) and S(NE), without names. On ICEWS14:

    >>> counting, vectors = formula_bytes(90_730, 50_295, 365, 400)
    >>> round(vectors / 1e6), round(counting / vectors)
    (322, 305)
    """
    counting = types**2 * ticks * math.log2(events / types) + events * math.log2(ticks)
    return round(counting / 8), 2 * (types + 1) * dim * 8


def run_storage(stream: Stream, graph: KnowledgeGraph | None, scope: Scope, say: Say) -> Report:
    """`graph` is what the stream was made from, if it was. `say` is told what is being worked on."""
    with TemporaryDirectory() as folder:
        built = _Built(stream, scope, Path(folder), say)
        say("Counting the exact answers")
        exam = (
            GraphExam(graph, stream.names) if graph else LogExam(built.log, stream.names, built.state.rules)
        )
        measured = list(built.measure(exam, list(Precision)))
        rules = built.state.rules
        del built
    sizes = {method: size for method, size, _ in measured}

    def series(parts: Sequence[Stream]) -> list[Point]:
        smaller = {len(part.rows): part for part in parts if len(part.rows) < len(stream.rows)}
        points = [_point(part, _sizes(part, scope, say)) for part in smaller.values() if len(part.names) > 1]
        return [*points, _point(stream, sizes)] if points else []

    history = series([stream.earliest(share) for share in _SHARES if scope.growth])
    types = series([stream.some_types(share) for share in _SHARES[1:] if scope.growth])
    rows = [
        Row(
            method,
            method in (FORMULA_CT, FORMULA_NE),
            size,
            sizes[FORMULA_CT] / size,
            sizes[LOG] / size,
            marks,
        )
        for method, size, marks in measured
    ]
    return Report(
        data=stream.label,
        events=len(stream.rows),
        types=len(stream.names),
        rules=len(rules),
        settings=stream.settings,
        keep=scope.keep,
        name_bytes=len(pack(stream.names)),
        pairs=len(exam.bodies),
        valid=int(exam.valid.sum()),
        rows=rows,
        by_rules=_examine_rules(exam, stream, rules) if scope.rules else Marks(),
        by_history=history,
        by_types=types,
        wins=wins(history, types),
    )


def _full_marks(exam: Exam) -> Marks:
    """Those of the log, by definition: it is what the exact answers are counted from."""
    marks = exam.mark(exam.valid, np.zeros(len(exam.valid)))
    return marks if marks.r is None else replace(marks, r=1.0)


def _examine_rules(exam: Exam, stream: Stream, rules: list[Rule]) -> Marks:
    known: dict[tuple[str, str], tuple[float, float]] = {}
    for rule in sorted(rules, key=lambda rule: rule.general_confidence):
        known[rule.body, rule.head] = rule.general_confidence, rule.lag
        known[rule.head, rule.body] = rule.general_confidence, -rule.lag
    answers = [known.get(pair, (0, np.nan)) for pair in _asked(exam, stream)]
    confidences, lags = np.reshape(answers, (-1, 2)).T
    return exam.mark(confidences > THETA, lags / stream.settings.tick)


def _asked(exam: Exam, stream: Stream) -> list[tuple[str, str]]:
    return [
        (stream.names[body], stream.names[head]) for body, head in zip(exam.bodies, exam.heads, strict=True)
    ]


def _point(stream: Stream, sizes: dict[str, int]) -> Point:
    return Point(len(stream.rows), len(stream.names), float(np.ptp(stream.times)) / 1000, sizes)


def _sizes(stream: Stream, scope: Scope, say: Say) -> dict[str, int]:
    with TemporaryDirectory() as folder:
        built = _Built(stream, scope, Path(folder), say)
        return {method: size for method, size, _ in built.measure(None, [Precision.FLOAT32, Precision.INT8])}


def _held_in_memory(folder: Path) -> int:
    """The bytes that are freed when a loaded state is let go, which leaves out what loading caches."""
    tracemalloc.start()
    try:
        state = read_state(folder)
        held = tracemalloc.get_traced_memory()[0]
        del state
        return held - tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()


class _Built:
    """A stream, as a log and as a state that has been through the disk."""

    def __init__(self, stream: Stream, scope: Scope, folder: Path, say: Say) -> None:
        self._stream, self._folder = stream, folder
        self._say: Say = lambda doing: say(
            f"{doing}: {len(stream.rows):,} events of {len(stream.names):,} types"
        )
        self._learn(scope)
        self._on_disk = sum(file.stat().st_size for file in folder.iterdir())
        self._in_memory = _held_in_memory(folder)
        self.state = read_state(folder)
        self.log = EventLog(stream)

    def _learn(self, scope: Scope) -> None:
        self._say("Learning")
        knowledge = Knowledge(self._stream.settings, keep=scope.keep)
        for event in self._stream.events():
            knowledge.learn(event)
        state = State(knowledge)
        if scope.rules:
            self._say("Finding rules")
            scorer = open_scorer(knowledge.settings, knowledge.omega)
            state.learned, state.site.routines = discover(knowledge, scorer)
        with Store(self._folder, write=True) as store:
            store.checkpoint(state)

    def measure(self, exam: Exam | None, precisions: list[Precision]) -> Iterator[tuple[str, int, Marks]]:
        stream, knowledge, dim = self._stream, self.state.knowledge, self._stream.settings.dim
        names = len(pack(stream.names))
        counting, vectors = formula_bytes(len(stream.rows), len(stream.names), int(stream.ticks[-1]) + 1, dim)
        yield FORMULA_CT, counting + names, Marks()
        yield FORMULA_NE, vectors + names, Marks()
        self._say("Counting pairs")
        if table := count_pairs(self.log, stream.triples):
            marks = exam.mark(*table.answers(exam.bodies, exam.heads)) if exam else Marks()
            yield TABLE, len(table.stored()) + names, marks
        del table
        yield LOG, len(self.log.stored()) + names, _full_marks(exam) if exam else Marks()
        marks = self._examine(exam, knowledge)
        yield STATE, self._on_disk, marks
        yield MEMORY, self._in_memory, marks
        files = [(precision, dim) for precision in precisions] + [(Precision.INT8, SMALL_DIM)] * (
            dim > SMALL_DIM
        )
        for precision, kept in files:
            method, path = f"{precision.value} file, d = {kept}", self._folder / "model.onnx"
            self._say(f"Exporting the {method}")
            size = write_model(knowledge, self.state.rules, path, precision=precision, dim=kept).bytes
            yield method, size, self._examine(exam, load_model(path))

    def _examine(self, exam: Exam | None, source: Tabled) -> Marks:
        if exam is None:
            return Marks()
        settings, pairs = source.settings, _asked(exam, self._stream)
        answers = list(answer(source, open_scorer(settings, source.omega), (), pairs))
        lags = np.array([each.lag for each in answers], np.float64)
        valid, follows = (
            np.array([getattr(each, name) for each in answers], bool) for name in ("valid", "follows")
        )
        return exam.mark(valid, lags / settings.tick, follows)
