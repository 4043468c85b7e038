"""What the commands print with."""

import sys
from typing import Annotated

import msgspec
import typer
from rich.console import Console

# Without markup and emoji codes, an event named `[red]` or `a:b:c` is printed as it is.
console = Console(markup=False, highlight=False, emoji=False)
errors = Console(markup=False, highlight=False, emoji=False, stderr=True)

AsJson = Annotated[bool, typer.Option("--json", help="Print only JSON on standard output.")]


def print_json(value: object) -> None:
    """Print one line of JSON."""
    sys.stdout.write(msgspec.json.encode(value).decode() + "\n")
