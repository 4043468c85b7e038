"""Writing an ONNX graph as arithmetic, in the dialect that Jetson's runtimes read."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from edge_ne.export.schema import element_type, proto

IR_VERSION = 8
OPSET = 17

Shape = list[int | str]


@dataclass(frozen=True)
class Value:
    """A tensor in a graph. Arithmetic on it adds nodes, and numbers become float32 constants."""

    graph: "Graph"
    name: str

    def then(self, operator: str, *others: "Value | ArrayLike", **attributes: int | list[int]) -> "Value":
        """The result of an operator whose first input is this."""
        inputs = [each if isinstance(each, Value) else self.graph.constant(each) for each in (self, *others)]
        name = np.base_repr(len(self.graph.nodes), 36)
        node = self.graph.nodes.add(op_type=operator, input=[each.name for each in inputs], output=[name])
        for key, value in sorted(attributes.items()):
            if isinstance(value, list):
                node.attribute.add(name=key, type=proto.AttributeProto.INTS, ints=value)
            else:
                node.attribute.add(name=key, type=proto.AttributeProto.INT, i=value)
        return Value(self.graph, name)

    def __add__(self, other: "Value | ArrayLike") -> "Value":
        return self.then("Add", other)

    def __sub__(self, other: "Value | ArrayLike") -> "Value":
        return self.then("Sub", other)

    def __mul__(self, other: "Value | ArrayLike") -> "Value":
        return self.then("Mul", other)

    def __truediv__(self, other: "Value | ArrayLike") -> "Value":
        return self.then("Div", other)

    def __matmul__(self, other: "Value | ArrayLike") -> "Value":
        return self.then("MatMul", other)

    def __getitem__(self, rows: "Value") -> "Value":
        return self.then("Gather", rows)

    def pick(self, columns: "Value") -> "Value":
        """From each row, the elements that the same row of `columns` names."""
        return self.then("GatherElements", columns, axis=1)

    def reshape(self, *shape: int) -> "Value":
        return self.then("Reshape", self.graph.constant(shape, np.int64))

    def slice(self, start: int, stop: int, step: int = 1, *, axis: int) -> "Value":
        return self.then("Slice", *(self.graph.constant([n], np.int64) for n in (start, stop, axis, step)))

    def to_float(self) -> "Value":
        return self.then("Cast", to=element_type(np.float32))

    def to_int(self) -> "Value":
        return self.then("Cast", to=element_type(np.int32))


class Graph:
    def __init__(self, name: str) -> None:
        self._model = proto.ModelProto(ir_version=IR_VERSION, producer_name="edge-ne")
        self._model.opset_import.add(domain="", version=OPSET)
        self._model.graph.name = name
        self.nodes = self._model.graph.node
        self._constants: dict[bytes, Value] = {}

    def input(self, name: str, dtype: DTypeLike, shape: Shape) -> Value:
        self._model.graph.input.append(_declare(name, dtype, shape))
        return Value(self, name)

    def constant(self, values: ArrayLike, dtype: DTypeLike = np.float32) -> Value:
        """Equal ones are stored once."""
        content = tensor("", np.asarray(values, dtype)).SerializeToString()
        if content not in self._constants:
            self._constants[content] = self.named(f"c{len(self._constants)}", np.asarray(values, dtype))
        return self._constants[content]

    def integers(self, values: ArrayLike) -> Value:
        return self.constant(values, np.int32)

    def named(self, name: str, values: NDArray[Any]) -> Value:
        self._model.graph.initializer.append(tensor(name, values))
        return Value(self, name)

    def output(self, name: str, value: Value, dtype: DTypeLike, shape: Shape) -> None:
        self.nodes.add(op_type="Identity", input=[value.name], output=[name])
        self._model.graph.output.append(_declare(name, dtype, shape))

    def model(self) -> proto.ModelProto:
        return self._model


def _declare(name: str, dtype: DTypeLike, shape: Shape) -> proto.ValueInfoProto:
    declared = proto.ValueInfoProto(name=name)
    declared.type.tensor_type.elem_type = element_type(dtype)
    for size in shape:
        setattr(
            declared.type.tensor_type.shape.dim.add(),
            "dim_param" if isinstance(size, str) else "dim_value",
            size,
        )
    return declared


def tensor(name: str, values: NDArray[Any]) -> proto.TensorProto:
    return proto.TensorProto(
        name=name, data_type=element_type(values.dtype), dims=values.shape, raw_data=values.tobytes()
    )
