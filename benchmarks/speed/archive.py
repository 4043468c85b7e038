"""`train` of a simulated fleet's archive, in one process and on workers."""

import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import numpy as np
import psutil

from edge_ne.benchmarks.rig import EDGE_NE
from edge_ne.edge.storage.store import read_state
from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.core.timetext import DAY

_START = 1_700_006_400
_STEPS = ("loaded", "clamped", "cut", "released", "ejected")
_CYCLES_A_DAY = 1000
_MANY = 100  # workers


class Timing(msgspec.Struct):
    """
    Attributes:
        peak_mb: Of all its processes together.
        serial_seconds: The processor time of the command's own process, which also runs the scheduler.
        cpu_seconds: That of all its processes.
        estimate_for_100: The serial time, and a hundredth of the rest. It leaves out the network.
    """

    workers: int
    events: int
    rules: int
    seconds: float
    peak_mb: float
    serial_seconds: float
    cpu_seconds: float
    estimate_for_100: float | None
    is_as_the_first: bool


def write_archive(folder: Path, events: int, machines: int) -> list[Path]:
    """A file for each machine and day."""
    random, paths = np.random.default_rng(0), []
    for day in range(-(-events // (machines * _CYCLES_A_DAY * len(_STEPS)))):
        for machine in range(machines):
            starts = _START + day * DAY + random.uniform(45, 120, _CYCLES_A_DAY).cumsum()
            lags = (3 + machine % 5) * random.normal(1, 0.01, (_CYCLES_A_DAY, len(_STEPS)))
            rows = (
                f"{at:.3f},hall/m{machine}/{step}\n"
                for cycle in (starts[:, None] + lags.cumsum(axis=1)).tolist()
                for at, step in zip(cycle, _STEPS, strict=True)
            )
            paths.append(folder / f"m{machine}-{day}.csv")
            paths[-1].write_text("time,event\n" + "".join(rows))
    return paths


def archive_speed(
    events: int, machines: int, workers: Sequence[int], doing: Callable[[str], None]
) -> list[Timing]:
    """No workers stands for one process."""
    timings, first = [], None
    with TemporaryDirectory() as scratch:
        doing("Writing the archive")
        names = [path.name for path in write_archive(Path(scratch), events, machines)]
        for turn, count in enumerate(workers):
            doing(f"Training with {count} workers")
            options = ["--state", f"state{turn}", *["--workers", str(count)] * bool(count)]
            seconds, peak, own, cpu = _measured([*EDGE_NE, "train", *names, *options], scratch)
            state = read_state(Path(scratch, f"state{turn}"))
            first = first or state
            same = (state.knowledge.events, state.rules) == (first.knowledge.events, first.rules)
            estimate = own + (cpu - own) / _MANY if count else None
            timings.append(
                Timing(
                    count, state.knowledge.events, len(state.rules), seconds, peak, own, cpu, estimate, same
                )
            )
    return timings


def _measured(command: list[str], folder: str) -> tuple[float, float, float, float]:
    started, peak, cpu = time.monotonic(), 0, dict[int, float]()
    with psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as main:
        while main.poll() is None:
            with suppress(psutil.Error):
                family = [main, *main.children(recursive=True)]
                peak = max(peak, sum(each.memory_info().rss for each in family))
                cpu |= {each.pid: sum(each.cpu_times()[:2]) for each in family}
            time.sleep(0.2)
    if main.returncode:
        raise EdgeNeError("the training has failed")
    return time.monotonic() - started, peak / 1e6, cpu[main.pid], sum(cpu.values())
