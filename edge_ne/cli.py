"""The `edge-ne` command."""

import sys

import typer

from edge_ne.commands.output import errors
from trainer.errors import EdgeNeError

app = typer.Typer(
    help="Learn what follows what from MQTT events, and alert when it does not come.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
benchmark = typer.Typer(help="Measure accuracy, size and speed.", no_args_is_help=True)
app.add_typer(benchmark, name="benchmark")


def main() -> None:
    try:
        app()
    except (EdgeNeError, OSError) as error:
        errors.print(f"error: {error}", soft_wrap=True)
        sys.exit(1)
