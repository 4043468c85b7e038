"""A finding in words for a lock screen: what is wrong with which thing, since when, and what is usual."""

from datetime import datetime
from typing import NamedTuple

from edge_ne.edge.site.record import Record
from edge_ne.edge.watches.alert import Finding
from edge_ne.trainer.core.names import parse_name, same_signal, say_state
from edge_ne.trainer.core.timetext import DAY, Seconds, say_clock, say_duration

_HAZARDS = {
    "smoke": "reports smoke",
    "moisture": "reports water",
    "gas": "reports gas",
    "carbon_monoxide": "reports carbon monoxide",
    "sos": "calls for help",
}
_PLAIN_STATES = ("on", "off", "open", "closed")


class Message(NamedTuple):
    title: str
    body: str


def compose(finding: Finding, site: Record) -> Message:
    words = _Words(finding, site)
    title, body = getattr(words, finding.kind, words.of_any_kind)()
    if finding.key is not None:
        title = f"{title} ({finding.key})"
    if finding.recurs:
        body += " This keeps happening."
    # Some services put the title in a header.
    return Message(" ".join("".join(filter(str.isprintable, finding.title or title)).split()), body)


class _Words:
    """A method for each kind of watch, by that kind's name."""

    def __init__(self, finding: Finding, site: Record) -> None:
        self._finding, self._site, self._evidence = finding, site, finding.evidence
        self._thing, self._state = site.roles.label(finding.head), self._state_of(finding.head)
        self._since = self._when(finding.began)
        self._cause = self._event(finding.body or "")

    def of_any_kind(self) -> Message:
        kind, message = self._finding.kind.replace("_", " "), self._finding.message
        return Message(f"{self._thing}: {kind}", f"{message[0].upper()}{message[1:]}.")

    def overdue(self) -> Message:
        body = self._finding.body or ""
        if same_signal(body, self._finding.head):
            usual = f"It is usually {self._state} within {self._length('limit')}."
            return Message(f"{self._thing} is still {self._state_of(body)}", f"Since {self._since}. {usual}")
        title = f"{self._event(self._finding.head)} has not come"
        if self._state in _PLAIN_STATES:
            title = f"{self._thing} is not {self._state}"
        usual = f"It usually follows {self._cause} within {self._length('limit')}"
        return Message(title, f"{usual}, and that was at {self._since}.")

    def late(self) -> Message:
        took = f"{self._length('lag')} after {self._cause} at {self._since}, "
        took += f"and usually {self._length('usual')}."
        return Message(f"{self._event(self._finding.head)} came {self._finding.kind}", took)

    early = late

    def drift(self) -> Message:
        body, is_longer = self._finding.body or "", float(self._evidence["shift"] or 0) > 0
        now = f"About {self._length('lag')} lately, and usually {self._length('usual')}."
        if same_signal(body, self._finding.head):
            change = f"stays {self._state_of(body)} for {'longer' if is_longer else 'a shorter time'}"
            return Message(f"{self._thing} {change}", now)
        change = f"comes {'later' if is_longer else 'sooner'} after {self._cause}"
        return Message(f"{self._event(self._finding.head)} {change}", now)

    def unprompted(self) -> Message:
        usual = f"{self._cause} usually comes {self._length('usual')} before it."
        return Message(f"{self._event(self._finding.head)} came by itself", f"At {self._since}. {usual}")

    def novel(self) -> Message:
        return Message(
            f"{self._event(self._finding.head)} is new", f"At {self._since}. It has never come before."
        )

    def unusual_time(self) -> Message:
        usual = f"At {self._since}, and usually at about {self._evidence['usual_hour']:02}:00."
        return Message(f"{self._event(self._finding.head)} came at an odd hour", usual)

    def stuck(self) -> Message:
        usual = f"It usually lasts {self._length('usual')}, and at most {self._length('longest')}."
        if "guess" in self._evidence:
            usual = f"Such things seldom last over {self._length('guess')}."
        return Message(f"{self._thing} is still {self._state}", f"Since {self._since}. {usual}")

    def silent(self) -> Message:
        usual = f"Its longest rest before was {self._length('longest')}."
        return Message(f"{self._thing} has gone quiet", f"Last heard at {self._since}. {usual}")

    def chatter(self) -> Message:
        counts = f"{self._evidence['events']:,} times in the two hours to {self._since}"
        return Message(
            f"{self._thing} keeps switching", f"{counts}, and at most {self._evidence['most']:,} before."
        )

    def inactive(self) -> Message:
        usual = (
            "Somebody is usually back by now."
            if self._evidence["after"]
            else "Somebody is usually about by now."
        )
        return Message("No sign of life at home", f"The last was {self._thing}, at {self._since}. {usual}")

    def missed_routine(self) -> Message:
        title = f"{self._thing} has not been {self._state}" if self._state else f"{self._thing} has not come"
        return Message(title, f"Not by {self._since}, and usually at about {self._evidence['usual']}.")

    def offline(self) -> Message:
        others = len({parse_name(name).thing for name in self._finding.subjects})
        lost = f" {others} things behind it cannot be heard." if others > 1 else ""
        return Message(f"{self._device} is offline", f"Since {self._since}.{lost}")

    def low_battery(self) -> Message:
        level = "Low" if (percent := self._evidence["percent"]) is None else f"{percent:.0f}%"
        return Message(f"{self._thing} is low", f"{level} since {self._since}.")

    def hazard(self) -> Message:
        what = _HAZARDS.get(str(self._evidence["sensor"]))
        title = f"{self._site.roles.label(self._finding.head, whole=bool(what))} {what or 'has gone off'}"
        return Message(title, f"{'At' if self._evidence['is_call'] else 'Since'} {self._since}.")

    def nobody_home(self) -> Message:
        left = self._when(self._finding.began - float(self._evidence["empty_for"] or 0))
        return Message(
            f"{self._thing} opened with nobody home",
            f"At {self._since}. Everybody has been out since {left}.",
        )

    def written(self) -> Message:
        if self._finding.quantity == "gap":
            return Message(
                f"{self._event(self._finding.head)} has not come", f"Not heard since {self._since}."
            )
        if "value" not in self._evidence:
            return Message(self._event(self._finding.head), f"At {self._since}.")
        if isinstance(value := self._evidence["value"], str):
            return Message(f"{self._thing} is still {self._state}", f"Since {self._since}.")
        is_high = float(value or 0) > float(self._evidence.get("above", "inf") or 0)
        side, limit = ("above", "high") if is_high else ("below", "low")
        passed = f"It is {value:g}, and has been {side} {self._evidence[side]:g} since {self._since}."
        return Message(f"{self._thing} is too {limit}", passed)

    @property
    def _device(self) -> str:
        """A source's name begins with its bridge's."""
        return self._site.roles.label(self._finding.head.partition("/")[2] or self._finding.head)

    def _state_of(self, name: str) -> str:
        state = say_state(name).replace("_", " ")
        if self._site.roles.of(name).role in ("inner_door", "outer_door"):
            return {"on": "open", "off": "closed"}.get(state, state)
        return {"true": "on", "false": "off", "0": "off"}.get(state, state)

    def _event(self, name: str) -> str:
        state = self._state_of(name) if "=" in name else (parse_name(name).state or "").lower()
        return f"{self._site.roles.label(name)} {state}".strip()

    def _length(self, figure: str) -> str:
        return say_duration(float(self._evidence.get(figure) or 0))

    def _when(self, time: Seconds) -> str:
        zone, now = self._site.zone, self._finding.time
        then = datetime.fromtimestamp(time, zone)
        if then.date() == datetime.fromtimestamp(now, zone).date():
            return say_clock(time, zone)
        return (
            f"{then:%H:%M} on {then:%A}" if now - time < 6 * DAY else f"{then:%H:%M} on {then.day} {then:%B}"
        )
