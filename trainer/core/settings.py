"""What must be equal for two pieces of learning to add."""

import math

import msgspec

from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.core.timetext import DAY, spell_duration

MAX_DIM = 8192
MAX_LAG_IN_TICKS = 10**8
MAX_DURATION = 36_500 * DAY


class Settings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """How events are turned into vectors. Durations are in seconds.

    Attributes:
        tick: The finest difference between lags that matters.
        max_lag: The longest lag looked for.
        dim: Complex numbers in a vector. Each costs 8 bytes a busy type, and noise falls as 1/√dim.
        burst_gap: Events of one type and key that are at most this far apart count as one.
        half_life: The age at which an event weighs half. None forgets nothing.
        seed: Fixes the jitter of the frequencies.
    """

    tick: float = 1.0
    max_lag: float = 4 * 3600.0
    dim: int = 400
    burst_gap: float = 30.0
    half_life: float | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        half_life = MAX_DURATION if self.half_life is None else self.half_life
        for holds, complaint in (
            (self.tick >= 0.001, "tick must be at least 1ms"),
            (
                2 * self.tick <= self.max_lag <= min(MAX_LAG_IN_TICKS * self.tick, MAX_DURATION),
                f"max-lag must be between 2 and {MAX_LAG_IN_TICKS:,} ticks, and under 100 years",
            ),
            (8 <= self.dim <= MAX_DIM, f"dim must be between 8 and {MAX_DIM}"),
            (0 <= self.burst_gap <= MAX_DURATION, "burst-gap must be between 0s and 100 years"),
            (self.tick <= half_life < math.inf, "half-life must be at least one tick"),
            (0 <= self.seed < 2**32, "seed must be between 0 and 2³²"),
        ):
            if not holds:
                raise EdgeNeError(complaint)

    def differences(self, other: "Settings") -> list[str]:
        """Each setting that differs, with both values.

        >>> Settings().differences(Settings(max_lag=60, dim=64))
        ['max-lag is 4h, not 1m', 'dim is 400, not 64']
        """
        return [
            f"{name.replace('_', '-')} is {self._spell(name)}, not {other._spell(name)}"
            for name in self.__struct_fields__
            if getattr(self, name) != getattr(other, name)
        ]

    def _spell(self, name: str) -> str:
        value = getattr(self, name)
        if value is None:
            return "unset"
        return str(value) if name in ("dim", "seed") else spell_duration(value)
