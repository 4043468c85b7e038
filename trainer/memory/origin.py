"""Learning from one source, which is the unit that merging counts once."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from hashlib import blake2b
from uuid import uuid4

import msgspec

from edge_ne.trainer.core.settings import Settings
from edge_ne.trainer.embedding.spectrum import Spectrum
from edge_ne.trainer.embedding.table import Table, fading
from edge_ne.trainer.memory.history import History
from edge_ne.trainer.memory.occurrences import NO_TIMES, Occurrences
from edge_ne.trainer.memory.sparse import SparseRows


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

    @property
    def fingerprint(self) -> str | None:
        """The same for origins that have read the same files and learned nothing else."""
        if not 0 < self.sequence <= sum(file.events for file in self.files):
            return None
        content = " ".join([str(self.sequence), *sorted(file.sha256 for file in self.files)])
        return blake2b(content.encode(), digest_size=8).hexdigest()

    def table(self, names: Sequence[str], settings: Settings, spectrum: Spectrum, reference: int) -> Table:
        """The rows of these types, faded to the time `reference`."""
        histories = [self.histories.get(name) for name in names]
        tails = [history.unsettled(settings) if history else Occurrences(NO_TIMES) for history in histories]
        table = SparseRows.of(tails).table(spectrum, reference, settings.half_life)
        for row, history in enumerate(histories):
            if history and history.settled:
                left = float(fading(reference - history.settled.until, settings.half_life))
                table.sums[row] += history.settled.vector * left
                table.counts[row] += history.settled.weight * left
        return table
