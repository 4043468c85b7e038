"""`edge-ne preview`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from edge_ne.commands.file_options import Presets, Timezone, parse_zone
from edge_ne.commands.output import AsJson, console, errors, print_json
from trainer.timetext import format_instant

if TYPE_CHECKING:
    from collections.abc import Iterable

    from firmware_bridge.preview import Step

app = typer.Typer()


@app.command()
def preview(
    capture: Annotated[Path, typer.Argument(help="What `mosquitto_sub -F %j` printed.")],
    preset: Presets = None,
    topic: Annotated[list[str] | None, typer.Option(metavar="FILTER", help="A topic filter to read.")] = None,
    timezone: Timezone = None,
    as_json: AsJson = False,
) -> None:
    """Show which message becomes which event, and why the others do not."""
    from firmware_bridge.file_options import FileOptions
    from firmware_bridge.preview import Preview

    options = FileOptions(zone=parse_zone(timezone), topics=topic or (), presets=preset or ())
    steps = Preview(options).of_capture(
        capture, lambda line, why: errors.print(f"line {line}: {why}", soft_wrap=True)
    )
    (_print_events if as_json else _print_steps)(steps)


def _print_events(steps: "Iterable[Step]") -> None:
    for step in steps:
        for event in step.reading.events:
            time = None if event.time is None else format_instant(event.time)
            print_json({"event": event.name, "time": time, "key": event.key})
        for cause in step.reading.rejected:
            errors.print(f"rejected: {step.heading()}: {cause}", soft_wrap=True)


def _print_steps(steps: "Iterable[Step]") -> None:
    styles = {"event": "bold green", "online": "cyan", "offline": "cyan", "rejected": "red", "nothing": "dim"}
    counts = dict.fromkeys(("event", "nothing", "rejected"), 0)
    for step in steps:
        console.print(step.heading(), soft_wrap=True)
        for kind, text in step.outcomes():
            console.print(f"  {kind:<8}  {text}", style=styles[kind], soft_wrap=True)
            counts[kind] = counts.get(kind, 0) + 1
    console.print("\nEvents: {event:,}   Ignored: {nothing:,}   Rejected: {rejected:,}".format(**counts))
