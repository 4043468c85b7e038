"""`doctor`."""

from pathlib import Path
from typing import Annotated

import typer
from rich.text import Text

from edge_ne.commands.options import ConfigOption, Notify, ProviderOption
from edge_ne.commands.output import AsJson, console, print_json, say

app = typer.Typer()

_STYLES = {"ok": "green", "skipped": "dim", "warning": "yellow", "failed": "bold red"}


@app.command()
def doctor(
    state: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The state folder, to check it and its disk.")
    ] = None,
    broker: Annotated[
        str | None, typer.Option(metavar="URL", help="A broker to test. By default the config's, or none.")
    ] = None,
    config: ConfigOption = None,
    provider: ProviderOption = None,
    notify: Notify = None,
    send_test: Annotated[bool, typer.Option("--send-test", help="Send each notify URL a test.")] = False,
    as_json: AsJson = False,
) -> None:
    """Check the runtime, provider, broker, clock and disk, and say how to fix what is wrong."""
    from edge_ne.edge.app.doctor import examine

    checks = []
    for check in examine(state, broker, config, provider, notify or (), send_test=send_test):
        checks.append(check)
        if not as_json:
            outcome = (f"{check.outcome:8}", _STYLES[check.outcome])
            console.print(Text.assemble(outcome, f"{check.name:9}{check.detail}"), soft_wrap=True)
            if check.fix:
                say(f"{'':17}fix: {check.fix}")
    passed = all(check.outcome != "failed" for check in checks)
    if as_json:
        print_json({"ok": passed, "checks": checks})
    raise typer.Exit(not passed)
