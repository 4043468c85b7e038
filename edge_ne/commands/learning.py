"""`train` and `backtest`."""

from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from edge_ne.benchmarks.paper.setup import Method
from edge_ne.commands.options import (
    Budget,
    FileFlags,
    Grace,
    GradientOptions,
    SiteOptions,
    StateOption,
    grouped,
)
from edge_ne.commands.output import AsJson, console, print_json, progress_bar, say
from edge_ne.trainer.gradient.recipe import Recipe

if TYPE_CHECKING:
    from edge_ne.edge.engine.engine import Engine
    from edge_ne.edge.offline.backtest import Summary
    from edge_ne.edge.offline.logs import Progress

app = typer.Typer()

Logs = Annotated[
    list[Path], typer.Argument(metavar="FILE...", help="Logs: CSV or JSON Lines, plain or gzipped.")
]


def _fitting(recipe: Recipe, progress: "Progress") -> "Callable[[Path, Engine], None]":
    from edge_ne.edge.offline.fit import install_fit
    from edge_ne.trainer.gradient.fitting import fit

    epochs = count(1)

    def finish(models: Path, engine: "Engine") -> None:
        fitted = fit(
            engine.state.knowledge, recipe, lambda _: progress("Fitting", next(epochs), recipe.epochs)
        )
        install_fit(models, engine, fitted.table)

    return finish


@app.command()
@grouped
def train(
    logs: Logs,
    state: StateOption,
    site: SiteOptions,
    files: FileFlags,
    gradient: GradientOptions,
    method: Annotated[
        Method, typer.Option(help="Running sums, or the paper's gradient descent, which needs torch.")
    ] = Method.SUMS,
    as_json: AsJson = False,
) -> None:
    """Learn from files, into the state that `serve` uses."""
    from edge_ne.edge.offline.train import train as learn

    config = site.load()
    with progress_bar() as progress:
        finish = _fitting(gradient.recipe(), progress) if method is Method.GRADIENT else None
        trained = learn(logs, state, config, files.options(config), progress, finish)
    if as_json:
        print_json(trained)
        return
    repeats = f" and skipped {trained.repeats:,} repeats" * bool(trained.repeats)
    say(f"Learned {trained.learned:,} events{repeats}.")
    say(f"{state} holds {trained.events:,} events of {trained.types:,} types, and {trained.rules:,} rules.")


@app.command()
@grouped
def backtest(
    logs: Logs,
    site: SiteOptions,
    files: FileFlags,
    budget: Budget = None,
    grace: Grace = None,
    summary: Annotated[
        bool, typer.Option("--summary", help="Print the figures alone, with no alerts.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Learn and alert through a log in event time, as the daemon would have."""
    from edge_ne.edge.offline.backtest import Backtest
    from edge_ne.edge.offline.logs import LogReader, counted

    config = site.load(budget, grace)
    test = Backtest(config)
    with progress_bar() as progress:
        events = LogReader(files.options(config)).read_entries(logs, progress)
        alerts = list(test.run(counted(events, "Replaying", progress)))
    for alert in [] if summary else alerts:
        if as_json:
            print_json(alert)
        else:
            say(f"{alert.time[:19]}Z  {alert.kind:<12}  {alert.message}")
    if not as_json:
        _print_summary(test.summary())
    elif summary:
        print_json(test.summary())


def _print_summary(summary: "Summary") -> None:
    from rich.table import Table

    say(f"\n{summary.events:,} events on {summary.days:,} days gave {summary.rules:,} rules.")
    others = "".join(
        f"; {count:,} {kind}" for kind, count in sorted(summary.alerts.items()) if kind != "overdue"
    )
    say(f"{summary.overdue_a_day:.2f} overdue alerts a day{others}.")
    if summary.calibration_error is None:
        return
    table = Table("Probability", "Expectations", "Predicted", "Came", box=None)
    for row in summary.calibration:
        table.add_row(
            f"{row.low:.0%} to {row.high:.0%}",
            f"{row.expectations:,}",
            f"{row.predicted:.1%}",
            f"{row.observed:.1%}",
        )
    console.print("", table)
    say(f"Calibration error: {summary.calibration_error:.3f}")
