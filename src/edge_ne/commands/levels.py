"""`edge-ne levels`. It works while the daemon runs."""

import glob
import time
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from edge_ne.commands.options import StateOption
from edge_ne.commands.output import AsJson, print_json, say
from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.core.timetext import say_duration

if TYPE_CHECKING:
    from collections.abc import Mapping

    from edge_ne.trainer.levels.levels import Levels

app = typer.Typer()


@app.command(rich_help_panel="What is watched")
def levels(
    state: StateOption,
    field: Annotated[str | None, typer.Argument(help="Show this one, with a threshold to edit.")] = None,
    relearn: Annotated[
        bool, typer.Option("--relearn", help="Drop its levels, to learn them afresh.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """List the levels that numbers have shown, such as a washer's off and on."""
    from edge_ne.edge.engine.commands import Correction
    from edge_ne.edge.engine.watch_tables import levels_table
    from edge_ne.edge.storage.corrections import send
    from edge_ne.edge.storage.store import read_state

    known = dict(sorted(levels_table(read_state(state).ledger).items()))
    if field not in known and (field or relearn):
        raise EdgeNeError(f"name a field that has levels: {', '.join(list(known)[:10]) or 'none has so far'}")
    shown = {field: known[field]} if field else known
    if field and relearn:
        send(state, Correction("relearn", field, time.time()))
        say(f"The levels of {field} will be learned afresh.")
    elif as_json:
        print_json(shown)
    elif not shown:
        say("No number has shown levels so far. They are learned with --preset auto or --levels.")
    else:
        print_levels(shown)
        if field and known[field].steps:
            say(
                "\nTo set your own, put this under its [[source]] in the config:\n\n"
                + _threshold(field, known[field])
            )


def print_levels(known: "Mapping[str, Levels]") -> None:
    for field, each in known.items():
        say(field + " [from the model]" * each.brought, "bold")
        if not each.steps:
            say(f"  a code: {', '.join(each.names)}")
            continue
        say(f"  {each.names[0]:<8} about {each.usual[0]:.4g}")
        for name, usual, step in zip(each.names[1:], each.usual[1:], each.steps, strict=True):
            up, down = (
                f" for {say_duration(wait)}" * bool(wait) for wait in (step.up_after, step.down_after)
            )
            say(
                f"  {name:<8} about {usual:.5g}: "
                f"begins above {step.above:.5g}{up}, ends below {step.below:.5g}{down}"
            )
        say(f"  Out of range below {each.lowest:.5g} and above {each.highest:.5g}.", "dim")


def _threshold(field: str, known: "Levels") -> str:
    step = known.steps[0]
    values = {
        "field": glob.escape(field),
        "above": float(f"{step.above:.5g}"),
        "below": float(f"{step.below:.5g}"),
        "min_duration": f"{step.down_after:g}s",
        "high": known.names[1],
        "low": known.names[0],
    }
    return "[[source.threshold]]\n" + msgspec.toml.encode(values).decode()
