"""Learning from one source, which is the unit that merging counts once."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from uuid import uuid4

import msgspec
import numpy as np

from edge_ne.trainer.core.settings import Settings
from edge_ne.trainer.embedding.spectrum import Spectrum
from edge_ne.trainer.embedding.table import Table, fading
from edge_ne.trainer.memory.history import History
from edge_ne.trainer.memory.occurrences import NO_TIMES


class FileRead(msgspec.Struct, frozen=True):
    """A file that has been learned from: its name, its size and hash then, its events and their end.

    Attributes:
        went_on: It was read as the continuation of another.
    """

    name: str
    size: int
    sha256: str
    events: int
    until: float | None = None
    went_on: bool = False


@dataclass
class Origin:
    """What one device, or one state trained from files, has learned itself.

    Attributes:
        id: Never changes, and is never used by another.
        sequence: The number of events accepted. Of two copies of an origin, the higher holds the lower.
    """

    id: str = field(default_factory=lambda: uuid4().hex[:16])
    sequence: int = 0
    histories: dict[str, History] = field(default_factory=dict)
    files: list[FileRead] = field(default_factory=list)

    def table(self, names: Sequence[str], settings: Settings, spectrum: Spectrum, reference: int) -> Table:
        """The rows of these types, faded to the time `reference`."""
        known = [(row, self.histories[name]) for row, name in enumerate(names) if name in self.histories]
        tails = [history.unsettled(settings) for _, history in known]
        rows = np.repeat(np.array([row for row, _ in known], np.int64), [len(tail) for tail in tails])
        times = np.concatenate([NO_TIMES, *(tail.times for tail in tails)])
        positions = np.concatenate([NO_TIMES, *(tail.positions for tail in tails)])
        weights = fading(reference - times, settings.half_life)
        sums = spectrum.sums(positions, rows, len(names), weights if settings.half_life else None)
        counts = np.bincount(rows, weights, len(names)).astype(np.float64)
        for row, history in known:
            if history.settled:
                left = float(fading(reference - history.settled.until, settings.half_life))
                sums[row] += history.settled.vector * left
                counts[row] += history.settled.weight * left
        return Table(sums, counts)
