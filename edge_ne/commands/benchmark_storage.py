"""`benchmark storage`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.filesize import decimal
from rich.table import Column, Table
from rich.text import Text

from edge_ne.commands.options import FileFlags, SiteOptions, grouped
from edge_ne.commands.output import AsJson, Plot, console, errors, print_json, say
from edge_ne.trainer.core.timetext import say_duration

if TYPE_CHECKING:
    from edge_ne.benchmarks.storage.report import Report
    from edge_ne.benchmarks.storage.truth import Marks

benchmark = typer.Typer()

_SIMULATION = "Without data"


@benchmark.command()
@grouped
def storage(
    site: SiteOptions,
    files: FileFlags,
    data: Annotated[
        Path | None, typer.Argument(help="A log, or a knowledge graph's folder. By default, a simulation.")
    ] = None,
    types: Annotated[int, typer.Option(min=2, help="Busy types.", rich_help_panel=_SIMULATION)] = 50,
    days: Annotated[int, typer.Option(min=1, help="Days of history.", rich_help_panel=_SIMULATION)] = 500,
    growth: Annotated[bool, typer.Option(help="Also measure with less history and with fewer types.")] = True,
    rules: Annotated[
        bool, typer.Option(help="Find and store the rules, which is slow on a large graph.")
    ] = True,
    plot: Plot = None,
    as_json: AsJson = False,
) -> None:
    """Compare the size and accuracy of the state and the model file with exact counting."""
    from edge_ne.benchmarks.paper.knowledge_graph import read_graph
    from edge_ne.benchmarks.storage.report import plot_storage
    from edge_ne.benchmarks.storage.sizes import Scope, run_storage
    from edge_ne.benchmarks.storage.streams import from_events, from_graph, simulated
    from edge_ne.edge.offline.logs import LogReader
    from edge_ne.trainer.core.settings import Settings

    config = site.load()
    settings = Settings(**config.learning.given())
    with errors.status("Reading") as status:
        graph = read_graph(data) if data and data.is_dir() else None
        if graph:
            stream = from_graph(graph, settings.dim)
        elif data:
            stream = from_events(
                str(data), settings, LogReader(files.options(config)).read([data], lambda *_: None)
            )
        else:
            stream = simulated(settings, types, days)
        report = run_storage(
            stream, graph, Scope(config.limits.keep, growth, rules), lambda doing: status.update(Text(doing))
        )
    if as_json:
        print_json(report)
    else:
        _print_sizes(report)
        _print_growth(report)
    if plot:
        plot_storage(report, plot)


def _table(first: str, *figures: str) -> Table:
    return Table(first, *(Column(figure, justify="right") for figure in figures), box=None, pad_edge=False)


def _spelled(marks: "Marks") -> list[str]:
    return ["–" if mark is None else f"{mark:.3f}" for mark in (marks.f1, marks.r, marks.follows_f1)]


def _print_sizes(report: "Report") -> None:
    from edge_ne.benchmarks.storage.report import TABLE

    say(f"{report.data}: {report.events:,} events of {report.types:,} types, {report.rules:,} rules\n")
    table = _table("", "Size", "S(CT) ÷ size", "Log ÷ size", "F1", "r", "Follows")
    for row in report.rows:
        ratios = (f"{ratio:,.0f}" if ratio >= 100 else f"{ratio:.3g}" for ratio in (row.ratio, row.log_ratio))
        table.add_row(row.method, decimal(row.bytes), *ratios, *_spelled(row.accuracy))
    table.add_row("the rules in each", "", "", "", *_spelled(report.by_rules))
    console.print(table)
    say(f"\nEvery size includes the names, which take {decimal(report.name_bytes)} when packed.")
    say(
        f"F1 and r are against exact counting of {report.pairs:,} pairs, of which {report.valid:,} are valid."
    )
    say("Follows is the F1 of `follows` on a log, against the pairs that are rules.")
    say("The state and the files are marked on their vectors. The last line marks the rules that they hold.")
    if all(row.method != TABLE for row in report.rows):
        say(f"The {TABLE} was not built: it would be empty, or take too long to count.")


def _print_growth(report: "Report") -> None:
    from edge_ne.benchmarks.storage.report import curves

    spans = [say_duration(point.seconds) for point in report.by_history]
    counts = [f"{point.types:,}" for point in report.by_types]
    for title, heads, points in (("History", spans, report.by_history), ("Types", counts, report.by_types)):
        if points:
            table = _table(title, *heads)
            for method in curves(points):
                table.add_row(
                    method, *(decimal(each.bytes[method]) if method in each.bytes else "–" for each in points)
                )
            console.print("", table)
    if report.wins:
        table = _table("Smaller", "than the", "from events a type", "from types")
        for win in report.wins:
            starts = (
                "not here" if start is None else f"{start:,.0f}" for start in (win.events_a_type, win.types)
            )
            table.add_row(win.method, win.rival, *starts)
        console.print("", table)
