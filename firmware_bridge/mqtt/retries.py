"""When to connect again, and what losing the connection again and again shows."""

import random
import time

QUICK = 90
"""Seconds. A connection that ends sooner was lost quickly. It is over twice the longest wait."""

_FIRST_WAIT = 0.25  # seconds
_LONGEST_UNREACHED, _LONGEST_THROWN_OFF = 5, 30
_TELLING = 3  # quick losses running


class Retries:
    """
    Attributes:
        quick_losses: In a row, of a broker that was there each time. One that restarts is out of reach.
    """

    def __init__(self) -> None:
        self.quick_losses = self._failures = 0
        self._connected_at: float | None = None
        self._retry_at = 0.0

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._retry_at

    @property
    def is_thrown_off(self) -> bool:
        has_lasted = self._connected_at is not None and time.monotonic() - self._connected_at > QUICK
        return self.quick_losses >= _TELLING and not has_lasted

    def connected(self) -> None:
        self._connected_at, self._failures = time.monotonic(), 0

    def lost(self) -> None:
        was_quick = self._connected_at is not None and time.monotonic() - self._connected_at <= QUICK
        self.quick_losses, self._connected_at = self.quick_losses + 1 if was_quick else 0, None
        self._wait(self.quick_losses, _LONGEST_THROWN_OFF)

    def failed(self) -> None:
        self.quick_losses, self._failures = 0, self._failures + 1
        self._wait(self._failures, _LONGEST_UNREACHED)

    def _wait(self, times: int, longest: float) -> None:
        wait = min(_FIRST_WAIT * 2 ** min(times - 1, 16), longest) if times else 0
        self._retry_at = time.monotonic() + wait * random.uniform(0.8, 1)
