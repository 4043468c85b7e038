"""How well rules are found and missing events caught, where the truth is known."""

import csv
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import msgspec

from edge_ne.benchmarks.discovery.scenarios import Background, Scenario
from edge_ne.benchmarks.plots import panels
from edge_ne.edge.app.simulation import simulate
from edge_ne.edge.config import Config
from edge_ne.edge.offline.backtest import Backtest
from edge_ne.edge.offline.logs import LogReader
from edge_ne.firmware_bridge.files.options import FileOptions
from edge_ne.learner import Learner
from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.core.events import Event
from edge_ne.trainer.core.timetext import format_instant


class Planted(msgspec.Struct):
    """One seed on one log.

    Attributes:
        recall: The share of planted rules found, at a lag within 15% (40% for broad ones).
        withheld: Heads that were taken out. `caught` is how many of them raised an alert.
        false_alerts: Other alerts on the planted pairs.
        other_alerts_a_day: Overdue alerts on the log's own types.
    """

    data: str
    seed: int
    recall: float
    false_rules: int
    withheld: int
    caught: int
    false_alerts: int
    other_alerts_a_day: float


class Graph(msgspec.Struct):
    """Rules taken as the edges of a cause graph. `every_pair_f1` is what listing all pairs scores."""

    data: str
    edges: int
    found: int
    precision: float
    recall: float
    f1: float
    every_pair_f1: float


class Report(msgspec.Struct):
    planted: list[Planted] = []
    graphs: list[Graph] = []


def run_discovery(sources: Sequence[Path], seeds: int, doing: Callable[[str], None]) -> Report:
    """Each source is a log, or a folder with `events.csv[.gz]`. One with `true_edges.csv` is a graph."""
    report = Report()
    for name, events, truth in map(_read, sources) if sources else [("simulated", simulate(2e9, 30), None)]:
        if truth:
            doing(name)
            report.graphs.append(_score_graph(name, events, truth))
            continue
        background = Background(events)
        for seed in range(1, seeds + 1):
            doing(f"{name}, seed {seed}")
            recall, false_rules = _score_rules(background.with_followers(seed))
            alerts = _score_alerts(background.with_failures(seed))
            report.planted.append(Planted(name, seed, recall, false_rules, *alerts))
    return report


def plot_discovery(report: Report, path: Path) -> None:
    with panels(path, 2) as (planted, graphs):
        planted.barh(
            [f"{row.data}, {row.seed}" for row in report.planted], [row.recall for row in report.planted]
        )
        planted.set(title="Planted rules found", xlim=(0, 1))
        names = [row.data for row in report.graphs]
        graphs.barh(names, [row.f1 for row in report.graphs], -0.4, align="edge", label="edge-ne")
        graphs.barh(
            names, [row.every_pair_f1 for row in report.graphs], 0.4, align="edge", label="every pair"
        )
        graphs.set(title="F1 on cause graphs", xlim=(0, 1))
        graphs.legend()


def _read(source: Path) -> tuple[str, list[Event], set[tuple[str, str]] | None]:
    logs = sorted(source.glob("events.csv*"))[:1] if source.is_dir() else [source]
    if not logs:
        raise EdgeNeError(f"{source} holds no events.csv or events.csv.gz")
    truth = None
    if (edges := source / "true_edges.csv").is_file():
        _, *rows = csv.reader(edges.read_text(encoding="utf-8-sig").splitlines())
        truth = {(row[0], row[1]) for row in rows if len(row) == 2}
    return source.resolve().name, LogReader(FileOptions()).read(logs, lambda *_: None), truth


def _lags(events: Iterable[Event]) -> dict[tuple[str, str], float]:
    learner = Learner()
    learner.learn_many(events)
    return {(rule.body, rule.head): rule.lag for rule in learner.rules()}


def _score_rules(scenario: Scenario) -> tuple[float, int]:
    found = _lags(scenario.events())
    right = sum(
        abs(found.get(pair, 0) / lag - 1) <= (0.4 if pair[1] in scenario.broad else 0.15)
        for pair, lag in scenario.lags.items()
    )
    return right / len(scenario.lags), sum(
        scenario.shifts[body] != scenario.shifts[head] for body, head in found
    )


def _score_alerts(scenario: Scenario) -> tuple[int, int, int, float]:
    test = Backtest(Config())
    overdue = [alert for alert in test.run(scenario.events()) if alert.kind == "overdue"]
    planted = [(alert.head, alert.body_time) for alert in overdue if alert.head in scenario.withheld]
    withheld = {
        (head, format_instant(round(time, 3)))
        for head, times in scenario.withheld.items()
        for time in times.tolist()
    }
    caught = len(withheld & set(planted))
    return len(withheld), caught, len(planted) - caught, (len(overdue) - len(planted)) / test.summary().days


def _score_graph(name: str, events: list[Event], truth: set[tuple[str, str]]) -> Graph:
    found, types = _lags(events).keys(), len({event.name for event in events})
    right = len(found & truth)
    f1, every_pair = (
        2 * right / (len(found) + len(truth)),
        2 * len(truth) / (types * (types - 1) + len(truth)),
    )
    return Graph(name, len(truth), len(found), right / max(len(found), 1), right / len(truth), f1, every_pair)
