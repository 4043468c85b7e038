"""The owner's corrections: mute, pin and forget."""

import time
from difflib import get_close_matches
from pathlib import Path
from typing import Literal

import msgspec

from edge_ne.edge.engine.state import State
from edge_ne.edge.storage.database import BusyError
from edge_ne.edge.storage.store import Store, read_state
from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.discovery.rules import rule_id

Action = Literal["mute", "unmute", "pin", "unpin", "forget"]

_PATIENCE = 15


class Command(msgspec.Struct, frozen=True):
    """`target` is a rule's id or a type's name."""

    action: Action
    target: str


def unknown_type(name: str, names: list[str]) -> str:
    similar = get_close_matches(name, names[:50_000], 3)
    return f"no event named {name!r} has been seen" + (
        f"; similar names: {', '.join(similar)}" if similar else ""
    )


def apply_pending(store: Store, state: State) -> list[Command]:
    """Carry out the commands that are waiting in the store, and give them."""
    commands: dict[int, Command] = store.rows("commands", Command)
    if not commands:
        return []
    controls = state.site.controls
    for command in commands.values():
        {
            "mute": controls.muted.add,
            "unmute": controls.muted.discard,
            "pin": controls.pinned.add,
            "unpin": controls.pinned.discard,
            "forget": state.forget,
        }[command.action](command.target)
    with store.transaction():
        store.change("commands", dict.fromkeys(commands))
        store.checkpoint(state)
    return list(commands.values())


def control(folder: Path, action: Action, target: str, head: str | None = None) -> str:
    """Apply an action to a rule or a type, through the daemon if one is running. Gives what it applied to."""
    state = read_state(folder)
    id_ = target if head is None else rule_id(target, head)
    rule = next((rule for rule in state.rules if rule.id == id_), None)
    if rule and rule.manual and action == "forget":
        raise EdgeNeError("that rule is written in the config: remove it there")
    if (
        not rule
        and id_ not in state.knowledge
        and id_ not in state.site.controls.muted | state.site.controls.pinned
    ):
        cause = f"there is no rule from {target!r} to {head!r}"
        if head is None:
            cause = f"that is no rule's id, and {unknown_type(target, state.knowledge.names())}"
        raise EdgeNeError(cause)
    with Store(folder) as store:
        store.change("commands", {None: Command(action, id_)})
        deadline = time.monotonic() + _PATIENCE
        while store.rows("commands", Command):
            try:
                with Store(folder, write=True) as writer:
                    apply_pending(writer, writer.load() or state)
            except BusyError:
                if time.monotonic() > deadline:
                    raise EdgeNeError("the state is busy; the change is queued for the daemon") from None
                time.sleep(0.1)
    return f"the rule {rule.body} → {rule.head}" if rule else target
