"""Reading a model file. docs/model-file.md describes what is in one."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from edge_ne.export.builder import tensor
from edge_ne.export.checks import Check, failures, plain_answers
from edge_ne.export.container import Container, DamagedError
from edge_ne.export.precision import Precision
from edge_ne.export.quantise import Quantised, empty_words
from edge_ne.export.runtime import open_scorer, open_session
from edge_ne.export.schema import element_type, proto
from edge_ne.trainer.core.arrays import Floats
from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.core.events import MAX_TEXT_LENGTH
from edge_ne.trainer.core.settings import MAX_DIM, Settings
from edge_ne.trainer.discovery.rules import Rule
from edge_ne.trainer.embedding.scorer import NumpyScorer
from edge_ne.trainer.embedding.table import Table

_Count = Annotated[int, msgspec.Meta(ge=0, le=2**53)]
_Index = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]
_Text = Annotated[str, msgspec.Meta(max_length=MAX_TEXT_LENGTH)]
_LARGEST_SUM = 1e15  # Its square still fits in float32.


class Layout(msgspec.Struct, frozen=True):
    """How the table is stored: `columns` and `reference` are as in `trainer.memory.knowledge.Model`."""

    precision: Precision
    columns: Annotated[list[_Index], msgspec.Meta(min_length=1, max_length=MAX_DIM)]
    reference: _Count


class Included(msgspec.Struct, frozen=True):
    """What a model includes of one origin: its events, and its onsets in the rows that have any.

    `steps` are the differences between those rows' numbers, which pack to almost nothing.
    """

    sequence: _Count
    steps: list[_Index]
    onsets: list[_Count]
    fingerprint: _Text | None = None


class ModelFile:
    """A checked model. It is a `trainer.memory.knowledge.Model` whose table stays as it was quantised."""

    def __init__(self, path: Path) -> None:
        file = Container(path)
        self.path = path
        self.settings = file.read("settings", Settings)
        layout = file.read("layout", Layout)
        self.precision, self.reference = layout.precision, layout.reference
        self.columns = np.array(layout.columns, np.int64)
        _require(all(a < b for a, b in pairwise([*layout.columns, self.settings.dim])), "columns")

        names = file.read("names", list[_Text], packed=True)
        self.rows = {name: row for row, name in enumerate(names)}
        _require(0 < len(names) == len(self.rows), "names")
        self.rules = file.read("rules", list[Rule], packed=True)
        _require(all(0 <= each.lag_low <= each.lag_high for each in self.rules), "rules")
        self.watches = file.raw("watches")
        self._checks = file.read("checks", list[Check])
        checked = [row for check in self._checks for row in (check.body, check.head)]
        _require(0 < len(checked) <= 64 and min(checked) >= 0 and max(checked) < len(names), "test vectors")

        origins = file.read("origins", dict[_Text, Included], packed=True)
        _require(all(len(each.steps) == len(each.onsets) for each in origins.values()), "origins")
        self.sequences = {origin: each.sequence for origin, each in origins.items()}
        self.fingerprints = {each.fingerprint: origin for origin, each in origins.items() if each.fingerprint}
        self._onsets = {
            origin: np.array([np.cumsum(each.steps), each.onsets], np.int64)
            for origin, each in origins.items()
        }

        dim, each_type = len(self.columns), np.empty(len(names), np.float32)
        self.omega: Floats = _tensor(file, "omega", np.empty(dim, np.float32)).astype(np.float64)
        _require(bool(((self.omega > 0) & (self.omega < 2 / self.settings.tick)).all()), "frequencies")
        self.counts: Floats = _tensor(file, "counts", each_type)
        _require(self.counts.min() >= 0, "counts")
        one_row = empty_words(self.precision, 1, dim)
        words = _tensor(file, "table", np.broadcast_to(one_row, (len(names), one_row.size)))
        _require(words.dtype == np.int32 or -1 <= words.min() <= words.max() <= 1, "table")
        self._sums = Quantised(words, _tensor(file, "scales", each_type), dim)
        # ONNX Runtime would hold the whole table three times over, so the self-test takes only its rows.
        tables = {"table": words, "scales": self._sums.scales, "counts": self.counts}
        self._graph = file.graph_with([tensor(name, each[checked]) for name, each in tables.items()])

    def table(self, names: Sequence[str]) -> Table:
        rows = np.array([self.rows.get(name, -1) for name in names], np.int64)
        sums = self._sums[rows]
        sums[rows < 0] = 0
        return Table(sums, np.where(rows < 0, 0, self.counts[rows].astype(np.float64)))

    def all_onsets(self, name: str) -> None:
        return None

    def onsets(self, origin: str, name: str) -> int:
        if origin not in self._onsets or name not in self.rows:
            return 0
        rows, onsets = self._onsets[origin]
        place = rows.searchsorted(self.rows[name])
        return int(onsets[place]) if place < len(rows) and rows[place] == self.rows[name] else 0

    def self_test(self, provider: str = "auto") -> str:
        """Answer the file's test vectors from its table, and by its own graph unless the provider is `numpy`.

        Gives the provider that was used.
        """
        bodies, heads = np.array([(check.body, check.head) for check in self._checks], np.int64).T.copy()
        plain = NumpyScorer(self.settings, self.omega)
        wrong = failures(self._checks, plain_answers(plain, self._sums[bodies], self._sums[heads]))
        provider = open_scorer(self.settings, self.omega, provider, threads=1).provider
        if provider != "numpy" and not wrong:
            outputs, rows = ["score", "lag", "follow_score"], 2 * np.arange(len(bodies))
            try:
                answers = open_session(self._graph, provider, 1).run(
                    outputs, {"body": rows, "head": rows + 1}
                )
                wrong = failures(self._checks, dict(zip(outputs, answers, strict=True)))
            except Exception as error:  # ONNX Runtime's errors share no other base class.
                raise EdgeNeError(f"the model fails its self-test on {provider}: {error}") from error
        if wrong:
            raise EdgeNeError(
                f"the model fails its self-test: {wrong} of {len(self._checks)} answers are wrong. "
                "Export it again"
            )
        return provider


def load_model(path: Path | str) -> ModelFile:
    """Read a model file, refusing one that is foreign, newer or damaged."""
    try:
        return ModelFile(Path(path))
    except DamagedError as error:
        raise EdgeNeError(f"{path} is damaged, as {error}: copy or export it again") from None
    except OSError as error:
        raise EdgeNeError(f"cannot read the model {path}: {error.strerror}") from None


def _require(holds: bool, part: str) -> None:
    if not holds:
        raise DamagedError(f"there is an impossible value in its {part}")


def _tensor(file: Container, name: str, like: NDArray[Any]) -> NDArray[Any]:
    stored = file.tensors.get(name, proto.TensorProto())
    content = stored.raw_data
    expected = element_type(like.dtype), like.shape, like.nbytes
    if (stored.data_type, tuple(stored.dims), len(content)) != expected:
        raise DamagedError(f"its {name} tensor has the wrong size or type")
    values = np.frombuffer(content, like.dtype).reshape(like.shape)
    _require(float(values.min()) > -_LARGEST_SUM and float(values.max()) < _LARGEST_SUM, name)
    return values
