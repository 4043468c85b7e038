"""A sensor's silence, measured by the activity of those that it usually goes with.

A fridge that is not opened while the kitchen is busy has something wrong with it. One in an empty house has
not. Each slot in which a witness is active adds the surprise that the sensor stayed quiet.
"""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from edge_ne.trainer.core.arrays import Floats, Ints
from edge_ne.trainer.core.timetext import Seconds
from edge_ne.trainer.habits.life import SLOT
from edge_ne.trainer.habits.things import LOOK_BACK, Thing
from edge_ne.trainer.limits.cases import Cases

MOST_WITNESSES = 16
_RESTED = 3  # slots. Only what wakes a sensor from a rest says anything of a long one.
_DOUBT = 10  # slots' worth of belief that a witness says nothing


def slots_of(times: Floats) -> Ints:
    """Times are ascending."""
    slots = (times / SLOT).astype(np.int64)
    return np.concatenate([slots[:1], slots[1:][slots[1:] != slots[:-1]]])


def silence(
    weights: Mapping[str, float], times: Mapping[str, Floats], start: Seconds, end: Seconds
) -> Floats:
    """What each slot adds that lies wholly between two times. The surest witness in it counts."""
    first, beyond = int(start // SLOT) + 1, int(end // SLOT)
    added = np.zeros(max(beyond - first, 0))
    if weights:
        slots = (np.concatenate([times[name] for name in weights]) / SLOT).astype(np.int64) - first
        each = np.array(list(weights.values())).repeat([len(times[name]) for name in weights])
        inside = (slots >= 0) & (slots < len(added))
        np.maximum.at(added, slots[inside], each[inside])
    return added


class Witnesses:
    """The types that may bear witness, each with its thing. No thing was heard before `since`."""

    def __init__(self, types: Mapping[str, Thing], since: Seconds, now: Seconds) -> None:
        self._types, self._now = types, now
        self._slots = {name: slots_of(thing.onsets_of(name)) for name, thing in types.items()}
        self._times: dict[str, Floats] = {name: slots * float(SLOT) for name, slots in self._slots.items()}
        self._first = int(max(now - LOOK_BACK, since) // SLOT)

    @cached_property
    def _active(self) -> Floats:
        active = np.zeros((len(self._types), int(self._now // SLOT) - self._first + 1), np.float32)
        for row, slots in zip(active, self._slots.values(), strict=True):
            row[slots - self._first] = 1
        return active

    def weights(self, thing: Thing) -> dict[str, float]:
        """For the witnesses that say most: minus the log of the chance that the thing stays quiet."""
        own = np.zeros(self._active.shape[1])
        own[slots_of(thing.onsets) - self._first] = 1
        lately = np.convolve(own, np.r_[0, np.ones(_RESTED)])[: len(own)]
        at_rest = (lately == 0) & (own.cumsum() > 0) & (own[::-1].cumsum()[::-1] > 0)
        wakes = at_rest & (own + np.r_[own[1:], 0] > 0)
        hits, trials = self._active @ wakes.astype(np.float32), self._active @ at_rest.astype(np.float32)
        weights = -np.log1p(-hits / (trials + _DOUBT))
        names = list(self._types)
        best = [at for at in (-weights * hits).argsort().tolist() if self._types[names[at]] is not thing]
        return {names[at]: round(float(weights[at]), 4) for at in best[:MOST_WITNESSES] if hits[at]}

    def pace(self, weights: Mapping[str, float]) -> float:
        """What a second adds to a silence, on average."""
        start = min(float(self._slots[name][0]) for name in weights) * SLOT - 1
        return float(silence(weights, self._times, start, self._now).sum()) / max(self._now - start, SLOT)

    def rests(self, thing: Thing, weights: Mapping[str, float]) -> Cases:
        """The silences that have ended, of those that lasted a while."""
        times = thing.onsets
        running = np.r_[0, silence(weights, self._times, times[0], self._now).cumsum()]
        slots = (times // SLOT - times[0] // SLOT).astype(np.int64)
        long = np.flatnonzero(np.diff(slots) > _RESTED)
        long = long[thing.was_ordinary(times[long], times[long + 1])]
        return Cases.of(times[long], running[slots[long + 1] - 1] - running[slots[long]])
