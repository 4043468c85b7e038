"""Everything known of a site's events: own learning, merged learning, and a pushed model.

    table = pushed model + Σ over origins of (its sums − the part of them that is inside the model)

Each origin appears once, so nothing is counted twice however often learning goes round a fleet.
"""

from bisect import bisect_right
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from operator import or_

import numpy as np

from edge_ne.trainer.core.arrays import Floats, Ints
from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.core.events import Event
from edge_ne.trainer.core.settings import Settings
from edge_ne.trainer.embedding.spectrum import Spectrum, log_frequencies
from edge_ne.trainer.embedding.table import Table, fading
from edge_ne.trainer.memory.history import BLOCK, DEFAULT_KEEP, History
from edge_ne.trainer.memory.occurrences import NO_TIMES, Occurrences, key_hash
from edge_ne.trainer.memory.origin import FileRead, Origin
from edge_ne.trainer.memory.outages import Outages
from edge_ne.trainer.memory.overlap import Model, Overlap, find_overlap, id_in

REMEMBERED_IDS = 100_000
_REMEMBERED_BLOCKS = 100_000 // BLOCK


def id_hash(event: Event) -> int:
    return key_hash(f"{event.name}\0{event.id}")


def _without(onsets: Occurrences, others: Occurrences) -> Occurrences | None:
    """Each of the others takes one equal onset away. None if one has no equal."""
    left, kept = Counter(others.positions.tolist()), np.ones(len(onsets), bool)
    for place, position in enumerate(onsets.positions.tolist() if left else ()):
        if left[position]:
            left[position] -= 1
            kept[place] = False
    return None if left.total() else onsets[kept]


class Knowledge:
    """Learns events one at a time, in any order, and gives the table for any types.

    Attributes:
        newest: The latest time learned, in milliseconds.
        recent_blocks: The events settled last, so that a fast replay that comes again is recognised.
        forgotten_pairs: For the id of each forgotten rule, the time up to which its evidence is void.
        forgotten_types: Types whose rows in the model are void.

    >>> knowledge = Knowledge(Settings())
    >>> [knowledge.learn(Event("door", time)) for time in (100.0, 110.0, 100.0, 900.0)]
    [True, True, False, True]
    >>> knowledge.events, knowledge.table(["door"]).counts
    (3, array([2.]))
    """

    def __init__(self, settings: Settings, omega: Floats | None = None, keep: int = DEFAULT_KEEP) -> None:
        self.settings = settings
        self.spectrum = Spectrum(log_frequencies(settings) if omega is None else omega)
        self.keep = keep
        self.own = Origin()
        self.others: dict[str, Origin] = {}
        self.model: Model | None = None
        self.overlap: Overlap | None = None
        self.newest = 0
        self.outages = Outages()
        self.forgotten_pairs: dict[str, int] = {}
        self.forgotten_types: set[str] = set()
        self.recent_ids: deque[int] = deque()
        self.recent_blocks: deque[tuple[str, Occurrences]] = deque(maxlen=_REMEMBERED_BLOCKS)
        self._id_set: set[int] = set()

    def learn(self, event: Event, arrival: float | None = None) -> bool:
        """Learn an event, unless it is a repeat. One with no time and no `arrival` is only counted."""
        name = event.name
        if event.id is not None and not self.remember_id(id_hash(event)):
            return False
        seconds = arrival if event.time is None else event.time
        if seconds is None:
            self._counted(name, 1)
            return True
        time, key = round(1000 * seconds), key_hash(event.key)
        if event.time is not None and self._is_repeat(name, time, key):
            return False
        self._add(name, time, key)
        return True

    def learn_in_order(self, name: str, times: Ints, keys: Ints) -> None:
        """What `learn` does for each of a type's events, which are sorted by time and then by key."""
        late = int(
            times.searchsorted(max((each.newest for each in self.histories(name)), default=-1), "right")
        )
        for time, key in zip(times[:late].tolist(), keys[:late].tolist(), strict=True):
            if not self._is_repeat(name, time, key):
                self._add(name, time, key)
        times, keys = times[late:], keys[late:]
        if len(times):
            is_new = np.r_[True, (np.diff(times) != 0) | (np.diff(keys) != 0)]
            history = self._counted(name, int(is_new.sum()))
            history.extend(times[is_new], keys[is_new])
            self._settle(name, history, history.newest)

    def _counted(self, name: str, events: int) -> History:
        if (history := self.own.histories.get(name)) is None:
            history = self.own.histories[name] = History()
        history.events += events
        self.own.sequence += events
        return history

    def _add(self, name: str, time: int, key: int) -> None:
        (history := self._counted(name, 1)).add(time, key)
        self._settle(name, history, time)

    def _settle(self, name: str, history: History, time: int) -> None:
        while history.can_settle():
            self.recent_blocks.append((name, history.settle(self.settings, self.spectrum, self.keep)))
        if time > self.newest:
            self.newest = time

    def part(self, holds: Callable[[str], bool] = lambda name: True) -> "Knowledge":
        """A copy that can go on learning some types, for `take_part`."""

        def narrowed(origin: Origin) -> Origin:
            histories = {name: each.copy() for name, each in origin.histories.items() if holds(name)}
            return Origin(origin.id, origin.sequence, histories)

        part = Knowledge(self.settings, self.spectrum.omega, self.keep)
        part.own, part.others = narrowed(self.own), {id_: narrowed(each) for id_, each in self.others.items()}
        part.newest, part.recent_ids, part._id_set = self.newest, self.recent_ids.copy(), set(self._id_set)
        part.recent_blocks += (each for each in self.recent_blocks if holds(each[0]))
        return part

    def take_part(self, part: "Knowledge") -> None:
        """Take a part's types in place of its own. The part's sequence is the number of its new events."""
        self.own.histories |= part.own.histories
        self.own.sequence += part.own.sequence
        self.newest = max(self.newest, part.newest)
        kept = (each for each in self.recent_blocks if each[0] not in part.own.histories)
        blocks = sorted([*kept, *part.recent_blocks], key=lambda each: each[1].times[-1])
        self.recent_blocks = deque(blocks, _REMEMBERED_BLOCKS)
        for fingerprint in [each for each in part.recent_ids if each not in self._id_set]:
            self.remember_id(fingerprint)

    def remember_id(self, fingerprint: int) -> bool:
        """Note an event's id, and say whether it is new."""
        if fingerprint in self._id_set:
            return False
        self._id_set.add(fingerprint)
        self.recent_ids.append(fingerprint)
        if len(self.recent_ids) > REMEMBERED_IDS:
            self._id_set.remove(self.recent_ids.popleft())
        return True

    def _is_repeat(self, name: str, time: int, key: int) -> bool:
        for origin in (self.own, *self.others.values()):
            history = origin.histories.get(name)
            if history is None or time > history.newest:
                continue
            if history.has(time, key):
                return True
            if history.settled and time <= history.settled.until and self._was_settled(name, time, key):
                return True
        return False

    def _was_settled(self, name: str, time: int, key: int) -> bool:
        return any(
            each == name and block.times[0] <= time <= block.times[-1] and time + key in block.positions
            for each, block in self.recent_blocks
        )

    def forget(self, name: str) -> None:
        """Drop all that is known of a type. If it comes again, it is learned afresh."""
        if self._in_model(name):
            self.forgotten_types.add(name)
        self.outages.spans.pop(name, None)
        for origin in self.origins:
            origin.histories.pop(name, None)

    def fork(self) -> None:
        """Go on under a new origin, because another copy of the own one may have learned more."""
        if self.own.sequence:
            self.others[self.own.id] = self.own
        self.own = Origin()

    @property
    def has_sums(self) -> bool:
        """Whether any event has been folded into a stored sum, which binds it to the settings."""
        return any(history.settled for origin in self.origins for history in origin.histories.values())

    def take_settings(self, settings: Settings) -> None:
        """Change the settings of a knowledge that has no sums."""
        self.settings, self.spectrum = settings, Spectrum(log_frequencies(settings))

    @property
    def origins(self) -> list[Origin]:
        return [self.own, *self.others.values()]

    @property
    def files(self) -> list[FileRead]:
        """Those that any origin has learned from."""
        return [file for origin in self.origins for file in origin.files]

    @property
    def sequences(self) -> dict[str, int]:
        """How many events of each origin are known, by whichever way they came."""
        sequences = dict(self.model.sequences) if self.model else {}
        for origin in self.origins:
            if origin.sequence > sequences.get(id_ := id_in(self.model, origin), 0):
                sequences[id_] = origin.sequence
        return sequences

    @property
    def fingerprints(self) -> dict[str, str]:
        """The origins that have learned from files alone, by a hash of those files."""
        held = {origin.id for origin in self.origins}
        inherited = self.model.fingerprints.items() if self.model else ()
        return {each: id_ for each, id_ in inherited if id_ not in held} | {
            each: id_in(self.model, origin) for origin in self.origins if (each := origin.fingerprint)
        }

    @property
    def events(self) -> int:
        return sum(self.sequences.values())

    @property
    def omega(self) -> Floats:
        """The frequencies of the table's columns: fewer than `dim` under a model that keeps fewer."""
        return self.model.omega if self.model else self.spectrum.omega

    @property
    def reference(self) -> int:
        """The time that the table is faded to."""
        return max(self.newest, self.model.reference) if self.model else self.newest

    def names(self) -> list[str]:
        return sorted(self)

    def __iter__(self) -> Iterator[str]:
        """The names in no order. A large model's are made one at a time."""
        if self.model:
            yield from (name for name in self.model.rows if name not in self.forgotten_types)
        yield from (name for name in self.learned_names() if not self._in_model(name))

    def learned_names(self) -> list[str]:
        """Without those that only the model has."""
        return sorted({name for origin in self.origins for name in origin.histories})

    def count_types(self) -> int:
        return self.count_inherited() + sum(not self.is_inherited(name) for name in self.own.histories)

    def count_inherited(self) -> int:
        merged = {name for origin in self.others.values() for name in origin.histories}
        rows = self.model.rows if self.model else {}
        pushed = len(rows) - sum(name in rows for name in self.forgotten_types)
        return pushed + sum(not self._in_model(name) for name in merged)

    def __contains__(self, name: str) -> bool:
        return name in self.own.histories or self.is_inherited(name)

    def _in_model(self, name: str) -> bool:
        return self.model is not None and name in self.model.rows and name not in self.forgotten_types

    def is_inherited(self, name: str) -> bool:
        """Whether the type is known from a model or another origin."""
        return self._in_model(name) or any(name in origin.histories for origin in self.others.values())

    def events_of(self, name: str) -> int:
        """How many events of a type the origins have seen."""
        return sum(history.events for history in self.histories(name))

    def latest(self, name: str, until: float | None = None) -> float:
        """When a type last came, up to a time or else up to `newest`. In epoch seconds, or minus infinity."""
        end = self.newest if until is None else round(1000 * until)
        latest = -np.inf
        for origin in (self.own, *self.others.values()):
            if (history := origin.histories.get(name)) and (count := bisect_right(history.times, end)):
                latest = max(latest, history.times[count - 1] / 1000)
        return latest

    def merging_gap(self, name: str) -> int:
        """The gap in milliseconds under which the type's events now merge."""
        burst_gap = round(1000 * self.settings.burst_gap)
        return min((history.merging_gap(burst_gap) for history in self.histories(name)), default=burst_gap)

    def histories(self, name: str) -> list[History]:
        return [origin.histories[name] for origin in self.origins if name in origin.histories]

    def listed(self, name: str) -> tuple[Occurrences, int | None]:
        """A type's recent onsets, and the time from which that list is complete if older ones are gone."""
        merged, starts = Occurrences(NO_TIMES), []
        for history in self.histories(name):
            listed, older = history.listed(self.settings)
            merged |= listed
            if older:
                starts.append(int(listed.times[0]))
        return (merged.since(max(starts)), max(starts)) if starts else (merged, None)

    def unmerged(self, name: str) -> Occurrences:
        """A type's latest events, with their bursts as they came."""
        return reduce(or_, (history.tail() for history in self.histories(name)), Occurrences(NO_TIMES))

    def onsets(self, origin: str, name: str) -> int:
        """How many of this origin's onsets of this type the table includes."""
        included = self.model.onsets(origin, name) if self.model and self._in_model(name) else 0
        held = self.own if origin == self.own.id else self.others.get(origin)
        if held is None or name not in held.histories:
            return included
        listed, older = held.histories[name].listed(self.settings)
        return max(included, older + len(listed))

    def all_onsets(self, name: str) -> Occurrences | None:
        """The onsets that a type's row is the sum of, or None if some of them are held only in a sum."""
        onsets, complete_from = self.listed(name)
        if complete_from is not None:
            return None
        if self.model is None or not self._in_model(name):
            return onsets
        brought = self.model.all_onsets(name)
        twice = self.overlap.all_onsets(name) if self.overlap else Occurrences(NO_TIMES)
        if brought is None or twice is None:
            return None
        return _without(onsets | brought, twice)

    def table(self, names: Sequence[str]) -> Table:
        reference = self.reference
        table = self.own.table(names, self.settings, self.spectrum, reference)
        for origin in self.others.values():
            part = origin.table(names, self.settings, self.spectrum, reference)
            table = Table(table.sums + part.sums, table.counts + part.counts)
        if self.model is None:
            return table
        left = float(fading(reference - self.model.reference, self.settings.half_life))
        held = ["" if name in self.forgotten_types else name for name in names]
        if self.overlap:
            twice = self.overlap.table(held, self.spectrum, self.model)
            table = Table(table.sums - left * twice.sums, table.counts - left * twice.counts)
        base = self.model.table(held)
        sums = np.ascontiguousarray(table.sums[:, self.model.columns]) + left * base.sums
        return Table(sums, table.counts + left * base.counts)

    def find_overlap(self, model: Model, pulled: Origin | None = None) -> Overlap:
        """Which part of the origins' learning is inside a model. `pulled` is an earlier copy of one."""
        if differences := model.settings.differences(self.settings):
            raise EdgeNeError(f"the model was learned with other settings: its {'; '.join(differences)}")
        if not np.allclose(model.omega, self.spectrum.omega[model.columns], rtol=1e-6, atol=0):
            raise EdgeNeError("the model was learned under other frequencies")
        return find_overlap(model, self.origins, self.spectrum, self.newest, pulled)

    def frozen(self, previous: "Knowledge | None" = None, changed: Collection[str] = ()) -> "Knowledge":
        """A copy that another thread may read. Histories outside `changed` are shared with `previous`."""
        twin = Knowledge(self.settings, self.spectrum.omega, self.keep)
        kept = previous.own.histories if previous else {}
        histories = {
            name: kept[name] if name in kept and name not in changed else history.copy()
            for name, history in self.own.histories.items()
        }
        twin.own = replace(self.own, histories=histories, files=list(self.own.files))
        twin.others = {
            id_: replace(each, histories=dict(each.histories)) for id_, each in self.others.items()
        }
        twin.model, twin.overlap = self.model, self.overlap
        twin.newest, twin.outages = self.newest, self.outages.copy()
        twin.forgotten_pairs, twin.forgotten_types = dict(self.forgotten_pairs), set(self.forgotten_types)
        return twin
