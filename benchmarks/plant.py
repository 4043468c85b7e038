"""A simulated plant with many busy types, a tenth of which follow another."""

import numpy as np

from edge_ne.trainer.core.arrays import Floats
from edge_ne.trainer.core.events import Event

MEAN_INTERVAL = 600.0
"""Seconds between the events of one type, unless told otherwise."""

_FOLLOWER_EVERY = 10


def plant(
    types: int, start: float, seconds: float, interval: float = MEAN_INTERVAL, seed: int = 0
) -> list[Event]:
    """Events in time order. Each type's lag depends on its number alone, so stretches can be joined."""
    random = np.random.default_rng(seed)
    times: list[Floats] = []
    for number in range(types):
        if number % _FOLLOWER_EVERY == 1:
            times.append(times[-1] + (20 + number % 97) * random.lognormal(0, 0.03, len(times[-1])))
        else:
            steps = 40 + random.exponential(interval - 40, int(1.5 * seconds / interval) + 10)
            times.append(start + (elapsed := steps.cumsum())[elapsed < seconds])
    names = [f"line{number // 50}/machine{number}/cycle" for number in range(types)]
    merged, numbers = (
        np.concatenate(times).round(3),
        np.repeat(np.arange(types), [len(each) for each in times]),
    )
    order = merged.argsort()
    return [
        Event(names[number], time)
        for number, time in zip(numbers[order].tolist(), merged[order].tolist(), strict=True)
    ]
