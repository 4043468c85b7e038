"""Alerts on logs whose cycles, blocks or runs have been labelled good or faulty, beside a plain baseline.

A folder holds `events.csv` (plain or gzipped) and `cases.csv`, whose columns are `case`, `start`, `end` and
`label`. What is normal is frozen at the end of the last `known_good` case.
"""

import csv
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import timezone
from pathlib import Path
from typing import Literal

import msgspec

from edge_ne.edge.config import Config
from edge_ne.edge.offline.backtest import Backtest
from edge_ne.edge.offline.logs import LogReader, Progress, counted
from edge_ne.firmware_bridge.files.options import FileOptions
from edge_ne.firmware_bridge.instants import parse_instant
from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.core.events import Event

_ROUNDING = 0.002  # seconds


class _Case(msgspec.Struct):
    case: str
    start: float
    end: float
    label: Literal["known_good", "good", "faulty", "unscored"]


class Detection(msgspec.Struct):
    """`caught` is of the faulty cases, and `flagged` of the good ones."""

    log: str
    method: str
    caught: int
    faulty: int
    flagged: int
    good: int


class _Cases:
    def __init__(self, path: Path) -> None:
        try:
            rows = list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))
            self.all = sorted(msgspec.convert(rows, list[_Case], strict=False), key=lambda case: case.start)
        except (msgspec.ValidationError, UnicodeDecodeError, csv.Error) as error:
            raise EdgeNeError(f"{path} is not a table of case, start, end and label: {error}") from None
        self.known = [case for case in self.all if case.label == "known_good"]
        if not self.known:
            raise EdgeNeError(f"{path} has no known_good case to learn from")
        self._starts = [case.start for case in self.all]

    def of(self, key: str | None, time: float) -> str:
        return key or self.all[max(bisect_right(self._starts, time + _ROUNDING) - 1, 0)].case

    def score(self, log: str, method: str, flagged: set[str]) -> Detection:
        totals, hits = (
            Counter(case.label for case in self.all),
            Counter(case.label for case in self.all if case.case in flagged),
        )
        return Detection(log, method, hits["faulty"], totals["faulty"], hits["good"], totals["good"])


def run_detection(folders: Iterable[Path], progress: Progress, *, freeze: bool = True) -> list[Detection]:
    rows: list[Detection] = []
    for folder in folders:
        if not (logs := sorted(folder.glob("events.csv*"))):
            raise EdgeNeError(f"{folder} has no events.csv")
        cases, name = _Cases(folder / "cases.csv"), folder.resolve().name
        events = LogReader(FileOptions()).read(logs[:1], progress)
        test = Backtest(Config(), freeze_at=max(case.end for case in cases.known) if freeze else None)
        flagged = {
            cases.of(alert.key, parse_instant(alert.body_time or alert.time, timezone.utc))
            for alert in test.run(counted(events, name, progress))
            if not alert.resolves
        }
        rows += (
            cases.score(name, "edge-ne", flagged),
            cases.score(name, "count ranges", _by_counts(events, cases)),
        )
    return rows


def _by_counts(events: Sequence[Event], cases: _Cases) -> set[str]:
    """The cases that hold more or fewer of some type than any known good one."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for event in events:
        counts[cases.of(event.key, event.time or 0)][event.name] += 1
    known = {
        name: [counts[case.case][name] for case in cases.known] for name in {each.name for each in events}
    }
    ranges = {name: range(min(each), max(each) + 1) for name, each in known.items()}
    return {
        case.case
        for case in cases.all
        if any(counts[case.case][name] not in each for name, each in ranges.items())
    }
