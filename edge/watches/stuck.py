"""`stuck`: a thing has been in one state for too long."""

from collections.abc import Collection, Iterator, Mapping

import msgspec

from edge_ne.edge.alerting.alerts import Claim, Finding
from edge_ne.edge.alerting.controls import Mode
from edge_ne.edge.priors import Prior, longest_duration
from edge_ne.edge.watches import plots
from edge_ne.edge.watches.ceilings import CeilingKind, is_founded
from edge_ne.edge.watches.contract import Desk, Lesson
from edge_ne.edge.watches.watch import Capped
from edge_ne.trainer.core.events import Event
from edge_ne.trainer.core.names import end_name, is_beginning, is_ending, parse_name, say_state
from edge_ne.trainer.core.timetext import HOUR, say_duration
from edge_ne.trainer.discovery.rules import rule_id
from edge_ne.trainer.habits.things import Thing
from edge_ne.trainer.limits.ceiling import Ceiling, fit_ceiling

_WORTH_A_WORD = 25 * 60  # seconds, where people are about: they hold a door, or chat with the fridge open
_WORTH_A_WORD_OF_A_MACHINE = 60
_BEYOND_A_GUESS = 2  # times
_LEFT_SO = 4 * HOUR  # A state with a longer limit is one that people leave a thing in, like an inner door.


class _Spell(msgspec.Struct, frozen=True, array_like=True):
    name: str
    since: float


class Stuck(CeilingKind[Capped]):
    """Its watches are of one state each, which is the first of their `names`."""

    name = "stuck"
    title = "Stuck"
    watch_type = Capped
    reserve = 0.2
    fewest_shares = 20
    hears_untimed = True
    plot = staticmethod(plots.spells)

    def __init__(self, desk: Desk) -> None:
        super().__init__(desk)
        self._spells = desk.book("spells", _Spell)
        self._by_state: dict[str, str] = {}

    @classmethod
    def guess(cls, name: str, prior: Prior) -> Iterator[Capped]:
        if is_beginning(name) and (longest := longest_duration(prior)):
            yield _watch(name, Ceiling(floor=_guessed_floor(longest)), longest)

    @staticmethod
    def fit(lesson: Lesson, thing: Thing, old: Mapping[str, Capped]) -> Iterator[Capped]:
        floor = _WORTH_A_WORD_OF_A_MACHINE if lesson.census.is_machine(thing) else _WORTH_A_WORD
        for name in _passing_states(thing, {watch.names[0] for watch in old.values()}):
            known = old.get(rule_id(Stuck.name, name))
            before = known.ceiling.as_of(thing.now) if known else Ceiling()
            sample, changes_before = thing.spells(name, before.until), lesson.terms.changes_before
            if is_founded(ceiling := fit_ceiling(sample, floor, before, changes_before)):
                yield _watch(name, ceiling)
                continue
            if guess := known.guess if known else longest_duration(lesson.prior(name)):
                yield _watch(name, fit_ceiling(sample, _guessed_floor(guess), before, changes_before), guess)

    def arm(self, watches: Mapping[str, Capped], chosen: Collection[str], reserved: float) -> None:
        super().arm(watches, chosen, reserved)
        self._by_state = {watch.names[0]: id_ for id_, watch in self.watches.items()}
        self.hears_things = {watch.signal for watch in self.watches.values()}
        for signal in [signal for signal, spell in self._spells.items() if spell.name not in self._by_state]:
            self._end(signal)

    def describe(self, id_: str) -> str:
        watch = self.watches[id_]
        basis = ", a guess from its name" if watch.guess else ""
        return f"{say_state(watch.names[0])} for over {say_duration(self.limits[id_])}{basis}"

    def on_event(self, event: Event, time: float, arrival: float) -> None:
        signal = parse_name(event.name).signal
        spell = self._spells.get(signal)
        if event.key is not None or (spell and time < spell.since):
            return
        if spell and spell.name == event.name:
            if self.watches[self._by_state[spell.name]].ceiling.cases == 0:  # It may be no state at all.
                self.desk.set_timer(signal, None)
            return
        if spell:
            self._end(signal)
            words = f"{signal} is no longer {say_state(spell.name)}, after {say_duration(time - spell.since)}"
            self.desk.recover(self._by_state[spell.name], None, arrival, words=words)
        id_ = self._by_state.get(event.name)
        if id_ and not event.historical and time + self.limits[id_] > arrival:
            self._spells[signal] = _Spell(event.name, time)
            self.desk.set_timer(signal, time + self.limits[id_])

    def on_timer(self, name: str, time: float) -> None:
        if not (spell := self._spells.get(name)):
            return
        id_ = self._by_state[spell.name]
        watch, limit = self.watches[id_], self.limits[id_]
        if spell.since + limit > time:
            self.desk.set_timer(name, spell.since + limit)
        elif self.desk.was_heard(spell.name, spell.since, time):
            self.desk.tell(self._finding(watch, spell.since, time))

    def _end(self, signal: str) -> None:
        del self._spells[signal]
        self.desk.set_timer(signal, None)

    def _finding(self, watch: Capped, since: float, time: float) -> Finding:
        name, ceiling, limit = watch.names[0], watch.ceiling, self.limits[watch.id]
        evidence = {"lasted": round(time - since, 3), "limit": round(limit, 3), "cases": ceiling.cases}
        if watch.guess:
            evidence["guess"] = round(watch.guess)
            basis = f"as a guess from its name, that seldom lasts over {say_duration(watch.guess)}"
        else:
            evidence |= {"usual": ceiling.usual, "longest": ceiling.longest}
            usual, longest = say_duration(ceiling.usual), say_duration(ceiling.longest)
            basis = f"it is usually under {usual}, and the longest before was {longest}"
        excused_by: tuple[Mode, ...] = ("away", "guests") if limit > _LEFT_SO or watch.guess else ()
        return Finding(
            kind=self.name,
            time=time,
            watch=watch.id,
            body=name,
            body_time=since,
            head=name,
            key=None,
            message=f"{watch.signal} has been {say_state(name)} for {say_duration(time - since)}; {basis}",
            evidence=evidence,
            claims=(Claim(f"stuck {name}", since, time), Claim.missing(end_name(name) or name, since, time)),
            excused_by=excused_by,
        )


def _watch(name: str, ceiling: Ceiling, guess: float = 0.0) -> Capped:
    return Capped(id=rule_id(Stuck.name, name), names=(name,), ceiling=ceiling, guess=guess)


def _guessed_floor(longest: float) -> float:
    return max(_BEYOND_A_GUESS * longest, _WORTH_A_WORD)


def _passing_states(thing: Thing, watched: Collection[str]) -> list[str]:
    """The states but the one that it rests in, which is for `silent` to watch."""
    states = [name for name in thing.names if parse_name(name).state is not None]
    if len(states) < 2:  # Once it has come again without an ending, it is no state.
        return [name for name in states if is_beginning(name) and thing.events == 1]
    if any(map(is_ending, states)) or any(map(is_beginning, states)):
        return [
            name for name in states if is_beginning(name) or not (is_ending(name) or thing.repeats_itself)
        ]
    if thing.repeats_itself and not watched:
        return []
    totals = {name: thing.spells(name).values for name in states}
    if min(map(len, totals.values())) < 1 and len(states) == 2:
        return []
    resting = max(states, key=lambda name: totals[name].sum())
    return [name for name in states if name != resting]
