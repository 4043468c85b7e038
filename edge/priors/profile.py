"""A type's hours and weekdays: its prior, giving way to what the site has shown.

Each hour of the day, and each weekday, has a rate relative to the type's mean rate:

    (evidence in the slot + strength × prior) / (evidence that a flat type would leave + strength / slots)

which is the Gamma-Poisson posterior mean. Dividing by exposure matters on a device: a history that
covers Monday to Wednesday says nothing against Sunday. Events come in clusters, so the evidence is
worth as many observations as there are distinct hours (or days) with an event in them.
"""

from dataclasses import dataclass
from datetime import datetime, tzinfo

import numpy as np
from numpy.typing import ArrayLike

from edge_ne.edge.priors.prior import FLAT, Prior
from edge_ne.trainer.core.arrays import Floats
from edge_ne.trainer.core.timetext import DAY, EPOCH_WEEKDAY
from edge_ne.trainer.discovery.routines import local_seconds
from edge_ne.trainer.tacolm.labels import distances

PRIOR_STRENGTH = 4.0
"""How many observations the prior is worth."""

_HOUR = 3600
_FIRST_BLUR = 1.2  # hours; one event at 07:50 also speaks for eight o'clock


@dataclass(frozen=True)
class Profile:
    """Probabilities for the 24 local hours and the 7 weekdays, Monday first."""

    hours: Floats
    weekdays: Floats
    zone: tzinfo

    def mass(self, instant: float) -> float:
        """The probability that an occurrence comes at a time of the week at least as unusual as this."""
        local = datetime.fromtimestamp(instant, self.zone)
        week = np.outer(self.weekdays, self.hours)
        own = week[local.weekday(), local.hour] * (1 + 1e-9)  # ties count, whatever the rounding
        return min(float(week[week <= own].sum()), 1.0)


@dataclass(frozen=True)
class Habit:
    """When a type usually comes, from `onsets` occurrences over `days` days."""

    profile: Profile
    onsets: int
    days: float


def blend(prior: Prior | None, times: ArrayLike, zone: tzinfo) -> Profile:
    """The profile of a type with this prior (None is flat) and these occurrences, in epoch seconds."""
    prior = prior or FLAT
    hours, weekdays = np.array(prior.hour_of_day), np.array(list(prior.weekday.values()))
    local = local_seconds(np.asarray(times, np.float64), zone)
    if len(local):
        # The device was already watching for about one gap before the first event, and after the last.
        gap = max(float(np.ptp(local)), DAY) / len(local)
        watched = np.array([local.min() - gap, local.max() + gap])
        hours = _update(hours, local // _HOUR, watched // _HOUR, blurred=True)
        weekdays = _update(weekdays, local // DAY + EPOCH_WEEKDAY, watched // DAY + EPOCH_WEEKDAY)
    return Profile(hours, weekdays, zone)


def _update(prior: Floats, slots: Floats, watched: Floats, *, blurred: bool = False) -> Floats:
    """`slots` numbers the hour or day of each event, and `watched` the first and last one observed."""
    size, worth = len(prior), len(np.unique(slots))
    seen = np.bincount((slots % size).astype(np.intp), minlength=size) / len(slots)
    rounds, rest = divmod(watched[1] - watched[0] + 1, size)
    exposure = rounds + ((np.arange(size) - watched[0]) % size < rest)
    exposure /= exposure.sum()
    if blurred:
        kernel = np.exp(-0.5 * (distances("hour_of_day") / (_FIRST_BLUR * worth**-0.2)) ** 2)
        seen, exposure = np.stack([seen, exposure]) @ kernel / kernel[0].sum()
    rates = (worth * seen + PRIOR_STRENGTH * prior) / (worth * exposure + PRIOR_STRENGTH / size)
    return np.asarray(rates / rates.sum())
