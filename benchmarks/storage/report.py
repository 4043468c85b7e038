"""The storage benchmark's results, what they come to, and their plot."""

from collections.abc import Iterator
from pathlib import Path

import msgspec
from rich.filesize import decimal

from edge_ne.benchmarks.plots import panels
from edge_ne.benchmarks.storage.truth import Marks
from edge_ne.trainer.core.settings import Settings

MODEL, TABLE, INDEX, LOG = "model", "table of counts", "index of times", "compressed log"
RIVALS = MODEL, TABLE, INDEX, LOG
FORMULA_CT, FORMULA_NE = "S(CT), formula", "S(NE), formula"
STATE, MEMORY = "state on disk", "state in memory"


class Row(msgspec.Struct, frozen=True):
    """`query_seconds` is the median processor time to answer for one pair."""

    method: str
    bytes: int
    accuracy: Marks = Marks()
    query_seconds: float | None = None


class Point(msgspec.Struct, frozen=True):
    """The rivals on the first so many events of a stream."""

    events: int
    types: int
    rows: list[Row]


class Report(msgspec.Struct, frozen=True, kw_only=True):
    """Accuracy is over `pairs` pairs, of which `valid` are so by exact counting.

    Attributes:
        rows: The rivals, and then the other forms.
        by_rules: The accuracy of the rules alone. The state and the models are marked on their vectors.
        growth: For the data, and for a busy site if the data is not one, ever more of its events.
    """

    data: str
    events: int
    types: int
    rules: int
    settings: Settings
    keep: int
    pairs: int
    valid: int
    rows: list[Row]
    by_rules: Marks
    growth: dict[str, list[Point]]


def verdicts(rows: list[Row]) -> Iterator[str]:
    """Who wins, on each count.

    >>> list(verdicts([Row(MODEL, 9, Marks(f1=0.9), 0.001), Row(LOG, 5, Marks(f1=1.0), 0.002)]))
    ['The compressed log is the smallest.', 'The model is the quickest.', 'Counting is the more accurate.']
    """
    rivals = [row for row in rows if row.method in RIVALS]
    yield f"The {min(rivals, key=lambda row: row.bytes).method} is the smallest."
    if timed := [row for row in rivals if row.query_seconds is not None]:
        yield f"The {min(timed, key=lambda row: row.query_seconds or 0).method} is the quickest."
    model, *counting = (row.accuracy.f1 or 0 for row in rivals)
    if model < max(counting):
        yield "Counting is the more accurate."


def plot_storage(report: Report, path: Path) -> None:
    with panels(path, max(1, len(report.growth))) as row:
        if not report.growth:
            rivals = [each for each in report.rows if each.method in RIVALS]
            bars = row[0].barh([each.method for each in rivals], [each.bytes for each in rivals])
            row[0].bar_label(bars, [decimal(each.bytes) for each in rivals], padding=3)
            row[0].set(title=_plain(report.data), xlabel="Bytes")
        for axes, (data, points) in zip(row, report.growth.items(), strict=False):
            for colour, method in enumerate(RIVALS):
                line = [
                    (point.events, each.bytes)
                    for point in points
                    for each in point.rows
                    if each.method == method
                ]
                if line:
                    style = "o-" if method == MODEL else "s--"
                    axes.loglog(
                        *zip(*line, strict=True), style, color=f"C{colour}", label=method, markersize=4
                    )
            axes.set(title=_plain(data), xlabel="Events", ylabel="Bytes")
            axes.legend(frameon=False)


def _plain(title: str) -> str:
    return title.replace("$", r"\$")
