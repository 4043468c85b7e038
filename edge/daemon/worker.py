"""Running training jobs in a thread, at a pace that leaves the stream room."""

import time
from concurrent.futures import Future, ThreadPoolExecutor

from edge_ne.edge.daemon import heap
from edge_ne.edge.engine.engine import Engine
from edge_ne.edge.learning.training import TrainingJob, TrainingResult

_QUICK_EVERY, _LONGEST_QUICK_REST = 2.0, 10.0  # seconds
_THOROUGH_REST = 10  # times as long as the last thorough pass took
_QUICK_REST = 4
_RECOUNT_EVERY = 86_400  # seconds
_FIRST_RETRY, _LONGEST_RETRY = (
    2.0,
    3600.0,
)  # seconds after a failed training job, doubling from one to the other
_TRIM_EVERY = 0.5  # seconds
_SLICE = 0.01
_PAUSE_WHEN_BUSY = 0.09


class _AbandonedError(Exception):
    pass


class Worker:
    """Starts a job whenever there is news and the processor has had its rest, and hands in the result.

    A thorough one comes as often as a tenth of the processor pays for. On most sites that is well ahead of
    the engine's own schedule.

    Attributes:
        busy: Set while messages are queueing up. A training job then takes a tenth of the time at most.
    """

    def __init__(self, engine: Engine) -> None:
        self.busy = False
        self._engine = engine
        self._thread = ThreadPoolExecutor(1, "training")
        self._running: Future[TrainingResult] | None = None
        self._closed = False
        self._retry_after = _FIRST_RETRY
        self._next_recount = self._next_quick = self._next_thorough = self._next_trim = self._slice_end = 0.0

    def poll(self) -> None:
        engine, now = self._engine, time.monotonic()
        if self._running and self._running.done():
            finished, self._running = self._running, None
            self._hand_in(finished)
        thorough = now >= self._next_thorough
        if (
            not self._running
            and (now >= self._next_quick or engine.has_orders)
            and (engine.has_news or (engine.is_behind and thorough))
        ):
            if recount := thorough and now >= self._next_recount:
                self._next_recount = now + _RECOUNT_EVERY
            self._running = self._thread.submit(
                self._run, engine.training_job(thorough=thorough, recount=recount)
            )

    def close(self) -> None:
        self._closed = True
        self._thread.shutdown()

    def _hand_in(self, finished: Future[TrainingResult]) -> None:
        try:
            self._engine.adopt(finished.result())
            self._retry_after = _FIRST_RETRY
        except _AbandonedError:
            pass
        except Exception as error:  # noqa: BLE001 - the engine logs it
            self._engine.note_failed_job(error)
            self._next_quick = time.monotonic() + self._retry_after
            self._retry_after = min(2 * self._retry_after, _LONGEST_RETRY)

    def _run(self, job: TrainingJob) -> TrainingResult:
        started = time.thread_time()
        result = job.run(lambda done, total: self._pace(job))
        took, now = time.thread_time() - started, time.monotonic()
        self._next_quick = now + min(max(_QUICK_EVERY, _QUICK_REST * took), _LONGEST_QUICK_REST)
        if job.thorough:
            heap.give_back()
            self._next_thorough = now + _THOROUGH_REST * took
        return result

    def _pace(self, job: TrainingJob) -> None:
        if self._closed or job.trainer is not self._engine.trainer:
            raise _AbandonedError
        if (overrun := time.monotonic() - self._slice_end) >= 0:
            if self.busy:
                time.sleep(min(_PAUSE_WHEN_BUSY * (1 + overrun / _SLICE), 0.5))
            self._slice_end = time.monotonic() + _SLICE
            if self._slice_end >= self._next_trim:
                self._next_trim = self._slice_end + _TRIM_EVERY
                heap.give_back()
