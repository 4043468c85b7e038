"""How finely a model file holds its table."""

from enum import Enum


class Precision(str, Enum):
    """Finest first."""

    FLOAT32 = "float32"
    FLOAT16 = "float16"
    INT8 = "int8"
