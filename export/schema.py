"""ONNX's message classes, without the rest of its package, which takes 13 MB and most of a second."""

from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import DTypeLike


def _load() -> ModuleType:
    """The generated module imports only protobuf, which gives `onnx` the same classes if it comes later."""
    package = find_spec("onnx")
    spec = package and PathFinder.find_spec("onnx_ml_pb2", package.submodule_search_locations)
    if not (spec and spec.loader):
        raise ImportError("onnx is not installed", name="onnx")
    spec.loader.exec_module(module := module_from_spec(spec))
    return module


if TYPE_CHECKING:
    from onnx import onnx_ml_pb2 as proto
else:
    proto = _load()

__all__ = ["element_type", "proto"]

_NAMES = {"float32": "FLOAT", "float16": "FLOAT16", "int32": "INT32", "int64": "INT64", "bool": "BOOL"}


def element_type(dtype: DTypeLike) -> int:
    return int(getattr(proto.TensorProto, _NAMES[np.dtype(dtype).name]))
