"""Writing a model file."""

import os
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from edge_ne.export.agreement import Agreement, RowReader
from edge_ne.export.container import MAX_BYTES
from edge_ne.export.contents import Contents, Plan
from edge_ne.export.model import load_model
from edge_ne.export.planning import LEAST_DIM, Planner, default_precision
from edge_ne.export.precision import Precision
from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.discovery.rules import Rule
from edge_ne.trainer.memory.knowledge import Knowledge


class ExportReport(msgspec.Struct, frozen=True):
    """What a file holds, and what it lacks.

    Attributes:
        sparse: How many of its types are held exactly, by their times. `precision` is that of the others.
        left_out: The number of types that are not in it.
        rules_left_out: The number of rules that are not, all of them near-copies of others.
    """

    bytes: int
    types: int
    sparse: int
    left_out: int
    rules: int
    rules_left_out: int
    dim: int
    precision: Precision
    min_count: int
    agreement: Agreement


def write_model(
    knowledge: Knowledge,
    rules: Sequence[Rule],
    path: Path,
    *,
    precision: Precision | str | None = None,
    dim: int | None = None,
    min_count: int = 1,
    max_size: int | None = None,
    dense: bool = False,
    rows: RowReader | None = None,
    watches: bytes | None = None,
) -> ExportReport:
    """Write one self-contained ONNX file. What was at `path` is replaced only by a file that loads.

    Args:
        precision: Of the dense rows. It is chosen unless given.
        dim: How many of the frequencies to keep, evenly spread.
        min_count: Types with fewer occurrences are left out, unless a rule names them.
        max_size: Bytes. Of the ways to fit by lowering `precision` and `dim`, raising `min_count` and leaving
            out near-copies of rules, the one that agrees best with the full table is taken.
        dense: Every type gets a vector, so that the file lists no type's times.
        rows: Gives the rows in place of `knowledge.table`, as a gradient fit does.
        watches: JSON that the file is to carry.
    """
    most = len(knowledge.omega)
    if dim is not None and not LEAST_DIM <= dim <= most:
        raise EdgeNeError(f"dim must be between {LEAST_DIM} and the {most} that this state has")
    if path.is_dir() or not path.parent.is_dir():
        raise EdgeNeError(f"cannot write {path}: name a file in a folder that exists")
    contents = Contents(knowledge, rules, watches, rows)
    plan = Plan(Precision.FLOAT32, dim or most, min_count, dense)
    if not contents.kept(plan).any():
        cause = f"no type was seen {min_count} times" if contents.seen.any() else "nothing is learned yet"
        raise EdgeNeError(f"there is nothing to export: {cause}")
    plan = plan._replace(precision=Precision(precision) if precision else default_precision(contents, plan))
    planner = Planner(contents, plan)
    if max_size is not None:
        precisions = list(dict.fromkeys([plan.precision, plan.precision if precision else Precision.INT8]))
        plan, pieces = planner.best_within(min(max_size, MAX_BYTES), precisions)
    elif contents.table_bytes(plan) > MAX_BYTES:
        raise EdgeNeError("the model would be larger than the limit of 1 GB: give --max-size")
    else:
        pieces = contents.encode(plan)
    with TemporaryDirectory(dir=path.parent, prefix=".export-") as folder:
        draft = Path(folder, path.name)
        with draft.open("wb") as file:
            file.writelines(pieces)
            file.flush()
            os.fsync(file.fileno())
        del pieces
        load_model(draft)
        draft.replace(path)
    types, kept_rules = int(contents.kept(plan).sum()), len(contents.rules(plan))
    return ExportReport(
        bytes=path.stat().st_size,
        types=types,
        sparse=int(contents.sparse(plan).sum()),
        left_out=len(contents.names) - types,
        rules=kept_rules,
        rules_left_out=len(rules) - kept_rules,
        dim=plan.dim,
        precision=plan.precision,
        min_count=plan.min_count,
        agreement=planner.agreement(plan),
    )
