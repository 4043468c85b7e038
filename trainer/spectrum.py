"""The global frequencies ω, and the running sum S = Σ exp(-iωt) under them.

Times are whole milliseconds, and each frequency is held as a fraction of a turn a millisecond in
64 bits. Their product wraps around exactly as a phase does, so no precision is lost however long
the stream runs, and shifting every time by one amount turns all vectors alike.
"""

import numpy as np

from trainer.arrays import Floats, Ints, Vectors
from trainer.settings import Settings

_EVENTS_PER_PASS = 256  # Keeps the phases of one pass in the processor's cache.


def log_frequencies(settings: Settings) -> Floats:
    """Jittered, log-spaced ω in radians a second, from 2π / (4 · max lag) to 1.5 / tick."""
    # RandomState's stream is frozen, so devices with different NumPy versions get the same ω.
    jitter = np.random.RandomState(settings.seed).random_sample(settings.dim)
    lowest, highest = 2 * np.pi / (4 * settings.max_lag), 1.5 / settings.tick
    omega: Floats = lowest * (highest / lowest) ** ((np.arange(settings.dim) + jitter) / settings.dim)
    # Rounding hides the last-bit differences between the `pow` of one processor and another.
    return omega.astype(np.float32).astype(np.float64)


class Spectrum:
    """Turns event times into vectors under one ω, given in radians a second."""

    def __init__(self, omega: Floats) -> None:
        self.omega = omega
        turns_per_ms = omega / (2000 * np.pi) % 1
        self._steps = (turns_per_ms * 2.0**64).astype(np.uint64)

    def sums(self, times: Ints, rows: Ints, row_count: int, weights: Floats | None = None) -> Vectors:
        """Σ weight · exp(-iωt) for each of `row_count` types. `rows` gives each time's type, ascending."""
        sums = np.zeros((row_count, len(self.omega)), np.complex64)
        for start in range(0, len(times), _EVENTS_PER_PASS):
            part = slice(start, start + _EVENTS_PER_PASS)
            turns = times[part, None].view(np.uint64) * self._steps
            phases = (turns >> np.uint64(32)).astype(np.int32).astype(np.float32)
            phases *= np.float32(-2 * np.pi / 2**32)
            present, member = np.unique(rows[part], return_inverse=True)
            shares = np.zeros((len(present), len(phases)), np.float32)
            shares[member, np.arange(len(phases))] = 1 if weights is None else weights[part]
            sums.real[present] += shares @ np.cos(phases)
            sums.imag[present] += shares @ np.sin(phases)
        return sums
