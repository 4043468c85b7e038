"""The stored form of what has been learned: MessagePack, with arrays as little-endian bytes."""

import zlib
from array import array
from collections.abc import Iterator
from typing import Any, TypeVar

import msgspec
import numpy as np

from edge_ne.trainer.core.arrays import Ints
from edge_ne.trainer.core.settings import Settings
from edge_ne.trainer.embedding.table import Table
from edge_ne.trainer.memory.history import History, Settled
from edge_ne.trainer.memory.knowledge import Knowledge
from edge_ne.trainer.memory.occurrences import Occurrences
from edge_ne.trainer.memory.origin import FileRead, Origin
from edge_ne.trainer.memory.outages import Outages
from edge_ne.trainer.memory.overlap import Overlap
from edge_ne.trainer.memory.sparse import SparseRows

_T = TypeVar("_T")
_WORTH_COMPRESSING = 200


def pack(value: object) -> bytes:
    """Encode with a checksum: SQLite itself does not notice a changed byte inside a value."""
    data = msgspec.msgpack.encode(value, order="deterministic")
    return zlib.compress(data, 1 if len(data) > _WORTH_COMPRESSING else 0)


def unpack(data: bytes, kind: type[_T] | Any) -> _T:
    if not isinstance(data, bytes):
        raise msgspec.DecodeError("a value is missing")
    value: _T = msgspec.msgpack.decode(zlib.decompress(data), type=kind)
    return value


def trailer_of(data: bytes) -> bytes:
    """Whatever follows a packed value."""
    stream = zlib.decompressobj()
    stream.decompress(data)
    return stream.unused_data


class _Listed(msgspec.Struct, array_like=True):
    """Times as differences, which compress well."""

    steps: bytes
    keys: bytes | None

    @classmethod
    def of(cls, listed: Occurrences) -> "_Listed":
        steps = listed.times.astype("<i8")
        steps[1:] -= listed.times[:-1]
        return cls(steps.tobytes(), None if listed.keys is None else listed.keys.astype("<i8").tobytes())

    def restore(self) -> Occurrences:
        return Occurrences(_ints(self.steps).cumsum(), None if self.keys is None else _ints(self.keys))


class OriginRecord(msgspec.Struct):
    id: str
    sequence: int
    files: list[FileRead]


class KnowledgeRecord(msgspec.Struct):
    """All of a `Knowledge` but its histories and its model. The first origin is the own one."""

    settings: Settings
    omega: list[float]
    origins: list[OriginRecord]
    newest: int
    recent_ids: bytes
    recent_blocks: list[tuple[str, _Listed]] = []

    @classmethod
    def of(cls, knowledge: Knowledge) -> "KnowledgeRecord":
        origins = [OriginRecord(origin.id, origin.sequence, origin.files) for origin in knowledge.origins]
        ids = np.array(knowledge.recent_ids, "<i8").tobytes()
        blocks = [(name, _Listed.of(block)) for name, block in knowledge.recent_blocks]
        return cls(
            knowledge.settings, knowledge.spectrum.omega.tolist(), origins, knowledge.newest, ids, blocks
        )

    def restore(self) -> Knowledge:
        knowledge = Knowledge(self.settings, np.array(self.omega))
        knowledge.own, *others = (Origin(each.id, each.sequence, files=each.files) for each in self.origins)
        knowledge.others = {origin.id: origin for origin in others}
        knowledge.newest = self.newest
        knowledge.recent_blocks += ((name, block.restore()) for name, block in self.recent_blocks)
        for fingerprint in _ints(self.recent_ids).tolist():
            knowledge.remember_id(fingerprint)
        return knowledge


class VoidsRecord(msgspec.Struct):
    """What a `Knowledge` must not draw conclusions from. It is small, and is stored as soon as it changes."""

    outages: Outages
    pairs: dict[str, int]
    types: set[str]


class _Settled(msgspec.Struct, array_like=True):
    vector: bytes
    weight: float
    count: int
    until: int
    running_for: int
    recent: _Listed
    edge: bytes


class HistoryRecord(msgspec.Struct, array_like=True):
    events: int
    tail: _Listed
    settled: _Settled | None

    @classmethod
    def of(cls, history: History) -> "HistoryRecord":
        settled = None
        if old := history.settled:
            vector, edge = old.vector.astype("<c8").tobytes(), old.edge.astype("<i8").tobytes()
            settled = _Settled(
                vector, old.weight, old.count, old.until, old.running_for, _Listed.of(old.recent), edge
            )
        return cls(history.events, _Listed.of(history.tail()), settled)

    def restore(self) -> History:
        history, tail = History(), self.tail.restore()
        history.events, history.times = self.events, array("q", tail.times.tobytes())
        history.keys = None if tail.keys is None else array("q", tail.keys.tobytes())
        if old := self.settled:
            vector, recent = np.frombuffer(old.vector, "<c8"), old.recent.restore()
            history.settled = Settled(
                vector, old.weight, old.count, old.until, old.running_for, recent, _ints(old.edge)
            )
        return history


class OverlapRecord(msgspec.Struct):
    """The dense rows, and then the sparse ones, which states before format 3 lack."""

    names: list[str]
    sums: bytes
    counts: list[float]
    lengths: list[int] = []
    onsets: _Listed = msgspec.field(default_factory=lambda: _Listed(b"", None))

    @staticmethod
    def packed(overlap: Overlap) -> Iterator[bytes]:
        """What `pack` would give, in pieces, since the sums can be as large as a model."""
        sums, sparse, stream = overlap.dense.sums, overlap.sparse, zlib.compressobj(1)
        fields = {
            "names": list(overlap.rows),
            "counts": overlap.dense.counts.tolist(),
            "lengths": sparse.lengths.tolist(),
            "onsets": _Listed.of(Occurrences(sparse.times, sparse.keys)),
            "sums": None,
        }
        # In place of the last byte, which is that None, comes MessagePack's `bin 32`.
        yield stream.compress(
            msgspec.msgpack.encode(fields)[:-1] + b"\xc6" + (8 * sums.size).to_bytes(4, "big")
        )
        yield from (stream.compress(row.astype("<c8").tobytes()) for row in sums)
        yield stream.flush()

    def restore(self, dim: int) -> Overlap:
        table = Table(np.frombuffer(self.sums, "<c8").reshape(-1, dim), np.array(self.counts))
        onsets = self.onsets.restore()
        sparse = SparseRows(np.cumsum([0, *self.lengths]), onsets.times, onsets.keys)
        return Overlap({name: row for row, name in enumerate(self.names)}, table, sparse)


def _ints(data: bytes) -> Ints:
    return np.frombuffer(data, "<i8")
