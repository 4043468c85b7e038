"""Tables of typical times, which teach what text does not: the hours of homes and machines.

`site_events.csv` is model-labelled: a language model wrote it from general knowledge. A user's own
table has the same columns, which docs/priors.md explains.
"""

import csv
import gzip
import random
import re
from dataclasses import dataclass
from pathlib import Path
from statistics import NormalDist

import numpy as np

from edge_ne.trainer.core.arrays import Floats
from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.core.timetext import parse_duration
from edge_ne.trainer.tacolm.labels import LABELS, UNIT_EDGES
from edge_ne.trainer.tacolm.names import END, name_words

SITE_EVENTS = Path(__file__).with_name("site_events.csv")

_HOURS = np.arange(24) + 0.5
_SHAPES = {
    "any": np.ones(24),
    "day": np.interp(_HOURS, [0, 1.5, 5, 8, 22, 24], [0.35, 0.05, 0.05, 1, 1, 0.35]),
    "work": np.interp(_HOURS, [5.5, 8.5, 16, 19.5], [0.01, 1, 1, 0.01]),
}
_HOUR_TERM = re.compile(r"(?:(any|day|work)|([\d.]+)~([\d.]+))(?:x([\d.]+))?")
_WEEKS = {
    "": np.ones(7),
    "work": np.array([1, 1, 1, 1, 1, 0.3, 0.2]),
    "weekend": np.array([1, 1, 1, 1, 1.2, 1.8, 1.8]),
    **{day: 1 + 3 * row for day, row in zip(LABELS["weekday"], np.eye(7), strict=True)},
}
_YEARS = {  # northern hemisphere
    "": np.ones(12),
    **{
        season: np.exp(np.cos((np.arange(12) - peak) * np.pi / 6))
        for season, peak in zip(LABELS["season"], (3, 6, 9, 0), strict=True)
    },
}
_PART_OF_DAY = np.repeat([7, 6, 0, 1, 2, 3, 4, 5, 6, 7], [1, 3, 2, 5, 2, 4, 3, 1, 2, 1])  # of each hour
_SEASON = np.repeat([3, 0, 1, 2, 3], [2, 3, 3, 3, 1])  # of each month
_LENGTH_SPREAD, _END_SPREAD = 1.0, 0.25  # of log seconds: across sites, and in placing an end on the clock
_ELSEWHERE = (
    "home",
    "house",
    "main",
    "upstairs",
    "downstairs",
    "left",
    "right",
    "room",
    "zone",
    "my",
    "user",
)
_DETAILS = ("activity", "detected", "active", "switch", "contact", "power", "running", "time", "use", "area")


@dataclass(frozen=True)
class Row:
    """What is typical of one kind of event, which goes by several names."""

    names: list[str]
    targets: dict[str, Floats]
    lasts: float | None = None
    place: str = ""

    def draw(self, rng: random.Random) -> tuple[list[str], dict[str, Floats]]:
        """One of the ways in which a site might name the event or its end, with the targets for that."""
        words, _ = name_words(rng.choice(self.names))
        if self.place and rng.random() < 0.25:
            words = [*self.place.split(), *words]
        if rng.random() < 0.12:
            words = [rng.choice(_ELSEWHERE), *words]
        if rng.random() < 0.12:
            words = [*words, rng.choice(_DETAILS)]
        # Ends that fall in another hour are harder to learn, so they come up more often.
        if self.lasts and rng.random() < (0.45 if self.lasts > 3600 else 0.2):
            ends = (
                _delayed(self.targets["hour_of_day"], self.lasts) if "hour_of_day" in self.targets else None
            )
            return [*words, END], self.targets | targets_of(hours=ends)
        return words, self.targets


def targets_of(
    *,
    hours: Floats | None = None,
    weekdays: Floats | None = None,
    months: Floats | None = None,
    lasts: float | None = None,
    every: float | None = None,
) -> dict[str, Floats]:
    """A distribution for each dimension that the given weights and lengths speak of."""
    weights = {
        "hour_of_day": hours,
        "time_of_day": None if hours is None else np.bincount(_PART_OF_DAY, hours),
        "weekday": weekdays,
        "month": months,
        "season": None if months is None else np.bincount(_SEASON, months),
        "duration": _unit_shares(lasts) if lasts else None,
        "frequency": _unit_shares(every) if every else None,
    }
    return {dimension: shares / shares.sum() for dimension, shares in weights.items() if shares is not None}


def read_records(path: Path, delimiter: str = ",") -> list[dict[str, str]]:
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8-sig") as lines:
            return list(csv.DictReader(lines, delimiter=delimiter, restval=""))
    except (UnicodeDecodeError, csv.Error) as error:
        raise EdgeNeError(f"{path} is not a UTF-8 CSV file ({error})") from None


def read_table(path: Path) -> list[Row]:
    return [_row(record, f"{path}, line {line}") for line, record in enumerate(read_records(path), 2)]


def _row(record: dict[str, str], where: str) -> Row:
    try:
        lasts = parse_duration(record["lasts"])
        targets = targets_of(
            hours=parse_hours(record["hours"]),
            weekdays=_WEEKS[record["days"]],
            months=_YEARS[record["season"]],
            lasts=lasts,
            every=parse_duration(record["every"]),
        )
        return Row(record["names"].split("|"), targets, lasts, record["place"])
    except KeyError as word:
        raise EdgeNeError(f"{where}: {word} is a missing column or an unknown value") from None
    except (EdgeNeError, ValueError) as error:
        raise EdgeNeError(f"{where}: {error}") from None


def parse_hours(text: str) -> Floats:
    """A mixture of peaks (`centre~spread`) and shapes (`any`, `day`, `work`), each with an optional weight.

    >>> int(parse_hours("7.5~1x3 19~2 any").argmax())
    7
    """
    total = np.zeros(24)
    for term in text.split() or [""]:
        if not (match := _HOUR_TERM.fullmatch(term)):
            raise ValueError(f"{term!r} gives no hours: write 7.5~1 for a peak, or any, day or work")
        shape, centre, spread, weight = match.groups()
        if shape:
            shares = _SHAPES[shape]
        else:
            apart = (_HOURS - float(centre) + 12) % 24 - 12
            shares = np.exp(-0.5 * (apart / max(float(spread), 0.25)) ** 2)
        total += float(weight or 1) * shares / shares.sum()
    if not total.any():
        raise ValueError(f"the weights in {text!r} are all zero")
    return np.asarray(total / total.sum())


def _unit_shares(seconds: float) -> Floats:
    spread = NormalDist(np.log(seconds), _LENGTH_SPREAD)
    return np.diff([0, *(spread.cdf(edge) for edge in np.log(UNIT_EDGES[1:-1])), 1])


def _delayed(hours: Floats, seconds: float) -> Floats:
    """The hours at which something ends, given those at which it starts."""
    delays = seconds / 3600 * np.exp(_END_SPREAD * np.array([-1.3, -0.5, 0, 0.5, 1.3]))
    return np.asarray(sum(np.interp(_HOURS - delay, _HOURS, hours, period=24) for delay in delays))
