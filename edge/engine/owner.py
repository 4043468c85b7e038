"""What each of the owner's commands does to the state."""

from edge_ne.edge.alerting.controls import Controls
from edge_ne.edge.alerting.notices import Notice
from edge_ne.edge.engine.arming import is_named
from edge_ne.edge.engine.commands import Correction
from edge_ne.edge.engine.state import State
from edge_ne.edge.engine.unheard import unknown_type
from edge_ne.edge.engine.watch_books import levels_book, watch_books
from edge_ne.edge.engine.watching import Watching
from edge_ne.edge.watches.contract import ALL
from edge_ne.edge.watches.novel import Novel
from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.core.names import parse_name
from edge_ne.trainer.core.timetext import Seconds, format_instant


def carry_out(correction: Correction, watching: Watching, time: Seconds) -> None:
    site, target = watching.state.site, correction.target
    match correction.action:
        case "forget":
            _forget(watching, target)
        case "freeze" | "thaw":
            _set_frozen(watching, correction.action == "freeze", time)
        case "relearn":
            levels_book(watching.state.ledger).pop(target, None)
        case "ack":
            watching.incidents.acknowledge(target, time)
        case "snooze":
            watching.incidents.snooze(target, time, correction.until)
        case "accept":
            site.renewals |= watching.accept(target, time)
        case _:
            _set_control(site.controls, correction, time)
            if correction.action == "mute":
                watching.matcher.give_up([target])
            if correction.action in ("away", "guests", "home"):
                stay = site.controls.stay_at(time)
                message = (
                    f"set to {stay.mode} until {format_instant(stay.until)}" if stay else "back to normal"
                )
                watching.notices.append(Notice("mode", format_instant(time), None, (), message))


def thing_named(name: str, state: State) -> str:
    """The signal of a thing, from that or from one of its types."""
    signals = {parse_name(each).signal for each in state.knowledge.names()}
    if name not in signals and name not in state.knowledge:
        raise EdgeNeError(f"{unknown_type(name, sorted(signals))}: `edge-ne watches` lists the things")
    return name if name in signals else parse_name(name).signal


def _set_control(controls: Controls, correction: Correction, time: Seconds) -> None:
    target = correction.target
    match correction.action:
        case "mute":
            controls.muted.add(target)
        case "unmute":
            controls.muted.discard(target)
        case "pin":
            controls.pinned.add(target)
        case "unpin":
            controls.pinned.discard(target)
        case "more" | "less":
            controls.matters[target] = correction.action
        case "normal":
            controls.matters.pop(target, None)
        case "away" | "guests":
            controls.switch(correction.action, time, correction.until)
        case "home":
            controls.switch(None, time, time)


def _forget(watching: Watching, target: str) -> None:
    watching.state.forget(target)
    for book in watch_books(watching.state.ledger).values():
        book.replace_all({id_: watch for id_, watch in book.items() if not is_named(watch, {target})})


def _set_frozen(watching: Watching, frozen: bool, time: Seconds) -> None:
    site, was = watching.state.site, watching.state.site.frozen
    site.frozen, site.frozen_by_model = frozen, False
    if frozen and not was:
        site.renewals.add(ALL)
        message = "what has been heard so far is normal, and stays so"
        watching.notices.append(Notice("frozen", format_instant(time), None, (), message))
    elif was and not frozen:
        site.renewals.discard(ALL)
        watch_books(watching.state.ledger)[Novel.name].clear()
        watching.notices.append(
            Notice("thawed", format_instant(time), None, (), "what is normal can change again")
        )
