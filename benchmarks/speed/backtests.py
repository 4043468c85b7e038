"""The processor time of `backtest`: beside another edge-ne, and as a site grows tenfold."""

import resource
import subprocess
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import msgspec

from edge_ne.benchmarks.rig import EDGE_NE
from edge_ne.edge.config import Config
from edge_ne.edge.offline.backtest import Backtest, Summary
from edge_ne.edge.offline.logs import LogReader
from edge_ne.edge.offline.train import find_rules
from edge_ne.edge.watches.links import components
from edge_ne.firmware_bridge.files.options import FileOptions
from edge_ne.trainer.core.errors import EdgeNeError

_START = 1_700_006_400
_CYCLES = 60

Row = tuple[float, str, str]
"""Seconds from the start, a name, and a key or nothing."""


class Timing(msgspec.Struct):
    log: str
    events: int
    cpu_seconds: float
    other_cpu_seconds: float | None
    times_as_fast: float | None


class RulesKept(msgspec.Struct):
    """How many of the rules that `train` finds a backtest has too, before and after it has caught up.

    Attributes:
        within_a_chain: Those that it lacks because a chain of its steps already ties their two types.
    """

    log: str
    trained: int
    at_the_last_event: int
    at_the_end: int
    within_a_chain: int
    others_at_the_end: int


class Growth(msgspec.Struct):
    """The times leave out the command's start-up, which would flatter the ratio."""

    of: str
    size: int
    cpu_seconds: float
    tenfold_cpu_seconds: float
    ratio: float
    other_ratio: float | None


def time_backtest(log: Path, other: Sequence[str]) -> Timing:
    """`other` is the command that runs another edge-ne, or empty."""
    seconds, summary = _backtest(EDGE_NE, log)
    theirs = _backtest(other, log)[0] if other else None
    return Timing(str(log), summary.events, seconds, theirs, theirs and theirs / seconds)


def rules_kept(log: Path) -> RulesKept:
    config = Config()
    events = LogReader(FileOptions(zone=config.zone)).read([log], _no_progress)
    batch, stream = Backtest(config), Backtest(config)
    batch.engine.learn(events)
    find_rules(batch.engine, _no_progress)
    list(stream.run(events))
    trained, early = _rules(batch), _rules(stream)
    stream.catch_up()
    final = _rules(stream)
    chains = components(rule.names for rule in stream.engine.state.rules if rule.exact)
    tied = sum(len({chains.get(name, name) for name in names}) == 1 for names in trained - final)
    return RulesKept(
        str(log), len(trained), len(trained & early), len(trained & final), tied, len(final - trained)
    )


def measure_growth(of: str, other: Sequence[str], scale: float = 1.0) -> Growth:
    simulate, size = SITES[of][0], max(round(scale * SITES[of][1]), 1)
    with TemporaryDirectory() as folder:
        logs = [Path(folder, f"{name}.csv") for name in ("empty", "small", "large")]
        for log, rows in zip(logs, ([(0, "start", "")], simulate(size), simulate(10 * size)), strict=True):
            write_log(log, rows)
        for log, count in zip(logs, (0, size, 10 * size), strict=True):
            log.with_suffix(".toml").write_text(_written_rules(count) if of == "incidents" else "")

        def seconds(command: Sequence[str]) -> tuple[float, float]:
            start_up, small, large = (
                _backtest(command, log, "--config", log.with_suffix(".toml"))[0] for log in logs
            )
            return small - start_up, large - start_up

        (small, large), theirs = seconds(EDGE_NE), seconds(other) if other else None
    return Growth(of, size, small, large, large / small, theirs and theirs[1] / theirs[0])


def write_log(path: Path, rows: Iterable[Row]) -> None:
    lines = (f"{_START + time:.3f},{name},{key}\n" for time, name, key in sorted(rows))
    path.write_text("time,event,key\n" + "".join(lines))


def _events(count: int) -> Iterator[Row]:
    """Four machines of five steps run for longer."""
    random = Random(0)
    for machine in range(4):
        time = 0.0
        for _ in range(count // 20):
            time += random.uniform(45, 120)
            for step in range(5):
                yield (time := time + random.gauss(3 + machine, 0.03)), f"m{machine}/step{step}", ""


def _keys(count: int) -> Iterator[Row]:
    """More jobs of three steps begin within one day, and so more are open at once."""
    random = Random(0)
    for job in range(count):
        time = random.uniform(0, 86_400)
        for step in range(3):
            yield (time := time + random.gauss(900, 10)), f"step{step}", f"job{job}"


def _watches(count: int) -> Iterator[Row]:
    """More machines, each with a lag of its own to be learned, are heard for four days."""
    random = Random(0)
    for machine in range(count):
        time, lag = 0.0, random.uniform(5, 60)
        for _ in range(_CYCLES):
            yield (time := time + random.uniform(1800, 9000)), f"m{machine}/asked", ""
            yield time + random.gauss(lag, 0.05), f"m{machine}/answered", ""


def _incidents(count: int) -> Iterator[Row]:
    """More machines break their written rules, and all their incidents are open at once."""
    for machine in range(count):
        for time, state in ((0, "asked"), (30, "answered"), (600, "asked"), (3600, "answered")):
            yield time + machine / count, f"m{machine}/{state}", ""


def _written_rules(count: int) -> str:
    rule = '[[rule]]\nbody = "m{0}/asked"\nhead = "m{0}/answered"\nwithin = "1m"\n'
    return "".join(map(rule.format, range(count)))


SITES: dict[str, tuple[Callable[[int], Iterator[Row]], int]] = {
    "events": (_events, 10_000),
    "keys": (_keys, 3000),
    "watches": (_watches, 40),
    "incidents": (_incidents, 500),
}
"""What may grow, with the site that shows it and its smaller size."""


def _backtest(command: Sequence[str], log: Path, *options: str | Path) -> tuple[float, Summary]:
    before = _children_seconds()
    done = subprocess.run(
        [*command, "backtest", log, *options, "--summary", "--json"], capture_output=True, text=True
    )
    if done.returncode:
        raise EdgeNeError(f"{' '.join(command)} has failed on {log}: {done.stderr.strip()}")
    return _children_seconds() - before, msgspec.json.decode(done.stdout, type=Summary)


def _children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _rules(test: Backtest) -> set[tuple[str, ...]]:
    return {(rule.body, *sorted(rule.names[1:])) for rule in test.engine.state.rules}


def _no_progress(stage: str, done: int, total: int) -> None:
    pass
