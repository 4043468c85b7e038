"""Reading a model file. docs/model-file.md describes what is in one."""

from bisect import bisect_left
from collections.abc import Sequence
from copy import copy
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from edge_ne.export.builder import tensor
from edge_ne.export.checks import Check, failures, plain_answers
from edge_ne.export.container import Container
from edge_ne.export.entries import DamagedError, require
from edge_ne.export.names import Text, read_names
from edge_ne.export.precision import Precision
from edge_ne.export.rows import StoredRows, read_dense
from edge_ne.export.rules import read_rules
from edge_ne.export.runtime import open_scorer, open_session
from edge_ne.export.sparse import PackedRows, SparseLayout
from edge_ne.trainer.core.arrays import Floats, Ints
from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.core.settings import MAX_DIM, Settings
from edge_ne.trainer.discovery.rules import Rule
from edge_ne.trainer.embedding.scorer import NumpyScorer
from edge_ne.trainer.embedding.spectrum import Spectrum
from edge_ne.trainer.embedding.table import Table
from edge_ne.trainer.memory.occurrences import Occurrences

_Count = Annotated[int, msgspec.Meta(ge=0, le=2**53)]
_Index = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]


class Layout(msgspec.Struct, frozen=True):
    """How the table is stored: `columns` and `reference` are as in `trainer.memory.overlap.Model`."""

    precision: Precision
    columns: Annotated[list[_Index], msgspec.Meta(min_length=1, max_length=MAX_DIM)]
    reference: _Count
    sparse: SparseLayout | None = None


class Included(msgspec.Struct, frozen=True):
    """What a model includes of one origin: its events, and its onsets in the rows that have any.

    `steps` are the differences between those rows' numbers, which pack to almost nothing.
    """

    sequence: _Count
    steps: list[_Index]
    onsets: list[_Count]
    fingerprint: Text | None = None


class ModelFile:
    """A checked model. It is a `trainer.memory.overlap.Model` whose table stays as it was stored."""

    def __init__(self, path: Path) -> None:
        file = Container(path)
        entries = file.entries
        self.path = path
        self.settings = entries.read("settings", Settings)
        layout = entries.read("layout", Layout)
        self.precision, self.reference = layout.precision, layout.reference
        self.columns = np.array(layout.columns, np.int64)
        require(all(a < b for a, b in pairwise([*layout.columns, self.settings.dim])), "columns")

        self.rows = read_names(entries)
        self._entries = entries.only("rules", "rule_columns", "watches")
        require(all(0 <= each.lag_low <= each.lag_high for each in self.rules), "rules")
        require(self.watches != b"", "watches")
        self._checks = entries.read("checks", list[Check])
        checked = [row for check in self._checks for row in (check.body, check.head)]
        require(
            0 < len(checked) <= 64 and min(checked) >= 0 and max(checked) < len(self.rows), "test vectors"
        )

        origins = entries.read("origins", dict[Text, Included], packed=True)
        require(all(len(each.steps) == len(each.onsets) for each in origins.values()), "origins")
        self.sequences = {origin: each.sequence for origin, each in origins.items()}
        self.fingerprints = {each.fingerprint: origin for origin, each in origins.items() if each.fingerprint}
        self._onsets = {
            origin: (_narrow(np.cumsum(each.steps, dtype=np.int64)), _narrow(np.array(each.onsets, np.int64)))
            for origin, each in origins.items()
        }
        del origins

        self.omega: Floats = file.tensor("omega", np.float32, len(self.columns)).astype(np.float64)
        require(((self.omega > 0) & (self.omega < 2 / self.settings.tick)).all(), "frequencies")
        sparse = PackedRows.read(file, len(self.rows), layout.sparse) if layout.sparse else None
        vectors, counts = read_dense(
            file, sparse.first if sparse else len(self.rows), len(self.omega), self.precision
        )
        self._stored = StoredRows(
            vectors, counts, sparse, Spectrum(self.omega), self.reference, self.settings.half_life
        )
        # ONNX Runtime would hold the whole table three times over, so the self-test takes only its rows,
        # and the first and the last so that no tensor is empty.
        self._tested = np.unique([0, *checked, len(self.rows) - 1])
        tensors = self._stored.take(self._tested).tensors()
        self._graph = file.graph_with([tensor(name, each) for name, each in tensors.items()])

    @property
    def rules(self) -> list[Rule]:
        """Unpacked each time, like the watches: a device that uses them holds its own."""
        return read_rules(copy(self._entries))

    @property
    def watches(self) -> bytes | None:
        return copy(self._entries).unpacked("watches") if "watches" in self._entries else None

    def table(self, names: Sequence[str]) -> Table:
        return self._stored.table(np.array([self.rows.get(name, -1) for name in names], np.int64))

    def all_onsets(self, name: str) -> Occurrences | None:
        row, sparse = self.rows[name], self._stored.sparse
        return sparse.take(np.array([row]))[0] if sparse and row >= sparse.first else None

    def onsets(self, origin: str, name: str) -> int:
        if origin not in self._onsets or (row := self.rows.get(name)) is None:
            return 0
        rows, onsets = self._onsets[origin]
        place = bisect_left(rows, row)
        return int(onsets[place]) if place < len(rows) and rows[place] == row else 0

    def self_test(self, provider: str = "auto") -> str:
        """Answer the file's test vectors from its table, and by its own graph unless the provider is `numpy`.

        Gives the provider that was used.
        """
        bodies, heads = np.array([(check.body, check.head) for check in self._checks], np.int64).T.copy()
        plain = NumpyScorer(self.settings, self.omega)
        sums = (self._stored.table(rows).sums for rows in (bodies, heads))
        wrong = failures(self._checks, plain_answers(plain, *sums))
        provider = open_scorer(self.settings, self.omega, provider, threads=1).provider
        if provider != "numpy" and not wrong:
            outputs = ["score", "lag", "follow_score"]
            rows = {"body": self._tested.searchsorted(bodies), "head": self._tested.searchsorted(heads)}
            try:
                answers = open_session(self._graph, provider, 1).run(outputs, rows)
                wrong = failures(self._checks, dict(zip(outputs, answers, strict=True)))
            except Exception as error:  # ONNX Runtime's errors share no other base class.
                raise EdgeNeError(f"the model fails its self-test on {provider}: {error}") from error
        if wrong:
            raise EdgeNeError(
                f"the model fails its self-test: {wrong} of {len(self._checks)} answers are wrong. "
                "Export it again"
            )
        return provider


def _narrow(numbers: Ints) -> NDArray[Any]:
    return numbers.astype(np.min_scalar_type(numbers.max(initial=0)))


def load_model(path: Path | str) -> ModelFile:
    """Read a model file, refusing one that is foreign, newer or damaged."""
    try:
        return ModelFile(Path(path))
    except DamagedError as error:
        raise EdgeNeError(f"{path} is damaged, as {error}: copy or export it again") from None
    except OSError as error:
        raise EdgeNeError(f"cannot read the model {path}: {error.strerror}") from None
