"""The envelope of a model file: its tags, its checksum, its tensors, and what it may not hold.

Models arrive over the network, so nothing in one is believed before it is checked, and checking takes
time and memory in proportion to the size of the file.
"""

from collections.abc import Mapping, Sequence
from hashlib import sha256
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError
from numpy.typing import DTypeLike, NDArray

from edge_ne.export.entries import DamagedError, Entries, require
from edge_ne.export.schema import element_type, proto
from edge_ne.trainer.core.errors import EdgeNeError

FORMAT = 2
MAX_BYTES = 10**9
MAX_NODES = 1000
OPERATORS = frozenset(
    """Abs Add And ArgMax Cast Concat Cos CumSum Div Exp Gather GatherElements Greater GreaterOrEqual Identity
    Less MatMul Max Min Mul Neg Range ReduceSum Relu Reshape Round ScatterElements Sin Slice Sqrt Sub
    Transpose Where""".split()  # noqa: SIM905
)

_PREFIX = "edge_ne."
_LARGEST_NUMBER = 1e15  # Its square still fits in float32.
_PLAIN_ATTRIBUTES = proto.AttributeProto.INT, proto.AttributeProto.INTS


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
        texts = {
            each.key.removeprefix(_PREFIX): each.value
            for each in model.metadata_props
            if isinstance(each.key, str) and each.key.startswith(_PREFIX)
        }
        self.entries = Entries(texts, min(8_000_000 + 32 * size, 128_000_000))
        if texts.get("kind") != "model":
            raise EdgeNeError(f"{path} is not an edge-ne model: make one with `edge-ne export`")
        if (version := self.entries.read("format", int)) > FORMAT:
            raise EdgeNeError(
                f"{path} has the newer format {version}, and this edge-ne reads {FORMAT}: upgrade edge-ne"
            )
        if content[-SEAL_BYTES:] != seal(memoryview(content)[:-SEAL_BYTES]):
            raise DamagedError("its checksum does not match")
        _check_graph(model)
        self._model = model
        self._tensors = {tensor.name: tensor for tensor in model.graph.initializer}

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

    def tensor(self, name: str, dtype: DTypeLike, *shape: int) -> NDArray[Any]:
        stored = self._tensors.get(name, proto.TensorProto())
        content = stored.raw_data
        expected = element_type(dtype), shape, prod(shape) * np.dtype(dtype).itemsize
        if (stored.data_type, tuple(stored.dims), len(content)) != expected:
            raise DamagedError(f"its {name} tensor has the wrong size or type")
        values = np.frombuffer(content, dtype).reshape(shape)
        require(float(values.min()) > -_LARGEST_NUMBER and float(values.max()) < _LARGEST_NUMBER, name)
        return values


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
