"""`merge`, `keygen`, `push`, `pull` and `rollback`."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from edge_ne.commands.file_options import Timezone
from edge_ne.commands.options import BrokerOption, ConfigOption, ProviderOption, SiteOptions, grouped
from edge_ne.commands.output import AsJson, errors, print_json, progress_bar, say
from edge_ne.trainer.core.timetext import parse_duration

if TYPE_CHECKING:
    from edge_ne.firmware_bridge.transfer.sender import Outcome, Remote

app = typer.Typer()

_PANEL = "Running a fleet"


@dataclass
class Devices:
    device: Annotated[list[str], typer.Option(metavar="ID", help="A device. Give it again for each other.")]
    key: Annotated[Path, typer.Option(metavar="FILE", help="The signing.key whose other half they trust.")]
    broker: BrokerOption
    timeout: Annotated[
        str, typer.Option(metavar="DURATION", help="How long to wait for a device that is silent.")
    ] = "30s"
    as_json: AsJson = False

    def run(self, operation: "Callable[[Remote], Outcome]") -> None:
        """Print each device's outcome, and exit with 1 unless all are good."""
        from rich import progress

        from edge_ne.firmware_bridge.mqtt.address import Address
        from edge_ne.firmware_bridge.transfer.keys import Keyring
        from edge_ne.firmware_bridge.transfer.sender import on_each

        address, keys = Address.parse(self.broker), Keyring(self.key)
        columns = progress.TextColumn("{task.description}", markup=False), progress.BarColumn()
        with progress.Progress(
            *columns,
            progress.DownloadColumn(),
            console=errors,
            transient=True,
            disable=not errors.is_terminal,
        ) as bars:
            tasks = {device: bars.add_task(device, total=None) for device in dict.fromkeys(self.device)}
            outcomes = on_each(
                self.device,
                address,
                keys,
                parse_duration(self.timeout),
                operation,
                lambda device, done, total: bars.update(tasks[device], completed=done, total=total),
            )
        if self.as_json:
            print_json(outcomes)
        for outcome in outcomes:
            if not outcome.ok:
                errors.print(f"error: {outcome.device}: {outcome.message}", soft_wrap=True)
            elif not self.as_json:
                say(f"{outcome.device}: {outcome.message}")
        if not all(outcome.ok for outcome in outcomes):
            raise typer.Exit(1)


@app.command(rich_help_panel=_PANEL)
def keygen(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where signing.key and signing.pub go.")],
) -> None:
    """Make the key that signs pushes, pulls and rollbacks."""
    from edge_ne.firmware_bridge.transfer.keys import generate_keys

    private, public = generate_keys(out)
    say(f"Wrote {private}. Keep it secret.")
    say(f"Wrote {public}. Copy it to each device, and serve with --trust {public.name}.")


@app.command(rich_help_panel=_PANEL)
@grouped
def pull(
    out: Annotated[
        Path,
        typer.Option(
            "--out", "--state", metavar="DIR", help="The state to write; for several devices, DIR/ID."
        ),
    ],
    devices: Devices,
) -> None:
    """Fetch what devices have learned themselves, as state folders."""
    from edge_ne.edge.offline.pull import pull_into

    devices.run(lambda remote: pull_into(remote, out / remote.device if len(devices.device) > 1 else out))


@app.command(rich_help_panel=_PANEL)
def merge(
    states: Annotated[list[Path], typer.Argument(metavar="STATE...", help="The state folders to add.")],
    out: Annotated[
        Path, typer.Option("--state", "--out", metavar="DIR", help="The state to add them to, new or not.")
    ],
    config: ConfigOption = None,
    timezone: Timezone = None,
    provider: ProviderOption = None,
    as_json: AsJson = False,
) -> None:
    """Add states together, counting the same learning once."""
    from edge_ne.edge.offline.merge import merge as add

    with progress_bar() as progress:
        merged = add(states, out, SiteOptions(config, timezone, provider).load(), progress)
    if as_json:
        print_json(merged)
        return
    for note in merged.notes:
        say(note)
    say(f"Added {merged.added:,} events.")
    say(f"{out} holds {merged.events:,} events of {merged.types:,} types, and {merged.rules:,} rules.")


@app.command(rich_help_panel=_PANEL)
@grouped
def push(
    file: Annotated[
        Path,
        typer.Argument(
            exists=True, dir_okay=False, help="A model from `export`, or a student from `distil`."
        ),
    ],
    devices: Devices,
    version: Annotated[
        int | None,
        typer.Option(
            min=1, max=2**53, metavar="N", help="By default, one above the device's highest so far."
        ),
    ] = None,
) -> None:
    """Send a model to devices, and wait until each has checked it and switched to it."""
    devices.run(lambda remote: remote.push(file, version))


@app.command(rich_help_panel=_PANEL)
@grouped
def rollback(
    devices: Devices,
    student: Annotated[
        bool, typer.Option("--student", help="Withdraw the pushed priors student, not the model.")
    ] = False,
) -> None:
    """Return devices to their previous model, or to none."""
    devices.run(lambda remote: remote.rollback(student=student))
