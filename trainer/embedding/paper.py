"""The formulas of Gao, Zhou and Shi, "Noether Embedding: Efficient Learning of Temporal Regularities".

ω is in radians a second and times are in seconds, as everywhere else; the paper counts in ticks.
`units` are the unit vectors u, one in each row.
"""

import numpy as np

from edge_ne.trainer.core.arrays import Floats, Vectors
from edge_ne.trainer.embedding.kernels import real_parts


def exponential_frequencies(dim: int, span: float, omega_max: float) -> Floats:
    """ω_k = ((2π ω_max)^(k/d) − 1) / T, for a data set that spans T seconds."""
    omega: Floats = ((2 * np.pi * omega_max) ** (np.arange(dim) / dim) - 1) / span
    return omega


def linear_frequencies(dim: int, span: float, omega_max: float) -> Floats:
    """ω_k = 2π k ω_max / (d T)."""
    return 2 * np.pi * np.arange(dim) * omega_max / (dim * span)


def rotations(omega: Floats, times: Floats) -> Vectors:
    """r(t) = exp(iωt), with a row for each time."""
    return np.asarray(np.exp(1j * np.outer(times, omega)), np.complex64)


def occurrence(units: Vectors, turns: Vectors) -> Floats:
    """f(t) = Σ Re(u ∘ r(t)), as [type, time], for the `rotations` of those times."""
    return real_parts(units.conj()) @ real_parts(turns).T


def energy(bodies: Vectors, heads: Vectors, turns: Vectors) -> Floats:
    """g(τ) = ‖u_b − u_h ∘ r(τ)‖², as [pair, lag], for the `rotations` of those lags. Low is regular.

    For unit vectors it is 2 − 2 Σ Re(conj(u_b) ∘ u_h ∘ r(τ)), which is one matrix product.
    """
    return 2 - 2 * occurrence(bodies.conj() * heads, turns)


def correlation(bodies: Floats, heads: Floats) -> Floats:
    """g′(τ) = Σ f_b(t) f_h(t + τ) / (‖f_b‖ ‖f_h‖), from `occurrence` at T ticks, for τ from 1 − T to T − 1.

    The paper prints Σ f in place of ‖f‖. This follows its authors' code, which gave its figures.
    """
    ticks = bodies.shape[1]
    length = 1 << (2 * ticks - 1).bit_length()
    circular = np.fft.irfft(np.fft.rfft(bodies, length).conj() * np.fft.rfft(heads, length), length)
    norms = np.linalg.norm(bodies, axis=1) * np.linalg.norm(heads, axis=1)
    scores: Floats = circular[:, np.arange(1 - ticks, ticks)] / norms[:, None]
    return scores
