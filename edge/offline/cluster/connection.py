"""A client of a cluster, whose failures are told in edge-ne's words."""

import asyncio
import logging
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from tempfile import TemporaryDirectory

import dask
from distributed import Client, KilledWorker, LocalCluster

from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.core.version import VERSION

_PATIENCE = 30  # seconds, for a scheduler to answer and for its first worker to come
_HELD = 32 << 20  # bytes of results in each local worker. More waits on disk.
_LOCAL = {
    "distributed.worker.memory.target": 1.0,
    "distributed.worker.memory.spill": False,
    "distributed.worker.memory.pause": False,
    "distributed.worker.memory.terminate": False,
    "distributed.worker.profile.enabled": False,
    # Dask's own setting has glibc map and unmap every array over 128 kB, which doubles the time to learn.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
    "distributed.logging.distributed": "critical",
}


@contextmanager
def connected(workers: int | None, address: str | None) -> Iterator[Client]:
    """To the cluster at an address, or else to one on this machine that lasts as long."""
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    with ExitStack() as stack:
        # A pushed model or a large state may well be in a task.
        stack.enter_context(dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}))
        target = address or _local_cluster(stack, workers or 1)
        try:
            client = stack.enter_context(Client(target, timeout=_PATIENCE, set_as_default=False))
        except (OSError, ValueError, TypeError, RuntimeError, asyncio.TimeoutError) as error:
            raise EdgeNeError(
                f"no Dask scheduler answers at {address} ({error}): give its address, as in tcp://HOST:8786"
            ) from None
        try:
            _check_workers(client)
            yield client
        except KilledWorker:
            raise EdgeNeError(
                "one task has killed several workers: give them more memory, or cut the largest file"
            ) from None
        except (CancelledError, ConnectionError) as error:
            raise EdgeNeError(
                f"the cluster was lost ({error}): nothing has been stored, so run it again"
            ) from None


def _local_cluster(stack: ExitStack, workers: int) -> LocalCluster:
    stack.enter_context(
        dask.config.set(_LOCAL | {"temporary-directory": stack.enter_context(TemporaryDirectory())})
    )
    cluster: LocalCluster = stack.enter_context(
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            security=True,  # A key for this run alone, or any user of the machine could have it run code.
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            memory_limit=_HELD,
            silence_logs=logging.CRITICAL,
        )
    )
    return cluster


def _check_workers(client: Client) -> None:
    def installed() -> str | None:
        from importlib import import_module, util  # It is sent whole, since a worker may lack this module.

        return import_module("edge_ne").__version__ if util.find_spec("edge_ne") else None

    try:
        client.wait_for_workers(1, _PATIENCE)
    except asyncio.TimeoutError:  # Before Python 3.11 it is not the built-in one.
        raise EdgeNeError(
            "the cluster has no worker: start one with `dask worker ADDRESS --nthreads 1`"
        ) from None
    for worker, found in client.run(installed, on_error="ignore").items():
        if found != VERSION:
            raise EdgeNeError(
                f"the worker at {worker} has {f'edge-ne {found}' if found else 'no edge-ne'}: "
                f"install edge-ne[cpu,cluster] {VERSION} there"
            )
