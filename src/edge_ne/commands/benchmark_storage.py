"""`benchmark storage`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.filesize import decimal
from rich.table import Column, Table
from rich.text import Text

from edge_ne.commands.options import FileFlags, SiteOptions, grouped
from edge_ne.commands.output import AsJson, Plot, console, errors, print_json, say

if TYPE_CHECKING:
    from edge_ne.benchmarks.storage.report import Report, Row

benchmark = typer.Typer()

_SIMULATION = "The simulated busy site"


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
    growth: Annotated[bool, typer.Option(help="Also measure with fewer events, and on a busy site.")] = True,
    rules: Annotated[
        bool, typer.Option(help="Find and store the rules, which is slow on a large graph.")
    ] = True,
    plot: Plot = None,
    as_json: AsJson = False,
) -> None:
    """Compare the model's size, accuracy and speed with exact counting."""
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
        scope = Scope(
            config.limits.keep, growth, rules, simulated(settings, types, days) if data and growth else None
        )
        report = run_storage(stream, graph, scope, lambda doing: status.update(Text(doing)))
    if as_json:
        print_json(report)
    else:
        _print_sizes(report)
        _print_growth(report)
    if plot:
        plot_storage(report, plot)


def _table(first: str, *figures: str) -> Table:
    return Table(first, *(Column(figure, justify="right") for figure in figures), box=None, pad_edge=False)


def _share(mark: float | None) -> str:
    return "–" if mark is None else f"{mark:.3f}"


def _query_time(row: "Row") -> str:
    return f"{1000 * (row.query_seconds or 0):,.2f} ms"


def _print_sizes(report: "Report") -> None:
    from edge_ne.benchmarks.storage.report import FORMULA_CT, RIVALS, TABLE, verdicts

    say(f"{report.data}: {report.events:,} events of {report.types:,} types\n")
    table = _table("", "Size", "F1", "A query")
    for row in (row for row in report.rows if row.method in RIVALS):
        table.add_row(row.method, decimal(row.bytes), _share(row.accuracy.f1), _query_time(row))
    console.print(table, "")
    say(" ".join(verdicts(report.rows)))
    say(f"F1 is against exact counting of {report.pairs:,} pairs, of which {report.valid:,} are valid.")
    sizes = {row.method: row.bytes for row in report.rows}
    if TABLE not in sizes:
        say(f"The {TABLE} was not built: it would be empty, or take too long to count.")

    table = _table("In full", "Size", "S(CT) ÷ size", "F1", "r", "Follows")
    lines = [
        (row.method, decimal(row.bytes), f"{sizes[FORMULA_CT] / row.bytes:,.0f}", row.accuracy)
        for row in report.rows
    ]
    if report.rules:
        lines.append((f"the {report.rules:,} rules alone", "", "", report.by_rules))
    for *cells, marks in lines:
        table.add_row(*cells, *map(_share, (marks.f1, marks.r, marks.follows_f1)))
    console.print("", table, "")
    say("Follows is the F1 of `follows` on a log, against the pairs that are rules.")


def _print_growth(report: "Report") -> None:
    from edge_ne.benchmarks.storage.report import RIVALS

    for data, points in report.growth.items():
        say(f"\nSize and time for a query as the events grow, on {data}")
        table = _table("Events", *(f"{point.events:,}" for point in points))
        for method in RIVALS:
            rows = [next((row for row in point.rows if row.method == method), None) for point in points]
            table.add_row(
                method, *(f"{decimal(row.bytes)}\n{_query_time(row)}" if row else "–" for row in rows)
            )
        console.print(table)
