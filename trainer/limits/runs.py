"""The normal length of a thing's runs, which stands still so that wear shows against it.

Runs may be looser than a precise lag: a compressor's vary by a fifth. What people do varies far more, and
has no normal length.
"""

import math
from typing import Annotated

import msgspec
import numpy as np

from edge_ne.trainer.core.timetext import DAY, LATEST, Seconds
from edge_ne.trainer.limits.baseline import DRIFTED, FEWEST_CASES, SAMPLE
from edge_ne.trainer.limits.ceiling import Sample
from edge_ne.trainer.limits.estimator import fit_bands

_SHORTEST = 60  # seconds. A motion sensor's hold time is no run.
_LOOSEST = 0.3  # standard deviation of the log
_DEVIATIONS = 2  # by which runs must have moved, on average. They vary with the weather, day by day.
_SETTLED_AFTER = 7 * DAY  # A whole week of weather and of use.
_RECENT = FEWEST_CASES // 2

_Positive = Annotated[float, msgspec.Meta(gt=0, le=LATEST)]


class RunLength(msgspec.Struct, frozen=True):
    """
    Attributes:
        usual: The length of each programme.
        tolerance: The shift, in the log, beyond which it has drifted.
        cycle: The mean time between runs.
        began: When it was first fixed. It rests on the runs up to `until`.
    """

    usual: Annotated[tuple[_Positive, ...], msgspec.Meta(min_length=1, max_length=16)]
    tolerance: _Positive
    cycle: _Positive
    began: Seconds
    until: Seconds

    def nearest(self, length: Seconds, shift: float = 0.0) -> Seconds:
        return min(self.usual, key=lambda usual: abs(math.log(max(length, 0.001) / usual) - shift))

    def offset(self, length: Seconds, shift: float = 0.0) -> float:
        return math.log(max(length, 0.001) / self.nearest(length, shift))


def fit_run_length(sample: Sample, began: Seconds | None = None) -> RunLength | None:
    times, lengths = sample.times[-SAMPLE:], sample.values[-SAMPLE:]
    if len(lengths) < FEWEST_CASES or np.median(lengths) < _SHORTEST:
        return None
    usual = np.array([max(band.usual, 0.001) for band in fit_bands(lengths, 0.01, 0.001).bands])
    offsets = np.abs(np.log(np.maximum(lengths, 0.001)[:, None] / usual)).min(axis=1)
    if (spread := float(np.quantile(offsets, 0.9)) / 1.645) > _LOOSEST:  # As for a normal distribution.
        return None
    since, until = float(times[0]), float(times[-1])
    tolerance, cycle = max(DRIFTED, _DEVIATIONS * spread), max((until - since) / len(times), 1)
    return RunLength(tuple(usual.tolist()), round(tolerance, 4), round(cycle, 3), began or until, until)


def kept_up(old: RunLength, sample: Sample, changes_before: Seconds, *, renew: bool) -> RunLength | None:
    """It grows through its first week. After that only a change that has lasted, or the owner, moves it."""

    def has_moved(end: Seconds, share: float = 1.0) -> bool:
        latest = sample.values[(sample.times > old.until) & (sample.times <= end)][-_RECENT:].tolist()
        return (
            bool(latest)
            and abs(float(np.median([old.offset(each) for each in latest]))) > share * old.tolerance
        )

    if renew or (has_moved(changes_before) and has_moved(sample.until)):
        latest = Sample(sample.times[-FEWEST_CASES:], sample.values[-FEWEST_CASES:], *sample[2:])
        return fit_run_length(latest)
    if sample.until - old.began < _SETTLED_AFTER and not has_moved(sample.until, 0.5):
        return fit_run_length(sample, old.began) if len(sample.values) >= FEWEST_CASES else old
    return old
