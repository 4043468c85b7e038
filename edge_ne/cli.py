"""The `edge-ne` command."""

import io
import logging
import sys
from importlib.metadata import version
from typing import Annotated

import typer
from threadpoolctl import threadpool_limits

from edge_ne.commands import (
    benchmark_device,
    benchmark_paper,
    benchmark_storage,
    control,
    daemon,
    doctor,
    export,
    fleet,
    incidents,
    learning,
    levels,
    preview,
    priors,
    reading,
    watches,
)
from edge_ne.commands.output import errors, say
from edge_ne.trainer.core.errors import EdgeNeError

app = typer.Typer(
    help="Learn what follows what from MQTT events, and alert when it does not come.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _print_version(asked: bool) -> None:
    if asked:
        say(f"edge-ne {version('edge-ne')}")
        raise typer.Exit


@app.callback()
def _options(
    _version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    pass


for commands in (
    daemon,
    learning,
    reading,
    preview,
    doctor,
    export,
    watches,
    levels,
    incidents,
    control,
    fleet,
    priors,
):
    app.add_typer(commands.app)

benchmark = typer.Typer(help="Measure accuracy, size and speed.", no_args_is_help=True)
for benchmarks in (benchmark_paper, benchmark_storage, benchmark_device, priors):
    benchmark.add_typer(benchmarks.benchmark)
app.add_typer(benchmark, name="benchmark")


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.basicConfig(format="%(message)s")
    # The large products run on ONNX Runtime. After each small one, NumPy's extra threads would only spin.
    threadpool_limits(1, "blas")
    try:
        app()
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except EdgeNeError as error:
        _fail(str(error))


def _fail(message: str) -> None:
    errors.print(f"error: {message}", soft_wrap=True)
    sys.exit(1)
