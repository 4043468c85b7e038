"""Noticing that two pieces of learning hold the same events, which adding them would count twice.

Two logs may have rows in common, and two devices may hear one sensor. Two different homes also have events
of one name at one time: by chance, by equal timers, or at the same sunset. So each onset of one side is
looked for in the other, and they hold the same events if most are found, and chance does not explain that.
A type that keeps to the clock is no evidence either way.

Where one side holds only a sum S, the sum P of the other's onsets is looked for in it. At high frequencies
unrelated sums are orthogonal, so Re(conj(P) S) / |P|² is the share of those onsets that S includes.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timezone
from functools import cached_property

import numpy as np

from edge_ne.trainer.core.arrays import Floats, Ints, Mask
from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.core.settings import Settings
from edge_ne.trainer.core.timetext import DAY
from edge_ne.trainer.embedding.spectrum import Spectrum
from edge_ne.trainer.embedding.table import Table
from edge_ne.trainer.memory.knowledge import Knowledge
from edge_ne.trainer.memory.occurrences import NO_TIMES, Occurrences, key_hash
from edge_ne.trainer.memory.origin import Origin
from edge_ne.trainer.memory.overlap import Model, id_in
from edge_ne.trainer.memory.sparse import SparseRows

_LEEWAYS = 0, 2000  # ms. Times that events carry are equal, and times of arrival nearly so.
_DAY_MS = 1000 * DAY
_NEVER = 2**62
_ONSETS_A_CYCLE = 4  # The most times that a type is taken to come in one cycle of a machine.
_BY_CHANCE = 1e-3  # So that one row in common is enough, in a log that is timed to the second.
_LONG_RUN = 100  # More onsets found than missed in one stretch. Two empty homes share fewer sunsets.
_ENOUGH_ONSETS = 100  # With so many compared one by one, the sums have nothing to add.
_MOST_SUMS = 32
_HIGH_FREQUENCIES = 16  # Those within this ratio of the highest.
_CLEAR = 5.0  # standard deviations
_NAMES_SHOWN = 3


@dataclass(frozen=True)
class Duplicates:
    """The types of which two sides hold the same events, and the first and last time found, in ms."""

    names: list[str]
    since: int
    until: int

    def __str__(self) -> str:
        more = len(self.names) - _NAMES_SHOWN
        names = ", ".join(map(repr, self.names[:_NAMES_SHOWN])) + (f" and {more:,} more" if more > 0 else "")
        since, until = (
            datetime.fromtimestamp(time / 1000, timezone.utc) for time in (self.since, self.until)
        )
        return f"the same events of {names}, from {since:%Y-%m-%d %H:%M} to {until:%Y-%m-%d %H:%M} UTC"


class Side:
    """Learning, laid out to be compared. Each type is moved far from the others, as keys are.

    Args:
        listed: Each type's onsets.
        complete_from: For a type whose older onsets are only in its sum, the time from which it is listed.
        table: Gives the sums of such types, under `omega` and faded to `reference`.
        unmerged: Other events of each type. Where a log was cut in a burst, one of them is an onset.
    """

    def __init__(
        self,
        listed: Mapping[str, Occurrences],
        complete_from: Mapping[str, int],
        table: Callable[[Sequence[str]], Table],
        omega: Floats,
        reference: int,
        unmerged: Iterable[Occurrences] = (),
    ) -> None:
        self.names, self.onsets = list(listed), SparseRows.of(list(listed.values()))
        self.complete_from, self.table, self.omega, self.reference = complete_from, table, omega, reference
        self._rows = {name: row for row, name in enumerate(listed)}
        offsets = np.array([key_hash(name) // 2 for name in listed], np.int64)
        self.owners, events = self.onsets.owners, SparseRows.of(list(unmerged))
        self._events = events
        self.places = self.onsets.positions + offsets[self.owners]
        self._known = np.unique(np.r_[-_NEVER, self.places, events.positions + offsets[events.owners]])
        self._first = int(self.onsets.times.min(initial=_NEVER))

    @classmethod
    def of(cls, origin: Origin, knowledge: Knowledge) -> "Side":
        settings, spectrum, histories = knowledge.settings, knowledge.spectrum, origin.histories
        lists = {name: history.listed(settings) for name, history in histories.items()}
        newest = max((history.newest for history in histories.values()), default=0)
        return cls(
            {name: listed for name, (listed, _) in lists.items()},
            {name: int(listed.times[0]) for name, (listed, older) in lists.items() if older},
            lambda names: origin.table(names, settings, spectrum, newest),
            spectrum.omega,
            newest,
            (history.tail() for history in histories.values()),
        )

    def lists(self, other: "Side") -> Mask:
        """Which of the other's onsets would be listed here, if both had heard the same."""
        starts = [
            self.complete_from.get(name, self._first) if name in self._rows else _NEVER
            for name in other.names
        ]
        times = other.onsets.times
        return (times >= np.array(starts, np.int64)[other.owners]) & (times <= self.reference)

    def has(self, places: Ints, leeway: int) -> Mask:
        last = self._known[self._known.searchsorted(places + leeway, "right") - 1]
        return last >= places - leeway

    @cached_property
    def _chances(self) -> dict[int, Floats]:
        """For each leeway and type, how likely a site like this is to match one of its onsets by chance.

        It is what the type's rate gives, or else how often the type repeats after a day, a week or a cycle.
        """
        times, owners, types, events = self.onsets.times, self.owners, len(self.names), self._events
        resolutions = np.full(types, _DAY_MS)
        np.gcd.at(resolutions, np.r_[owners, events.owners], np.r_[times, events.times])
        starts = np.array([self.complete_from.get(name, self._first) for name in self.names], np.int64)
        rates = np.maximum(self.onsets.lengths, 1) / np.maximum(self.reference - starts + resolutions, 1)
        # A type that chatters has few onsets, and many events to match one.
        rows = np.flatnonzero(events.lengths > 1)
        spans = self.reference - events.times[events.bounds[rows]] + resolutions[rows]
        rates[rows] = np.maximum(rates[rows], (events.lengths[rows] - 1) / spans)
        shifts = [np.full(len(times), days * _DAY_MS) for days in (1, 7)]
        shifts += [times - np.roll(times, onsets) for onsets in range(1, _ONSETS_A_CYCLE + 1)]
        chances = {}
        for leeway in _LEEWAYS:
            chance = rates * (2 * leeway + resolutions)
            for shift in shifts:
                tried = (shift > leeway) & (times + shift <= self.reference + leeway)
                repeats = np.bincount(owners, tried & self.has(self.places + shift, leeway), types)
                chance = np.maximum(chance, repeats / np.maximum(np.bincount(owners, tried, types), 1))
            chances[leeway] = chance
        return chances

    def chances(self, other: "Side", leeway: int) -> Floats:
        """For each onset, how likely the other side is to match it by chance."""
        theirs = np.r_[other._chances[leeway], 0][[other._rows.get(name, -1) for name in self.names]]
        chances: Floats = np.maximum(self._chances[leeway], theirs)[self.owners]
        return chances

    def duplicates(self, found: Mask) -> Duplicates:
        counts, times = np.bincount(self.owners[found]), self.onsets.times[found]
        rows = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        return Duplicates([self.names[row] for row in rows], int(times.min()), int(times.max()))


def find_duplicates(first: Side, second: Side, settings: Settings) -> Duplicates | None:
    sides = [(first, second, second.lists(first)), (second, first, first.lists(second))]
    for leeway in _LEEWAYS:
        times, steps = [], []
        for own, other, listed in sides:
            chances = own.chances(other, leeway)
            tried = listed & (chances < 0.5)
            found = tried & other.has(own.places, leeway)
            if _is_most(int(found.sum()), chances[tried]):
                return own.duplicates(found)
            times.append(own.onsets.times[tried])
            steps.append(np.where(found[tried], 1, -1) - 2 * chances[tried])
        lead = np.r_[0, np.concatenate(steps)[np.concatenate(times).argsort()].cumsum()]
        if (lead - np.minimum.accumulate(lead)).max() >= _LONG_RUN and found.any():
            return second.duplicates(found)
    if sum(int(listed.sum()) for *_, listed in sides) >= _ENOUGH_ONSETS:
        return None
    return _in_sums(first, second, settings) or _in_sums(second, first, settings)


def _duplicates_in_model(knowledge: Knowledge, model: Model) -> Duplicates | None:
    """An origin that the model includes is left out: it met the model's others when they were merged."""
    void = knowledge.forgotten_types if model is knowledge.model else ()
    for origin in knowledge.origins:
        if id_in(model, origin) in model.sequences:
            continue
        names = [name for name in origin.histories if name in model.rows and name not in void]
        theirs = {name: model.all_onsets(name) for name in names}
        listed = {name: each or Occurrences(NO_TIMES) for name, each in theirs.items()}
        unlisted = {name: _NEVER for name, each in theirs.items() if each is None}
        side = Side(listed, unlisted, model.table, model.omega, model.reference)
        if names and (found := find_duplicates(Side.of(origin, knowledge), side, model.settings)):
            return found
    return None


def check_no_duplicates(knowledge: Knowledge, model: Model) -> None:
    if found := _duplicates_in_model(knowledge, model):
        raise EdgeNeError(
            f"the model and this state have each learned {found}, which would count twice: export the "
            "model from this state's own learning, or use it with a new --state"
        )


@contextmanager
def refusing_duplicates(knowledge: Knowledge) -> Iterator[None]:
    """Raise if what is learned inside the block is in the knowledge's model already."""
    model = knowledge.model
    was_clean = model is not None and not _duplicates_in_model(knowledge, model)
    yield
    if model and was_clean:
        check_no_duplicates(knowledge, model)


def _is_most(found: int, chances: Floats) -> bool:
    """Whether over half are found of the onsets that chance leaves, and a Chernoff bound rules out luck."""
    tried, expected = len(chances), float(chances.sum())
    if found - expected <= (tried - expected) / 2:
        return False
    missed = tried - found
    surprise = found * np.log(found / expected) + missed * np.log(max(missed, 1) / (tried - expected))
    return bool(surprise > -np.log(_BY_CHANCE))


def _in_sums(own: Side, other: Side, settings: Settings) -> Duplicates | None:
    """Logs overlap at their ends, so ever shorter ends of the own onsets are looked for."""
    times = own.onsets.times
    ends = np.array([other.complete_from.get(name, -_NEVER) for name in own.names], np.int64)
    tried = (times < ends[own.owners]) & (times <= other.reference) & (own.chances(own, _LEEWAYS[-1]) < 0.5)
    counts = np.bincount(own.owners[tried], minlength=len(own.names))
    rows = np.sort(np.argsort(-counts)[: min(np.count_nonzero(counts), _MOST_SUMS)])
    if not len(rows):
        return None
    tried &= np.isin(own.owners, rows)
    high = other.omega >= other.omega.max() / _HIGH_FREQUENCIES
    sums, spectrum = other.table([own.names[row] for row in rows]).sums[:, high], Spectrum(other.omega[high])
    for start in np.quantile(times[tried], [0, 1 / 2, 3 / 4, 7 / 8, 15 / 16]):
        tried &= times >= start
        bounds = np.r_[own.owners[tried].searchsorted(rows), tried.sum()]
        keys = own.onsets.positions[tried] - times[tried]
        sought = SparseRows(bounds, times[tried], keys).table(spectrum, other.reference, settings.half_life)
        products = (sought.sums.conj() * sums).real.astype(np.float64)
        if products.sum() > max((np.abs(sought.sums) ** 2).sum() / 2, _CLEAR * np.linalg.norm(products)):
            return own.duplicates(tried)
    return None
