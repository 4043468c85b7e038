"""What the owner can ask for from the page and from Home Assistant."""

import time
from typing import Annotated, Literal

import msgspec

from edge_ne.edge.daemon.service import Host
from edge_ne.edge.engine.commands import Correction, stay
from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.core.events import MAX_TEXT_LENGTH
from edge_ne.trainer.core.timetext import DAY, Seconds, parse_duration

_USUAL_LENGTHS = {"snooze": "2h", "away": "2w", "guests": "3d"}
_LONGEST_SNOOZE = 366 * DAY

_Text = Annotated[str, msgspec.Meta(max_length=MAX_TEXT_LENGTH)]


class Action(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """`incident` is an open one's id. `target` is what `unmute` applies to: a watch's id, or a type."""

    action: Literal["ack", "snooze", "accept", "mute", "unmute", "away", "guests", "home", "freeze", "thaw"]
    incident: _Text = ""
    target: _Text = ""
    length: _Text | None = msgspec.field(default=None, name="for")


ACTION = msgspec.json.Decoder(Action)


class UnfitActionError(EdgeNeError):
    """It has changed nothing."""


def act(daemon: Host, action: Action) -> None:
    """Call it on the daemon's thread. The change is stored when it returns."""
    try:
        corrections = _corrections(daemon, action, time.time())
    except EdgeNeError as error:
        raise UnfitActionError(str(error)) from None
    for correction in corrections:
        daemon.send(correction)


def _corrections(daemon: Host, action: Action, now: Seconds) -> list[Correction]:
    name, id_ = action.action, action.incident
    length = parse_duration(action.length or _USUAL_LENGTHS.get(name, "0"))
    if name in ("away", "guests"):
        return [stay("away" if name == "away" else "guests", now, length)]
    if name in ("home", "freeze", "thaw"):
        return [Correction(name, time=now)]
    if name == "unmute":
        if action.target not in daemon.view.site().controls.muted:
            raise EdgeNeError("that is not muted")
        return [Correction(name, action.target, now)]
    if all(each.id != id_ for each in daemon.view.open_incidents()):
        raise EdgeNeError("no open incident has that id: it may have closed")
    if name == "mute":
        cause = daemon.view.cause_of(id_)
        if not (cause and cause.watch):
            raise EdgeNeError("this incident has no watch to mute")
        return [Correction("mute", cause.watch, now), Correction("ack", id_, now)]
    if name == "snooze" and not 0 < length <= _LONGEST_SNOOZE:
        raise EdgeNeError("a snooze must last for more than no time, and for a year at most")
    return [Correction(name, id_, now, now + length)]
