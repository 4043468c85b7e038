"""Writing a model file, and choosing what goes into one of limited size."""

import os
from collections.abc import Iterator, Sequence
from itertools import compress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import msgspec
import numpy as np

from edge_ne.export.agreement import Agreement, RowReader, Sample
from edge_ne.export.checks import check_rows, make_checks
from edge_ne.export.container import MAX_BYTES, pack, sealed
from edge_ne.export.model import Included, Layout, load_model
from edge_ne.export.model_graph import model_graph
from edge_ne.export.precision import Precision
from edge_ne.export.quantise import Quantised, empty_words, quantise
from edge_ne.trainer.core.arrays import Ints, Mask
from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.discovery.rules import Rule
from edge_ne.trainer.embedding.scorer import NumpyScorer
from edge_ne.trainer.embedding.table import Table
from edge_ne.trainer.memory.knowledge import Knowledge

LEAST_DIM = 8

_NUMBERS_PER_TILE = 400_000
_FADED_AWAY = 1e-6
_BYTES_PER_COLUMN = 14  # Its frequency, its place and its number in the layout.
_SPARE_BYTES = 1000  # The test vectors, and lengths that take more digits.


class ExportReport(msgspec.Struct, frozen=True):
    """`bytes` is the size of the file, and `left_out` the number of types that are not in it."""

    bytes: int
    types: int
    left_out: int
    rules: int
    dim: int
    precision: Precision
    min_count: int
    agreement: Agreement


class _Plan(NamedTuple):
    precision: Precision
    dim: int
    min_count: int


def write_model(
    knowledge: Knowledge,
    rules: Sequence[Rule],
    path: Path,
    *,
    precision: Precision | str | None = None,
    dim: int | None = None,
    min_count: int = 1,
    max_size: int | None = None,
    rows: RowReader | None = None,
    watches: bytes | None = None,
) -> ExportReport:
    """Write one self-contained ONNX file. What was at `path` is replaced only by a file that loads.

    Args:
        precision: float32 unless given, or whichever fits `max_size` best.
        dim: How many of the frequencies to keep, evenly spread.
        min_count: Types with fewer occurrences are left out, unless a rule names them.
        max_size: Bytes. Of the ways to fit by lowering `dim` and raising `min_count`, the one that
            agrees best with the full table is taken.
        rows: Gives the rows in place of `knowledge.table`, as a gradient fit does.
        watches: JSON that the file is to carry.
    """
    most = len(knowledge.omega)
    if dim is not None and not LEAST_DIM <= dim <= most:
        raise EdgeNeError(f"dim must be between {LEAST_DIM} and the {most} that this state has")
    if path.is_dir() or not path.parent.is_dir():
        raise EdgeNeError(f"cannot write {path}: name a file in a folder that exists")
    precisions = [Precision(precision)] if precision else list(Precision)
    export = _Export(knowledge, rules, rows or knowledge.table, min_count)
    export.watches = watches
    plans = [_Plan(precisions[0], dim or most, min_count)]
    if max_size is not None:
        plans = export.plans_within(min(max_size, MAX_BYTES), precisions, dim or most, min_count)
    # Of plans that agree equally the first is taken, which keeps more types.
    plan, agreement = max(((plan, export.agreement(plan)) for plan in plans), key=lambda each: each[1].merit)
    kept = export.kept(plan.min_count)
    types = int(kept.sum())
    if types * empty_words(plan.precision, 1, plan.dim).nbytes > MAX_BYTES:
        raise EdgeNeError("the model would be larger than the limit of 1 GB: give --max-size")
    with TemporaryDirectory(dir=path.parent, prefix=".export-") as folder:
        draft = Path(folder, path.name)
        with draft.open("wb") as file:
            file.writelines(export.encode(plan, kept))
            file.flush()
            os.fsync(file.fileno())
        load_model(draft)
        draft.replace(path)
    left_out = len(kept) - types
    return ExportReport(
        path.stat().st_size, types, left_out, len(rules), plan.dim, plan.precision, plan.min_count, agreement
    )


class _Export:
    watches: bytes | None = None

    """One knowledge on its way into a file. Its rows are only ever built a tile at a time."""

    def __init__(self, knowledge: Knowledge, rules: Sequence[Rule], rows: RowReader, min_count: int) -> None:
        self._knowledge, self._rules, self._rows = knowledge, rules, rows
        self._names = names = knowledge.names()
        self._counts = np.concatenate([[], *(tile.counts for tile in self._tiles(names))])
        self._onsets, self._seen = {}, np.zeros(len(names), np.int64)
        for origin in knowledge.sequences:
            onsets = np.array([knowledge.onsets(origin, name) for name in names], np.int64)
            self._onsets[origin] = np.flatnonzero(onsets), onsets[onsets > 0]
            self._seen += onsets
        ruled = {name for rule in rules for name in (rule.body, rule.head)}
        self._ruled = np.array([name in ruled for name in names], bool)
        if not self.kept(min_count).any():
            cause = f"no type was seen {min_count} times" if self.kept(1).any() else "nothing is learned yet"
            raise EdgeNeError(f"there is nothing to export: {cause}")
        # A type seen once is in no valid pair, so it is sampled only for want of others.
        sampled = list(compress(names, self.kept(2 if self.kept(2).any() else 1)))
        self._sample = Sample(NumpyScorer(knowledge.settings, knowledge.omega), rows, sampled, rules)

    def kept(self, min_count: int) -> Mask:
        kept: Mask = ((self._seen >= min_count) | self._ruled) & (self._counts > _FADED_AWAY)
        return kept

    def agreement(self, plan: _Plan) -> Agreement:
        kept = set(compress(self._names, self.kept(plan.min_count)))
        sampled = [name in kept for name in self._sample.names]
        return self._sample.agreement(sampled, self._columns(plan.dim), plan.precision)

    def plans_within(self, size: int, precisions: list[Precision], dim: int, min_count: int) -> list[_Plan]:
        """For each precision, and for ever fewer types, the most frequencies that fit."""
        plans, smallest, before = [], MAX_BYTES, 0
        while (kept := self.kept(min_count)).any():
            if (types := int(kept.sum())) != before:
                fixed = self._size_without_table(kept)
                for precision in precisions:
                    two_columns = types * empty_words(precision, 1, 2).nbytes + 2 * _BYTES_PER_COLUMN
                    smallest = min(smallest, fixed + two_columns * LEAST_DIM // 2)
                    if (fitting := min(dim, (size - fixed) // two_columns * 2)) >= LEAST_DIM:
                        plans.append(_Plan(precision, fitting, min_count))
            if any(plan.dim == dim for plan in plans) or min_count > self._seen.max():
                break
            min_count, before = max(min_count + 1, min_count * 3 // 2), types
        if not plans:
            raise EdgeNeError(f"no model fits in {size:,} bytes: the smallest needs {smallest:,}")
        return plans

    def encode(self, plan: _Plan, kept: Mask) -> list[bytes]:
        names, columns = list(compress(self._names, kept)), self._columns(plan.dim)
        table = Quantised(
            empty_words(plan.precision, len(names), plan.dim), np.empty(len(names), "f4"), plan.dim
        )
        start = 0
        for tile in self._tiles(names):
            part, rows = quantise(tile.sums[:, columns], plan.precision), slice(start, start + len(tile.sums))
            table.words[rows], table.scales[rows], start = part.words, part.scales, rows.stop
        scorer = NumpyScorer(self._knowledge.settings, self._knowledge.omega[columns])
        pairs = check_rows(len(names))
        checks = make_checks(scorer, pairs, table[pairs[0]], table[pairs[1]])
        return self._pieces(kept, table, plan.precision, checks)

    def _size_without_table(self, kept: Mask) -> int:
        table = Quantised(empty_words(Precision.INT8, 0, LEAST_DIM), np.zeros(kept.sum(), "f4"), LEAST_DIM)
        return sum(map(len, self._pieces(kept, table, Precision.INT8, []))) + _SPARE_BYTES

    def _pieces(self, kept: Mask, table: Quantised, precision: Precision, checks: object) -> list[bytes]:
        knowledge, columns, counts = self._knowledge, self._columns(table.dim), self._counts[kept]
        of_all = knowledge.model.columns[columns] if knowledge.model else columns
        new_rows, origins = kept.cumsum() - 1, {}
        fingerprints = {origin: each for each, origin in knowledge.fingerprints.items()}
        for origin, sequence in knowledge.sequences.items():
            rows, onsets = self._onsets[origin]
            steps = np.diff(new_rows[rows[kept[rows]]], prepend=0)
            origins[origin] = Included(
                sequence, steps.tolist(), onsets[kept[rows]].tolist(), fingerprints.get(origin)
            )
        plain = {
            "settings": knowledge.settings,
            "layout": Layout(precision, of_all.tolist(), knowledge.reference),
            "checks": checks,
        }
        packed: dict[str, object] = {
            "names": list(compress(self._names, kept)),
            "counts": counts.round(3).tolist(),
            "rules": self._rules,
            "origins": origins,
        }
        if self.watches:
            packed["watches"] = msgspec.Raw(self.watches)
        metadata = {key: msgspec.json.encode(value).decode() for key, value in plain.items()}
        metadata |= {key: pack(value) for key, value in packed.items()}
        graph = model_graph(knowledge.settings, knowledge.omega[columns], table, counts, precision)
        return sealed(graph, metadata)

    def _columns(self, dim: int) -> Ints:
        return ((np.arange(dim) + 0.5) * len(self._knowledge.omega) / dim).astype(np.int64)

    def _tiles(self, names: list[str]) -> Iterator[Table]:
        size = _NUMBERS_PER_TILE // self._knowledge.settings.dim
        return (self._rows(names[start : start + size]) for start in range(0, len(names), size))
