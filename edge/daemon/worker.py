"""Running the analyst in a thread, at a pace that leaves the stream room."""

import time
from concurrent.futures import Future, ThreadPoolExecutor

from edge_ne.edge.engine.engine import Pipeline
from edge_ne.edge.engine.study import Analyst, Insight

_QUICK_EVERY = 2.0
_THOROUGH_REST = 10  # times as long as the last thorough pass took
_QUICK_REST = 4
_SLICE = 0.01
_PAUSE_WHEN_BUSY = 0.09


class _AbandonedError(Exception):
    pass


class Worker:
    """Starts passes when there is something to study, and hands their results to the pipeline.

    Quick passes follow the rules that are known and the types that are growing. A thorough one, which
    finds every rule that the evidence allows, comes as often as a tenth of the processor pays for.

    Attributes:
        busy: Set while messages are queueing up. A pass then takes a tenth of the time at most.
    """

    def __init__(self, pipeline: Pipeline) -> None:
        self.busy = False
        self._pipeline = pipeline
        self._thread = ThreadPoolExecutor(1, "analyst")
        self._running: Future[Insight] | None = None
        self._analyst: Analyst | None = None
        self._behind = self._closed = False
        self._next_quick = self._next_thorough = self._slice_end = 0.0

    def poll(self) -> bool:
        """Say whether a pass has just been adopted. If one has failed, raise its error here."""
        pipeline, now = self._pipeline, time.monotonic()
        if self._running and self._running.done():
            finished, self._running = self._running, None
            if self._analyst is pipeline.analyst:
                insight = finished.result()
                self._behind = insight.behind
                pipeline.adopt(insight)
                return True
        thorough = now >= self._next_thorough
        if (
            not self._running
            and now >= self._next_quick
            and (pipeline.changed or (self._behind and thorough))
        ):
            self._start(thorough)
        return False

    def close(self) -> None:
        self._closed = True
        self._thread.shutdown()

    def _start(self, thorough: bool) -> None:
        analyst = self._analyst = self._pipeline.analyst
        task = self._pipeline.task(thorough=thorough)

        def study() -> Insight:
            started = time.thread_time()
            insight = analyst.study(task, self._pace)
            took, now = time.thread_time() - started, time.monotonic()
            self._next_quick = now + min(max(_QUICK_EVERY, _QUICK_REST * took), 10)
            if thorough:
                self._next_thorough = now + _THOROUGH_REST * took
            return insight

        self._running = self._thread.submit(study)

    def _pace(self, _done: int, _total: int) -> None:
        if self._closed or self._analyst is not self._pipeline.analyst:
            raise _AbandonedError
        if (overrun := time.monotonic() - self._slice_end) >= 0:
            if self.busy:
                time.sleep(min(_PAUSE_WHEN_BUSY * (1 + overrun / _SLICE), 0.5))
            self._slice_end = time.monotonic() + _SLICE
