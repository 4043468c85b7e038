"""`mute`, `unmute`, `pin`, `unpin` and `forget`. All work while the daemon runs."""

from typing import TYPE_CHECKING, Annotated

import typer

from edge_ne.commands.options import StateOption
from edge_ne.commands.output import say

if TYPE_CHECKING:
    from edge_ne.edge.engine.commands import Action

app = typer.Typer()


def _add(action: "Action", done: str, summary: str) -> None:
    @app.command(action, help=summary, rich_help_panel="Correcting it")
    def command(
        target: Annotated[
            str, typer.Argument(help="A rule's or a watch's id, a type, a thing, or a rule's body.")
        ],
        state: StateOption,
        head: Annotated[str | None, typer.Argument(help="The rule's head, after its body.")] = None,
    ) -> None:
        from edge_ne.edge.storage.corrections import control

        say(f"{done} {control(state, action, target, head)}.")


_add("mute", "Muted", "Stop the expectations and alerts of a rule, or of all that involves a type.")
_add("unmute", "Unmuted", "Undo `mute`.")
_add("pin", "Pinned", "Keep a rule, or all of a type's, from retiring, and let it alert whatever the budget.")
_add("unpin", "Unpinned", "Undo `pin`.")
_add("forget", "Forgot", "Drop a rule or a type. Only new events can bring it back.")
