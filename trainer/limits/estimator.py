"""From a sample of durations to the bands in which the next one should fall.

The top quarter of a sample is taken for an exponential tail (peaks over a threshold, as in Siffer et al., KDD
2017), which gives the value that is exceeded with any probability, the *rarity*.

A *precise* sample lies in a few narrow peaks, such as a machine's two recipes, and gets a band around each.
Any other gets one band from zero, since people are not punctual. Its tail is fitted on a log scale, shifted
by a little slack so that zero and a clock's rounding do no harm.

>>> lags = np.r_[np.linspace(58, 62, 30), np.linspace(235, 245, 30)]
>>> [(round(band.low), round(band.high)) for band in fit_bands(lags, 0.001, 0.001).bands]
[(50, 72), (200, 288)]
"""

import math
from typing import NamedTuple

import msgspec
import numpy as np

from edge_ne.trainer.core.arrays import Floats

_LEAST_SLACK = 0.2  # seconds: what a network adds to a lag between two arrivals
_TAIL = 0.25  # of the sample
_RAREST = 1e-5  # A few hundred cases say nothing of what lies beyond this.
_PRECISE_MARGIN = 1.2  # times. However steady a peak is, a lag this near to it is not worth a word.
_BROAD_MARGIN = math.log(2)  # beyond nine in ten, and beyond any case that is this near to the limit
_FARTHEST = math.log(4)  # beyond the longest case
_PEAK_GAP = 0.15  # A gap of this much in the log parts two peaks.
_WIDEST_PEAK = 0.22  # in the log, from its tenth to its ninetieth percentile
_MACHINE_JITTER = 0.5  # seconds. No person keeps to this, however short the lag.
_BEYOND_EDGES = 0.6  # of a peak's range: five standard deviations from the middle, if it is a normal one
_FEWEST_IN_A_PEAK = 8
_MOST_PEAKS = 6
_MOST_STRAYS = 0.1


class Band(msgspec.Struct, frozen=True, array_like=True):
    """Seconds."""

    low: float
    usual: float
    high: float


class Fit(NamedTuple):
    bands: tuple[Band, ...]
    precise: bool


def slack_for(resolution: float) -> float:
    """Seconds by which a lag may be off, where times are rounded to `resolution`."""
    return max(2 * resolution, _LEAST_SLACK)


def fit_bands(lags: Floats, rarity: float, resolution: float, trifle: float = 0.0) -> Fit:
    """`trifle` is the seconds by which a precise lag may be off and still not be worth a word."""
    slack, rarity, lags = slack_for(resolution), min(max(rarity, _RAREST), _TAIL), np.sort(lags)
    if peaks := _peaks(lags, slack):
        return Fit(tuple(_band_around(peak, rarity, max(slack, trifle)) for peak in peaks), True)
    logs = np.log(lags + slack)
    high = max(_tail_limit(logs, rarity), _quantile(logs, 0.9) + _BROAD_MARGIN)
    if (near := logs[logs <= high + _BROAD_MARGIN][-1]) > high:  # That is the tail, and no stray.
        high = near + _BROAD_MARGIN
    high = math.exp(min(high, logs[-1] + _FARTHEST)) - slack
    return Fit((Band(0, round(_quantile(lags, 0.5), 3), round(high, 3)),), False)


def is_narrow(ordered: Floats, slack: float) -> bool:
    low, high = _quantile(ordered, 0.1), _quantile(ordered, 0.9)
    return high - low <= _MACHINE_JITTER or high + slack <= math.exp(_WIDEST_PEAK) * (low + slack)


def _band_around(peak: Floats, rarity: float, least: float) -> Band:
    """A controller's scan cycle gives jitter with sharp edges, so a peak of that size is not given tails."""
    usual = _quantile(peak, 0.5)
    beyond = max(_BEYOND_EDGES * float(peak[-1] - peak[0]) * (1 + _FEWEST_IN_A_PEAK / len(peak)), least)
    if _quantile(peak, 0.9) - _quantile(peak, 0.1) > _MACHINE_JITTER:
        beyond = math.inf
    low = max(-_tail_limit(-peak[::-1], rarity), float(peak[0]) - beyond)
    high = min(_tail_limit(peak, rarity), float(peak[-1]) + beyond)
    low = min(low, usual / _PRECISE_MARGIN, _quantile(peak, 0.1) - least)
    high = max(high, usual * _PRECISE_MARGIN, _quantile(peak, 0.9) + least)
    return Band(round(max(low, 0), 3), round(usual, 3), round(high, 3))


def _quantile(ordered: Floats, share: float) -> float:
    return float(ordered[int(share * len(ordered))])


def _tail_limit(ordered: Floats, rarity: float) -> float:
    start = min(int((1 - _TAIL) * len(ordered)), len(ordered) - 1)
    excess = ordered[start:] - ordered[max(start - 1, 0)]
    # Of an exponential's mean, the median is ln 2. Capping by it keeps one door left open from blunting all.
    scale = float(np.minimum(excess, 4 * _quantile(excess, 0.5) / math.log(2)).mean())
    doubt = 1 + 1 / math.sqrt(len(excess))
    return float(ordered[max(start - 1, 0)]) + doubt * scale * math.log(_TAIL / rarity)


def _peaks(ordered: Floats, slack: float) -> list[Floats]:
    """The narrow peaks that hold nearly all of a sample, or none."""
    apart = (np.diff(np.log(ordered + slack)) > _PEAK_GAP) & (np.diff(ordered) > slack)
    peaks = [each for each in np.split(ordered, np.flatnonzero(apart) + 1) if len(each) >= _FEWEST_IN_A_PEAK]
    held = sum(map(len, peaks)) >= (1 - _MOST_STRAYS) * len(ordered)
    return (
        peaks if held and len(peaks) <= _MOST_PEAKS and all(is_narrow(each, slack) for each in peaks) else []
    )
