"""What is normal for one lag, kept apart from what the lag is now. A *stray* is a case outside its bands."""

import math
from dataclasses import dataclass
from typing import Annotated

import msgspec
import numpy as np
from msgspec.structs import replace

from edge_ne.trainer.core.arrays import Floats, Mask
from edge_ne.trainer.core.timetext import DAY, LATEST, Seconds
from edge_ne.trainer.limits.estimator import Band, fit_bands, slack_for

DEPENDABLE = 0.9
FEWEST_CASES = 20
SAMPLE = 400
DRIFTED = math.log(1.1)
"""A precise lag that has moved by this much, in the log, is no longer what it was."""

_DRIFT_IN_BAND = 0.4  # of the way from the usual lag to its limit
_LONG_TAIL = 5  # times the usual lag
_PROVEN = 100  # cases without a stray, after which any stray is a fault
WIDE_MARGIN = 3  # times the longest wait
_TRIFLE, _LONGEST_TRIFLE = 0.005, 5.0  # of the time between bodies, and seconds
_FEWEST_APART = 10  # waits that do not overlap
SHORTEST_AVERAGE_DAYS = 7  # So that a young watch with a clean record may alert.
# Strays to be reckoned with beyond those in the sample. People are full of surprises.
_UNSEEN_BROAD, _UNSEEN_PROVEN, _UNSEEN_PRECISE = 1.0, 0.2, 0.02

_Count = Annotated[int, msgspec.Meta(ge=0, le=2**53)]
_Span = Annotated[float, msgspec.Meta(ge=0, le=LATEST)]
_Instant = Annotated[float, msgspec.Meta(ge=-LATEST, le=LATEST)]


@dataclass(frozen=True)
class Cases:
    """Bodies in order of time.

    Attributes:
        lags: To each one's own head, or infinite if it had none.
        waits: To the next head, whoever's it was.
        resolution: What the times are rounded to.
    """

    times: Floats
    lags: Floats
    waits: Floats
    resolution: Seconds

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, which: slice | Mask) -> "Cases":
        return Cases(self.times[which], self.lags[which], self.waits[which], self.resolution)

    @property
    def answered(self) -> Floats:
        return self.lags[np.isfinite(self.lags)]

    @property
    def is_dependable(self) -> bool:
        return len(self) >= FEWEST_CASES and len(self.answered) >= DEPENDABLE * len(self)

    @property
    def are_independent(self) -> bool:
        """Hundreds of waits that one batch job ended are little more than one case."""
        free, count = -math.inf, 0
        for time, lag in zip(self.times.tolist(), self.lags.tolist(), strict=True):
            if time >= free and lag < math.inf:
                free, count = time + lag, count + 1
        return count >= _FEWEST_APART


class Baseline(msgspec.Struct, frozen=True, kw_only=True):
    """
    Attributes:
        wide: The limit to fall back on where the budget cannot pay for the strays. None if there is none.
        slack: Seconds that mean nothing.
        cases: How many it rests on, of which `strays` were outside its bands, over `days`.
        fitted_on: How many it had when its bands were fitted, at `fitted_until`. None, if they were stated.
        began: When it was first fixed. A refinement keeps this, and a new normal does not.
        until: The last body that it has judged.
        changed_since: The first body of a fault that is going on.
        faults: Spans of bodies that must teach nothing.
        tolerant: The owner has said that its strays are normal.
    """

    bands: Annotated[tuple[Band, ...], msgspec.Meta(min_length=1, max_length=16)]
    precise: bool = False
    wide: _Span | None = None
    slack: _Span = 0.0
    cases: _Count = 0
    strays: _Count = 0
    days: _Span = 0.0
    fitted_on: _Count = 0
    fitted_until: _Instant = 0.0
    began: _Instant = 0.0
    until: _Instant = 0.0
    changed_since: _Instant | None = None
    faults: tuple[tuple[_Instant, _Instant], ...] = ()
    tolerant: bool = False

    @property
    def limit(self) -> Seconds:
        return self.bands[-1].high

    @property
    def cycle(self) -> Seconds:
        """The mean time between bodies."""
        return self.days * DAY / max(self.cases, 1)

    @property
    def has_long_tail(self) -> bool:
        """As what people do has. A head that is merely slow is then no fault, but more of the tail."""
        return not self.precise and self.limit > _LONG_TAIL * (self.bands[0].usual + self.slack)

    @property
    def is_proven(self) -> bool:
        return self.cases >= _PROVEN and not self.strays

    @property
    def cost(self) -> float:
        """Needless alerts a day, within its bands."""
        unseen = _UNSEEN_PRECISE if self.precise else _UNSEEN_PROVEN if self.is_proven else _UNSEEN_BROAD
        return self.strays / max(self.days, 1 / 1440) + unseen / max(self.days, SHORTEST_AVERAGE_DAYS)

    def nearest(self, lag: Seconds) -> Band:
        if len(self.bands) == 1:
            return self.bands[0]
        return min(self.bands, key=lambda band: abs(self.offset(lag, band)))

    def offset(self, lag: Seconds, band: Band) -> float:
        """How much longer a lag is than a band's usual one, in the log."""
        return math.log((max(lag, 0) + self.slack) / (band.usual + self.slack))

    def shifted(self, band: Band, shift: float) -> Seconds:
        """The lag that has this `offset`."""
        return max((band.usual + self.slack) * math.exp(shift) - self.slack, 0)

    def is_drift(self, band: Band, shift: float) -> bool:
        """Whether a lasting offset is large, and more than the lags' own scatter and rounding."""
        moved = abs(self.shifted(band, shift) - band.usual)
        return abs(shift) > DRIFTED and moved > _DRIFT_IN_BAND * (band.high - band.usual)

    def widened(self) -> "Baseline | None":
        if self.wide is None:
            return None
        return replace(self, bands=(Band(0, self.bands[-1].usual, self.wide),), precise=False)


def fit_baseline(cases: Cases, allowance: float) -> Baseline:
    """`allowance` is the needless alerts a day that the tail beyond the limits may cause."""
    cases = cases[-SAMPLE:]
    days = float(cases.times[-1] - cases.times[0]) / DAY
    trifle = min(_TRIFLE * days * DAY / len(cases), _LONGEST_TRIFLE)
    bands, precise = fit_bands(cases.answered, allowance * days / len(cases), cases.resolution, trifle)
    longest = max(float(cases.waits.max()), bands[-1].high)
    return Baseline(
        bands=bands,
        precise=precise,
        wide=round(WIDE_MARGIN * longest, 3) if longest < math.inf else None,
        slack=slack_for(cases.resolution),
        cases=len(cases),
        strays=int(outside(bands, cases.lags).sum()),
        days=days,
        fitted_on=len(cases),
        fitted_until=float(cases.times[-1]),
        began=float(cases.times[-1]),
        until=float(cases.times[-1]),
    )


def weight_of_a_case(cycle: Seconds) -> float:
    """In a running mean. It remembers 16 cases, or as few as 5 where those would take over a day."""
    return min(max(cycle / DAY, 1 / 16), 1 / 5)


def outside(bands: tuple[Band, ...], lags: Floats) -> Mask:
    inside: Mask = np.any([(lags >= band.low) & (lags <= band.high) for band in bands], axis=0)
    return ~inside
