"""What the commands print with."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import msgspec
import typer
from rich.console import Console

# Without markup and emoji codes, an event named `[red]` or `a:b:c` is printed as it is.
console = Console(markup=False, highlight=False, emoji=False)
errors = Console(markup=False, highlight=False, emoji=False, stderr=True)

AsJson = Annotated[bool, typer.Option("--json", help="Print only JSON on standard output.")]
Plot = Annotated[Path | None, typer.Option("--plot", help="Draw the results in this .png, .svg or .pdf.")]


def print_json(value: object) -> None:
    """Print one line of JSON, which is UTF-8 in any locale."""
    sys.stdout.flush()
    sys.stdout.buffer.write(msgspec.json.encode(value) + b"\n")


def say(text: str, style: str | None = None) -> None:
    """Print a line whole, however narrow the terminal."""
    console.print(text, style=style, soft_wrap=True)


def print_table(rows: Sequence[msgspec.Struct]) -> None:
    """Print records of one kind under the names of their fields."""
    from rich.table import Table

    if rows:
        table = Table(*(name.replace("_", " ") for name in rows[0].__struct_fields__), box=None)
        for row in rows:
            table.add_row(*map(cell, msgspec.structs.astuple(row)))
        console.print(table)


def cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return f"{value:,}" if isinstance(value, int) else str(value)


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int], None]]:
    """A bar on standard error, to be told the name of a stage, the steps done and the steps in all."""
    from rich import progress

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        *progress.Progress.get_default_columns()[1:],
    )
    with progress.Progress(
        *columns, console=errors, transient=True, redirect_stdout=False, disable=not errors.is_terminal
    ) as bar:
        task = bar.add_task("Starting", total=None)
        yield lambda stage, done, total: bar.update(task, description=stage, completed=done, total=total)
