"""`edge-ne preview`."""

import math
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from edge_ne.commands.file_options import Presets, Timezone
from edge_ne.commands.options import ConfigOption, FileFlags, SiteOptions, Topics
from edge_ne.commands.output import AsJson, console, errors, print_json
from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.core.timetext import format_instant, parse_duration

if TYPE_CHECKING:
    from collections.abc import Iterable

    from edge_ne.firmware_bridge.preview import Step

app = typer.Typer()


@app.command()
def preview(
    capture: Annotated[
        Path | None,
        typer.Argument(help="What `mosquitto_sub -F %j` printed. Without it, listen to the broker."),
    ] = None,
    broker: Annotated[str | None, typer.Option(metavar="URL", help="The broker to listen to.")] = None,
    preset: Presets = None,
    topic: Topics = None,
    config: ConfigOption = None,
    timezone: Timezone = None,
    duration: Annotated[str | None, typer.Option(help="How long to listen, such as 30s.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show which message becomes which event, and why the others do not."""
    from edge_ne.firmware_bridge.mqtt.address import Address
    from edge_ne.firmware_bridge.mqtt.link import Link
    from edge_ne.firmware_bridge.preview import Preview

    settings, show = SiteOptions(config, timezone).load(), _print_events if as_json else _print_steps
    reader = Preview(FileFlags(preset, topic).options(settings))
    if capture and not broker:
        show(
            reader.of_capture(capture, lambda line, why: errors.print(f"line {line}: {why}", soft_wrap=True))
        )
    elif not capture and (url := broker or settings.broker):
        seconds = parse_duration(duration) if duration else math.inf
        with Link(Address.parse(url), reader.translator.filters) as link, suppress(KeyboardInterrupt):
            errors.print(
                f"Listening to {' '.join(link.filters)} on {link.address}. Ctrl-C stops.", soft_wrap=True
            )
            show(reader.of_broker(link, seconds))
    else:
        raise EdgeNeError("give either a capture from mosquitto_sub -F %j, or --broker mqtt://host")


def _print_events(steps: "Iterable[Step]") -> None:
    for step in steps:
        for event in step.reading.events:
            time = None if event.time is None else format_instant(event.time)
            print_json({"event": event.name, "time": time, "key": event.key})
            sys.stdout.flush()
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
