"""Keeping the store in step with the pipeline."""

from edge_ne.edge.engine.engine import Pipeline
from edge_ne.edge.engine.matcher import Output
from edge_ne.edge.storage.store import Accepted, Store
from edge_ne.trainer.core.events import Event

_JOURNAL_PER_TYPE = 200  # A checkpoint costs by the type, so more types earn a longer journal.
_SHORTEST_JOURNAL = 20_000
_LONGEST_JOURNAL = 200_000


class Recorder:
    """Takes events into the pipeline, and writes what they changed.

    Attributes:
        findings_changed: Set it when the rules, the site or the outages have changed.
    """

    def __init__(self, store: Store, pipeline: Pipeline) -> None:
        self.findings_changed = False
        self._store, self._pipeline, self._state = store, pipeline, pipeline.state
        self._batch: list[Accepted] = []
        self._totals = self._state.rejected, self._state.heard
        self._evicted = False

    def accept(self, event: Event, arrival: float, *, timed: bool = True) -> None:
        if self._pipeline.accept(event, arrival, timed=timed):
            self._batch.append((event, arrival if timed and event.time is None else None))
            if self._pipeline.is_full:
                self._pipeline.evict("limits.types")
                self._evicted = True

    @property
    def pending(self) -> bool:
        totals = self._state.rejected, self._state.heard
        return bool(self._batch) or self.findings_changed or totals != self._totals

    def write(self, output: Output) -> None:
        """Store the events since the last call, and the expectations that changed with them."""
        store, state, pipeline = self._store, self._state, self._pipeline
        longest = min(max(_JOURNAL_PER_TYPE * pipeline.types, _SHORTEST_JOURNAL), _LONGEST_JOURNAL)
        with store.transaction():
            if self._evicted or store.journal_length > longest:
                store.checkpoint(state)
                if store.used_bytes() > pipeline.config.limits.disk_bytes:
                    pipeline.evict("limits.disk_bytes")
                    store.checkpoint(state)
            else:
                store.append(state, self._batch, pipeline.types)
                if self.findings_changed:
                    store.save_findings(state)
            store.change("expectations", output.changes)
        self._batch, self._totals = [], (state.rejected, state.heard)
        self.findings_changed = self._evicted = False
