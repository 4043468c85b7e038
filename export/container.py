"""The envelope of a model file: its tags, its checksum, its packed metadata, and what it may not hold.

Models arrive over the network, so nothing in one is believed before it is checked, and checking takes
time and memory in proportion to the size of the file.
"""

import zlib
from base64 import b64decode, b64encode
from collections.abc import Mapping, Sequence
from hashlib import sha256
from pathlib import Path
from typing import TypeVar

import msgspec
from google.protobuf.message import DecodeError

from edge_ne.export.schema import proto
from edge_ne.trainer.core.errors import EdgeNeError

FORMAT = 1
MAX_BYTES = 10**9
MAX_NODES = 1000
OPERATORS = frozenset(
    """Abs Add And ArgMax Cast Concat Cos Div Exp Gather GatherElements Greater GreaterOrEqual Identity Less
    MatMul Min Mul Neg ReduceSum Relu Reshape Round Sin Slice Sqrt Sub Transpose Where""".split()  # noqa: SIM905
)

_PREFIX = "edge_ne."
_PLAIN_ATTRIBUTES = proto.AttributeProto.INT, proto.AttributeProto.INTS

Content = TypeVar("Content")


class DamagedError(Exception):
    """A model file contradicts itself. `load_model` adds the file's name and what to do."""


def pack(value: object) -> str:
    """JSON, deflated, in base 64: what Python's own library reads in one line."""
    return b64encode(zlib.compress(msgspec.json.encode(value), 6)).decode()


def seal(content: bytes | memoryview) -> bytes:
    # Protobuf messages may be concatenated, so this is one more entry at the end of the metadata.
    entry = proto.StringStringEntryProto(key=f"{_PREFIX}sha256", value=sha256(content).hexdigest())
    return bytes(proto.ModelProto(metadata_props=[entry]).SerializeToString())


SEAL_BYTES = len(seal(b""))


def sealed(model: proto.ModelProto, metadata: Mapping[str, str] | None = None) -> list[bytes]:
    """The pieces of a file: the model with these entries set, then the checksum of those bytes."""
    entries = {entry.key: entry.value for entry in model.metadata_props}
    changes = {"kind": "model", "format": str(FORMAT), **(metadata or {})}
    entries |= {_PREFIX + key: value for key, value in changes.items()}
    entries.pop(f"{_PREFIX}sha256", None)
    del model.metadata_props[:]
    for key, value in entries.items():
        model.metadata_props.add(key=key, value=value)
    content = model.SerializeToString()
    return [content, seal(content)]


class Container:
    """An ONNX file that is an edge-ne model of this format, whole, and free of anything but arithmetic."""

    def __init__(self, path: Path) -> None:
        size = path.stat().st_size
        if not path.is_file() or size > MAX_BYTES:
            raise EdgeNeError(f"{path} is not an edge-ne model: it is not a file of at most 1 GB")
        content = path.read_bytes()
        try:
            model = proto.ModelProto.FromString(content)
        except DecodeError:
            raise EdgeNeError(
                f"{path} is damaged or is not an ONNX file: copy it again, or make one with `edge-ne export`"
            ) from None
        self._entries = {entry.key: entry.value for entry in model.metadata_props}
        if self._entries.get(f"{_PREFIX}kind") != "model":
            raise EdgeNeError(f"{path} is not an edge-ne model: make one with `edge-ne export`")
        if (version := self.read("format", int)) > FORMAT:
            raise EdgeNeError(
                f"{path} has the newer format {version}, and this edge-ne reads {FORMAT}: upgrade edge-ne"
            )
        if content[-SEAL_BYTES:] != seal(memoryview(content)[:-SEAL_BYTES]):
            raise DamagedError("its checksum does not match")
        _check_graph(model)
        self._model = model
        self.tensors = {tensor.name: tensor for tensor in model.graph.initializer}
        self._unpackable = min(4_000_000 + 32 * size, 128_000_000)

    def graph_with(self, tensors: Sequence[proto.TensorProto]) -> bytes:
        """The file's graph, with these tensors in place of its own of the same names."""
        model, given = self._model, {each.name: each for each in tensors}
        graph = proto.GraphProto(
            name=model.graph.name,
            node=model.graph.node,
            input=model.graph.input,
            output=model.graph.output,
            initializer=[given.get(each.name, each) for each in model.graph.initializer],
        )
        whole = proto.ModelProto(ir_version=model.ir_version, opset_import=model.opset_import, graph=graph)
        return bytes(whole.SerializeToString())

    def read(self, key: str, kind: type[Content], *, packed: bool = False) -> Content:
        if _PREFIX + key not in self._entries:
            raise DamagedError(f"its {key} entry is missing")
        text = self._entries[_PREFIX + key]
        try:
            return msgspec.json.decode(self._unpack(text) if packed else text, type=kind)
        except (msgspec.DecodeError, zlib.error, ValueError, RecursionError, EdgeNeError) as error:
            raise DamagedError(f"its {key} entry is invalid ({error})") from None

    def raw(self, key: str) -> bytes | None:
        """A packed entry that the file need not have, as JSON."""
        return bytes(self.read(key, msgspec.Raw, packed=True)) if _PREFIX + key in self._entries else None

    def _unpack(self, text: str) -> bytes:
        inflater = zlib.decompressobj()
        content = inflater.decompress(b64decode(text, validate=True), self._unpackable + 1)
        self._unpackable -= len(content)
        if self._unpackable < 0:
            raise ValueError("it unpacks to far more than a file of this size needs")
        return content


def _check_graph(model: proto.ModelProto) -> None:
    graph = model.graph
    if any(each.external_data or each.data_location for each in graph.initializer):
        raise DamagedError("it points to data in other files")
    if model.functions or model.training_info or graph.sparse_initializer or len(graph.node) > MAX_NODES:
        raise DamagedError("its graph holds more than a model needs")
    for node in graph.node:
        plain = all(each.type in _PLAIN_ATTRIBUTES and each.ByteSize() < 100 for each in node.attribute)
        if node.domain or node.op_type not in OPERATORS or not plain:
            raise DamagedError(f"its graph uses the operator {node.op_type[:40]!r} as no model does")
