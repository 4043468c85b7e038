"""Which part of a state's own learning is inside a model, so that it can be subtracted and count once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from edge_ne.trainer.core.arrays import Floats, Ints
from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.core.settings import Settings
from edge_ne.trainer.discovery.rules import Rule
from edge_ne.trainer.embedding.spectrum import Spectrum
from edge_ne.trainer.embedding.table import Table, fading
from edge_ne.trainer.memory.history import History
from edge_ne.trainer.memory.occurrences import NO_TIMES, Occurrences
from edge_ne.trainer.memory.origin import Origin
from edge_ne.trainer.memory.sparse import SparseRows

_TYPES_AT_ONCE = 256
_FADED_AWAY = 1e-6  # Past this a model weighs nothing, and dividing by its weight would magnify rounding.


class Model(Protocol):
    """Finished learning, as read from a model file.

    Attributes:
        rows: The row of each type that it holds.
        columns: Which of the settings' frequencies it keeps, ascending.
        omega: Those frequencies.
        reference: The time that its sums are faded to, in milliseconds.
        sequences: How many events of each origin it includes.
        watches: Its watches as JSON, if it carries any.
        fingerprints: The origins that have learned from files alone, by `Origin.fingerprint`.
    """

    @property
    def settings(self) -> Settings: ...
    @property
    def rows(self) -> Mapping[str, int]: ...
    @property
    def columns(self) -> Ints: ...
    @property
    def omega(self) -> Floats: ...
    @property
    def reference(self) -> int: ...
    @property
    def sequences(self) -> Mapping[str, int]: ...
    @property
    def fingerprints(self) -> Mapping[str, str]: ...
    @property
    def rules(self) -> Sequence[Rule]: ...
    @property
    def watches(self) -> bytes | None: ...

    def table(self, names: Sequence[str]) -> Table: ...

    def all_onsets(self, name: str) -> Occurrences | None:
        """The onsets of one of its types, or None if it holds only their sum."""

    def onsets(self, origin: str, name: str) -> int:
        """How many of this origin's onsets of this type it includes."""


@dataclass(frozen=True)
class Overlap:
    """The part of the origins' learning that a model includes. A type's part is its `dense` row, faded to the
    model's reference time, or else its `sparse` one. The dense rows are numbered first.
    """

    rows: Mapping[str, int]
    dense: Table
    sparse: SparseRows

    def all_onsets(self, name: str) -> Occurrences | None:
        """None if only their sum is known."""
        if name not in self.rows:
            return Occurrences(NO_TIMES)
        row = self.rows[name] - len(self.dense.counts)
        return self.sparse[row] if row >= 0 else None

    def table(self, names: Sequence[str], spectrum: Spectrum, model: Model) -> Table:
        onsets = [self.all_onsets(name) or Occurrences(NO_TIMES) for name in names]
        table = SparseRows.of(onsets).table(spectrum, model.reference, model.settings.half_life)
        for place, name in enumerate(names):
            if (row := self.rows.get(name, len(self.rows))) < len(self.dense.counts):
                table.sums[place], table.counts[place] = self.dense.sums[row], self.dense.counts[row]
        return table


def id_in(model: Model | None, origin: Origin) -> str:
    """An origin's id in a model, which may hold the same files as another origin read them."""
    if model is None or origin.id in model.sequences:
        return origin.id
    return model.fingerprints.get(origin.fingerprint or "", origin.id)


def find_overlap(
    model: Model, origins: Sequence[Origin], spectrum: Spectrum, newest: int, pulled: Origin | None
) -> Overlap:
    """It is an origin's learning less its onsets since, while those are all still listed.

    `pulled`, a copy of an origin from when it was sent off to be merged, serves after any length of time.
    """
    origins = [origin for origin in origins if id_in(model, origin) in model.sequences]
    if pulled and model.sequences.get(pulled.id) == pulled.sequence:
        origins = [_still_held(pulled, origin) if origin.id == pulled.id else origin for origin in origins]
    ids = [id_in(model, origin) for origin in origins]
    dense, sparse = [], {}
    for name in sorted({name for origin in origins for name in origin.histories if name in model.rows}):
        onsets = Occurrences(NO_TIMES)
        is_whole = True
        for origin, id_ in zip(origins, ids, strict=True):
            included, _, older = _divided(model, origin, id_, name)
            onsets, is_whole = onsets | included, is_whole and not older
        if is_whole and len(onsets) <= model.settings.dim:  # A time takes the bytes of one complex number.
            sparse[name] = onsets
        else:
            dense.append(name)

    settings, reference = model.settings, max(newest, model.reference)
    left = max(float(fading(reference - model.reference, settings.half_life)), _FADED_AWAY)
    sums, counts = np.zeros((len(dense), settings.dim), np.complex64), np.zeros(len(dense))
    for origin, id_ in zip(origins, ids, strict=True):
        for start in range(0, len(dense), _TYPES_AT_ONCE):
            tile = slice(start, start + _TYPES_AT_ONCE)
            whole = origin.table(dense[tile], settings, spectrum, reference)
            later = SparseRows.of([_divided(model, origin, id_, name)[1] for name in dense[tile]])
            since = later.table(spectrum, reference, settings.half_life)
            sums[tile] += (whole.sums - since.sums) / left
            counts[tile] += (whole.counts - since.counts) / left
    rows = {name: row for row, name in enumerate([*dense, *sparse])}
    return Overlap(rows, Table(sums, counts), SparseRows.of(list(sparse.values())))


def _divided(model: Model, origin: Origin, id_: str, name: str) -> tuple[Occurrences, Occurrences, int]:
    """A type's listed onsets that the model includes, those that came since, and the number of older ones."""
    if name not in origin.histories:
        return Occurrences(NO_TIMES), Occurrences(NO_TIMES), 0
    listed, older = origin.histories[name].listed(model.settings)
    if (included := model.onsets(id_, name) - older) < 0:
        raise EdgeNeError(
            f"the model holds this device's learning of {name!r} from too long ago to be told apart "
            "from what came since: pull from the device again, then merge, export and push"
        )
    if included < len(listed) and (theirs := model.all_onsets(name)):
        # An older log may have been learned since, so the included onsets need not be the first.
        is_there = np.isin(listed.positions, theirs.positions)
        if is_there.sum() == included:
            return listed[is_there], listed[~is_there], older
    return listed[:included], listed[included:], older


def _still_held(earlier: Origin, now: Origin) -> Origin:
    """An earlier copy of an origin, without the types that have been forgotten since."""

    def goes_on(old: History, new: History | None) -> bool:
        if new is None or new.events < old.events:
            return False
        return new.settled is not None or not old.times or old.newest in new.times

    kept = {name: old for name, old in earlier.histories.items() if goes_on(old, now.histories.get(name))}
    return replace(earlier, histories=kept)
