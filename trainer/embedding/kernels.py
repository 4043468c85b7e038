"""The lags that are tried, and how much each frequency counts at each of them.

Σ conj(S_b) S_h exp(iωτ) is a sketch of how often the head comes τ after the body. A weight on each
frequency blurs that sketch over a width s, so that lags which vary by about s still add up:

    tolerant   W = exp(-½(ωs)²)          s = 1.5 times the paper's leeway ⌈0.1 τ⌉      asks of one pair
    band-pass  w = √(ωs) exp(-½(ωs)²)    s = max(0.05 τ, tick), or 0.35 τ if broad     scans all pairs

Since s grows with τ, lags can be spaced by ratio, and high frequencies drop out at long lags. The
band-pass also plays down the lowest ones, where any two types with a daily rhythm look alike.
"""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from edge_ne.trainer.core.arrays import Floats, Ints, Vectors
from edge_ne.trainer.core.settings import Settings

NIL_BEYOND = 4.0
"""The ωs past which a weight is taken as zero. It has fallen under a thousandth by then."""

TINY = 1e-30
"""Added to a power before dividing by it, so that a row of zeros scores zero."""

_QUERY_STEP = 0.07
_SHARP_WIDTH = 0.05
_BROAD_WIDTH = 0.35
_LAGS_PER_BAND = 8
_POWER_KEPT = (
    0.1,
    0.98,
)  # The shares of a band's power, from its lowest frequency up, that are scanned between.
_COLUMNS_PER_KNOT = 32


@dataclass(frozen=True)
class LagGrid:
    """Lags that are not negative, ascending, and the width s of the blur at each. Both in seconds."""

    lags: Floats
    widths: Floats

    def neighbours(self) -> Ints:
        """For each lag, the places of the one before, itself and the one after. An end repeats itself."""
        return np.clip(np.arange(len(self.lags))[:, None] + [-1, 0, 1], 0, len(self.lags) - 1)

    def tolerant(self, omega: Floats) -> Floats:
        """W, with a row for each frequency and a column for each lag."""
        blur = np.outer(omega, self.widths)
        return np.where(blur < NIL_BEYOND, np.exp(-0.5 * blur**2), 0)

    def band_pass(self, omega: Floats) -> Floats:
        """w, scaled so that two unrelated whitened rows score with a standard deviation of one."""
        weights = np.sqrt(np.outer(omega, self.widths)) * self.tolerant(omega)
        scaled: Floats = weights / np.sqrt(0.5 * (weights**2).sum(axis=0) + TINY)
        return scaled

    def turns(self, omega: Floats, weights: Floats) -> Vectors:
        """weight · exp(-iωτ), with a row for each lag. It moves a body's vector τ later."""
        return np.ascontiguousarray(weights.T * np.exp(-1j * np.outer(self.lags, omega)), np.complex64)


def _spaced(settings: Settings, first: float, step: float) -> Floats:
    """Ticks from `first` to the longest lag, each about 1 + `step` times the one before."""
    last = settings.max_lag / settings.tick
    first = min(first, last)
    return np.geomspace(first, last, 1 + int(np.ceil(np.log(last / first) / np.log1p(step))))


def _whole_ticks(settings: Settings, step: float) -> Floats:
    """Every tick near zero, and log-spaced ones beyond."""
    return np.unique(np.floor(_spaced(settings, 1, step) + 1e-6))


def query_grid(settings: Settings, step: float = _QUERY_STEP) -> LagGrid:
    ticks = np.concatenate([[0], _whole_ticks(settings, step)])
    # Past its first step ⌈τ/10⌉ gives way to a line over its corners, so that peaks can be interpolated.
    leeway = np.where(ticks > 10, (ticks + 9) / 10, np.ceil(ticks / 10))
    return LagGrid(ticks * settings.tick, 1.5 * leeway * settings.tick)


def scan_grids(settings: Settings) -> tuple[LagGrid, LagGrid]:
    """The sharp grid and the broad one. Neighbouring lags are one width apart."""
    sharp = _whole_ticks(settings, _SHARP_WIDTH) * settings.tick
    broad = _spaced(settings, 1 / _BROAD_WIDTH, _BROAD_WIDTH) * settings.tick
    return (
        LagGrid(sharp, np.maximum(_SHARP_WIDTH * sharp, settings.tick)),
        LagGrid(broad, _BROAD_WIDTH * broad),
    )


class Band(NamedTuple):
    """The turns of a run of neighbouring lags, for the frequencies from the column `first` on."""

    first: int
    turns: Vectors


def coarse_bands(settings: Settings, omega: Floats) -> list[list[Band]]:
    """For the sharp grid and the broad one: every other lag, with only the frequencies that say most."""
    return [
        [_band(LagGrid(grid.lags[run], grid.widths[run]), omega) for run in _coarse_runs(len(grid.lags))]
        for grid in scan_grids(settings)
    ]


def _coarse_runs(lags: int) -> list[Ints]:
    places = np.arange(lags)[::-2]
    return np.array_split(places, -(-len(places) // _LAGS_PER_BAND))


def _band(grid: LagGrid, omega: Floats) -> Band:
    weights = grid.band_pass(omega)
    power = (weights**2).sum(axis=1).cumsum()
    first, last = power.searchsorted(power[-1] * np.array(_POWER_KEPT)).tolist()
    kept = weights[first : last + 1]
    return Band(
        first, grid.turns(omega[first : last + 1], kept / np.sqrt(0.5 * (kept**2).sum(axis=0) + TINY))
    )


def knots(dim: int) -> Floats:
    """A few evenly spread places among the columns, from the first to the last."""
    return np.linspace(0, dim - 1, 2 + dim // _COLUMNS_PER_KNOT)


@cache
def _knot_shares(dim: int) -> Floats:
    """Each column's share in the two knots beside it."""
    places = knots(dim)
    shares: Floats = np.maximum(0, 1 - np.abs(np.arange(dim)[:, None] - places) / places[1])
    return shares.astype(np.float32)


def row_norms(sums: Vectors) -> Floats:
    parts = real_parts(sums)
    norms: Floats = np.sqrt(np.einsum("ij,ij->i", parts, parts))
    return norms


def unit_rows(sums: Vectors) -> Vectors:
    """The paper's u = S / ‖S‖. A row of zeros stays zero."""
    norms = row_norms(sums)[:, None]
    units: Vectors = (real_parts(sums) / np.where(norms > 0, norms, 1)).view(np.complex64)
    return units


def whitened(sums: Vectors) -> Vectors:
    """Rows divided by their own smoothed spectrum, so that bursty and steady types are equally noisy."""
    units, shares = unit_rows(sums), _knot_shares(sums.shape[1])
    power = (units.real**2 + units.imag**2) @ (shares / shares.sum(axis=0)) @ shares.T
    units *= 1 / np.sqrt(power + np.float32(TINY))
    return units


def real_parts(vectors: Vectors) -> Floats:
    """Real and imaginary parts in turn. The dot product of two such rows is Re Σ conj(a) b."""
    return np.ascontiguousarray(vectors, np.complex64).view(np.float32)
