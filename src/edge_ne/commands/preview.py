"""`edge-ne preview`."""

import math
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from edge_ne.commands.file_options import Timezone
from edge_ne.commands.levels import print_levels
from edge_ne.commands.options import ConfigOption, FileFlags, SiteOptions, grouped
from edge_ne.commands.output import AsJson, console, errors, print_json, say
from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.core.timetext import format_instant, parse_duration

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from edge_ne.firmware_bridge.preview import Preview, Step

app = typer.Typer()

_STYLES = {"event": "bold green", "rejected": "red", "nothing": "dim"}
_SHOWN_NAMES = 40


@app.command()
@grouped
def preview(
    files: FileFlags,
    capture: Annotated[
        Path | None,
        typer.Argument(
            metavar="[FILE]", help="Any file that `train` reads. Without it, listen to the broker."
        ),
    ] = None,
    broker: Annotated[str | None, typer.Option(metavar="URL", help="The broker to listen to.")] = None,
    config: ConfigOption = None,
    timezone: Timezone = None,
    duration: Annotated[str | None, typer.Option(help="How long to listen, such as 30s.")] = None,
    print_config: Annotated[
        bool, typer.Option("--print-config", help="Print the publishers that auto finds, as a config.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Show which message or row becomes which event, and why other messages do not."""
    from edge_ne.firmware_bridge.preview import Preview

    settings = SiteOptions(config, timezone).load()
    files.preset = files.preset or (["auto"] if print_config else None)
    reader = Preview(files.options(settings))
    if capture and not broker:
        steps = reader.of_file(capture, lambda line, why: errors.print(f"line {line}: {why}", soft_wrap=True))
    elif not capture and (url := broker or settings.broker):
        steps = _listen(reader, url, parse_duration(duration) if duration else math.inf)
    else:
        raise EdgeNeError(
            "give either a file, such as a capture from mosquitto_sub -F %j, or --broker mqtt://host"
        )
    if print_config:
        with suppress(KeyboardInterrupt):
            for _ in steps:
                pass
        sys.stdout.write(reader.found_config())
    elif as_json:
        _print_events(steps)
    else:
        _print_steps(steps, reader)


def _listen(reader: "Preview", url: str, seconds: float) -> "Iterator[Step]":
    from edge_ne.firmware_bridge.mqtt.address import Address
    from edge_ne.firmware_bridge.mqtt.connection import Connection

    with Connection(Address.parse(url), reader.translator.filters) as connection:
        errors.print(
            f"Listening to {' '.join(connection.filters)} on {connection.address}. Ctrl-C stops.",
            soft_wrap=True,
        )
        yield from reader.of_broker(connection, seconds)


def _print_events(steps: "Iterable[Step]") -> None:
    with suppress(KeyboardInterrupt):
        for step in steps:
            for event in step.reading.events:
                time = None if event.time is None else format_instant(event.time)
                print_json({"event": event.name, "time": time, "key": event.key})
                sys.stdout.flush()
            for cause in step.reading.rejected:
                errors.print(f"rejected: {step.heading()}: {cause}", soft_wrap=True)


def _print_steps(steps: "Iterable[Step]", reader: "Preview") -> None:
    counts: Counter[str] = Counter()
    with suppress(KeyboardInterrupt):
        for step in steps:
            if not reader.is_table:
                console.print(step.heading(), soft_wrap=True)
            for kind, text in step.outcomes():
                counts[kind] += 1
                if reader.is_table:  # There may be millions, and styling each is slow.
                    sys.stdout.write(f"{kind:<8}  {text}\n")
                else:
                    console.print(f"  {kind:<8}  {text}", style=_STYLES.get(kind, "cyan"), soft_wrap=True)
    _print_findings(reader)
    rest = f"   Ignored: {counts['nothing']:,}   Rejected: {counts['rejected']:,}" * (not reader.is_table)
    say(f"\nEvents: {counts['event']:,}{rest}")


def _print_findings(reader: "Preview") -> None:
    if reader.publishers:
        say("\nPublishers found, which --print-config prints as a config:")
        for (preset, base), count in sorted(reader.publishers.items()):
            say(f"  {preset:<14} {count:>7,} messages under {base}")
    if reader.gauges.levels:
        say("\nLevels found:")
        print_levels(reader.gauges.levels)
    if undecided := reader.gauges.undecided():
        more = f" and {len(undecided) - _SHOWN_NAMES:,} more" * (len(undecided) > _SHOWN_NAMES)
        say(f"\nNo levels so far, and so no events: {', '.join(undecided[:_SHOWN_NAMES])}{more}")
