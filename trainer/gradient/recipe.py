"""How a fit is run."""

from enum import Enum

import msgspec

from edge_ne.trainer.core.errors import EdgeNeError


class Start(str, Enum):
    RANDOM = "random"
    SUMS = "sums"


class Recipe(msgspec.Struct, frozen=True, kw_only=True):
    """The defaults are the paper's, with the batch size of its authors' code.

    Attributes:
        positive: C_p, what f/√d should be when a type occurs.
        negative: C_n, what it should be at all other times.
        start: The paper's random vectors, or the running sums, which are already close to the optimum.
        device: `cpu`, `cuda`, `cuda:1` and so on, or `auto` for CUDA where there is one.
    """

    epochs: int = 100
    positive: float = 1.0
    negative: float = 0.0
    start: Start = Start.RANDOM
    device: str = "auto"
    batch_size: int = 1000
    learning_rate: float = 0.01
    seed: int = 0

    def __post_init__(self) -> None:
        if self.epochs < 1 or self.batch_size < 1:
            raise EdgeNeError("epochs and the batch size must be at least 1")
        if not -1 <= self.negative <= self.positive <= 1:
            raise EdgeNeError("C_p and C_n must be between -1 and 1, and C_n must not be above C_p")
