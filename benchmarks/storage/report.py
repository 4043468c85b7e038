"""The storage benchmark's results, where its curves cross, and its plot."""

from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec
import numpy as np
from rich.filesize import decimal

from edge_ne.benchmarks.plots import panels
from edge_ne.benchmarks.storage.truth import Marks
from edge_ne.trainer.core.settings import Settings

FORMULA_CT, FORMULA_NE = "S(CT), formula", "S(NE), formula"
TABLE, LOG = "pair and lag table", "compressed log"
STATE, MEMORY = "state on disk", "state in memory"


class Row(msgspec.Struct, frozen=True):
    """`ratio` is S(CT) over `bytes`, as in the paper, and `log_ratio` the compressed log over `bytes`."""

    method: str
    formula: bool
    bytes: int
    ratio: float
    log_ratio: float
    accuracy: Marks


class Point(msgspec.Struct, frozen=True):
    """The sizes for a part of the stream that spans so many `seconds`."""

    events: int
    types: int
    seconds: float
    bytes: dict[str, int]


class Win(msgspec.Struct, frozen=True):
    """From where `method` stays smaller than `rival`, or None if it is larger on the whole stream.

    Attributes:
        events_a_type: As history grows. Read off the log-log line between two measured points.
        types: As types are added, likewise.
    """

    method: str
    rival: str
    events_a_type: float | None
    types: float | None


class Report(msgspec.Struct, frozen=True, kw_only=True):
    """Accuracy is over `pairs` pairs, of which `valid` are so by exact counting.

    The state and the files are marked on their vectors alone. Each also holds the rules: see `by_rules`.
    """

    data: str
    events: int
    types: int
    rules: int
    settings: Settings
    keep: int
    name_bytes: int
    pairs: int
    valid: int
    rows: list[Row]
    by_rules: Marks
    by_history: list[Point]
    by_types: list[Point]
    wins: list[Win]


def crossing(places: Sequence[float], ratios: Sequence[float]) -> float | None:
    """The place from which a ratio stays under 1. If it always is, that is the first place.

    >>> crossing([10, 1000], [2, 0.5]), crossing([10, 1000], [0.5, 2]), crossing([10, 1000], [0.9, 0.5])
    (100.0, None, 10)
    """
    if not ratios or ratios[-1] >= 1:
        return None
    last = max((index for index, ratio in enumerate(ratios) if ratio >= 1), default=None)
    if last is None:
        return places[0]
    share = np.log(ratios[last]) / np.log(ratios[last] / ratios[last + 1])
    return round(float(places[last] * (places[last + 1] / places[last]) ** share), 1)


def wins(by_history: list[Point], by_types: list[Point]) -> list[Win]:
    def start(points: list[Point], method: str, rival: str) -> float | None:
        both = [point for point in points if rival in point.bytes]
        places = [point.events / point.types if points is by_history else point.types for point in both]
        return crossing(places, [point.bytes[method] / point.bytes[rival] for point in both])

    return [
        Win(method, rival, start(by_history, method, rival), start(by_types, method, rival))
        for method in curves(by_history)
        if method not in (TABLE, LOG)
        for rival in (LOG, TABLE)
        if rival in by_history[-1].bytes
    ]


def curves(points: list[Point]) -> list[str]:
    """The stored forms that were measured on parts of the stream."""
    return [
        method
        for point in points[:1]
        for method in point.bytes
        if method not in (FORMULA_CT, FORMULA_NE, MEMORY)
    ]


def plot_storage(report: Report, path: Path) -> None:
    series: list[tuple[list[Point], str, Callable[[Point], float]]] = [
        (report.by_history, "Events a type, as history grows", lambda point: point.events / point.types),
        (report.by_types, "Types, over the whole history", lambda point: point.types),
    ]
    series = [each for each in series if each[0]]
    built = [row.method for row in report.rows if not row.formula]
    colours = {method: f"C{index}" for index, method in enumerate(built)}
    with panels(path, 1 + len(series)) as (totals, *others):
        methods, sizes = [row.method for row in report.rows], [row.bytes for row in report.rows]
        bars = totals.barh(methods, sizes, color=[colours.get(method, "0.8") for method in methods], log=True)
        totals.bar_label(bars, [decimal(size) for size in sizes], padding=3, fontsize=8)
        totals.set(title=report.data.replace("$", r"\$"), xlabel="Bytes, names included")
        totals.set_xlim(min(sizes) / 3, max(sizes) * 300)
        totals.invert_yaxis()
        for axes, (points, meaning, place) in zip(others, series, strict=True):
            for method in curves(points):
                line = [(place(point), point.bytes[method]) for point in points if method in point.bytes]
                style = "s--" if method in (TABLE, LOG) else "o-"
                axes.loglog(
                    *zip(*line, strict=True), style, color=colours.get(method), label=method, markersize=4
                )
            axes.set(xlabel=meaning, ylabel="Bytes")
            axes.set_xticks([place(point) for point in points], [f"{place(point):,.0f}" for point in points])
            axes.set_xticks([], minor=True)
        if others:
            others[-1].legend(fontsize=8, frameon=False)
