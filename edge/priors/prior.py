"""What is typical of one event."""

from collections.abc import Container

import msgspec
import numpy as np

from edge_ne.trainer.core.arrays import Floats
from edge_ne.trainer.tacolm.labels import CYCLES, LABELS, PRIOR_DIMENSIONS, PRIOR_LABEL_COUNT, SPANS

# Some sites keep hours unlike anyone else's, so no hour, day or month is ever ruled out.
_UNLIKE_OTHERS = 0.1


class Prior(msgspec.Struct, frozen=True):
    """Probabilities by local hour and by label. `frequency` is the time from one occurrence to the next.

    Attributes:
        understood_as: The words that the model read, which are none for a flat prior.
        flat: Whether the name meant nothing, so that all labels are equally likely.
    """

    hour_of_day: tuple[float, ...]
    time_of_day: dict[str, float]
    weekday: dict[str, float]
    month: dict[str, float]
    season: dict[str, float]
    duration: dict[str, float]
    frequency: dict[str, float]
    understood_as: str
    flat: bool

    @classmethod
    def from_student(cls, probabilities: Floats, understood_as: str, flat_in: Container[str] = ()) -> "Prior":
        maps = {}
        for dimension in PRIOR_DIMENSIONS:
            shares = (
                np.ones(len(LABELS[dimension])) if dimension in flat_in else probabilities[SPANS[dimension]]
            )
            shares = shares / shares.sum()
            if dimension in CYCLES:
                shares = (1 - _UNLIKE_OTHERS) * shares + _UNLIKE_OTHERS / len(shares)
            maps[dimension] = dict(zip(LABELS[dimension], shares.tolist(), strict=True))
        hours = tuple(maps.pop("hour_of_day").values())
        return cls(hours, **maps, understood_as=understood_as, flat=not understood_as)


FLAT = Prior.from_student(np.ones(PRIOR_LABEL_COUNT), "")
