"""`novel`: on a frozen site, a type has come that was not known when it was frozen."""

from collections.abc import Collection, Iterator, Mapping

from edge_ne.edge.alerting.alerts import Claim, Finding, keyed
from edge_ne.edge.watches.contract import Desk, Kind, Lesson
from edge_ne.edge.watches.watch import Name, Watch
from edge_ne.trainer.core.events import Event
from edge_ne.trainer.discovery.rules import rule_id

_ONCE_IN = 3600  # seconds, for each type and key
_STALE_AFTER = 3600  # seconds; an older event is history, not news


class Vocabulary(Watch, frozen=True, kw_only=True):
    known: frozenset[Name]


class Novel(Kind[Vocabulary]):
    name = "novel"
    title = "Novel"
    watch_type = Vocabulary

    def __init__(self, desk: Desk) -> None:
        super().__init__(desk)
        self._known: frozenset[str] = frozenset()

    @classmethod
    def learn(cls, lesson: Lesson, known: Mapping[str, Vocabulary]) -> Iterator[Vocabulary]:
        terms, old = lesson.terms, known.get(Novel.name)
        if old and terms.frozen and not terms.renewals:
            yield old
        elif terms.frozen:
            names = {lesson.pool.units.split(name)[0] for name in lesson.knowledge.names()}
            if old and not terms.is_freezing:
                names = {name for name in names if _watch_id(name) in terms.renewals} | old.known
            yield Vocabulary(
                id=Novel.name, names=(), known=frozenset(names), brought=bool(old and old.brought)
            )

    def arm(self, watches: Mapping[str, Vocabulary], chosen: Collection[str], reserved: float) -> None:
        self.hears_all = self.name in watches
        self._known = watches[self.name].known if self.hears_all else frozenset()

    def on_event(self, event: Event, time: float, arrival: float) -> None:
        if event.name in self._known or (shared := self.desk.units.split(event.name)[0]) in self._known:
            return
        if not event.historical and arrival - time <= _STALE_AFTER:
            finding = Finding(
                kind=self.name,
                time=arrival,
                watch=_watch_id(shared),
                head=event.name,
                key=event.key,
                message=f"{keyed(event.name, event.key)} has come, and is not among the {len(self._known):,} "
                "types that were known when this site was frozen",
                evidence={"known_types": len(self._known)},
                claims=(Claim(f"novel {event.name}", time, time + _ONCE_IN),),
                group=self.name,
            )
            self.desk.tell(finding)


def _watch_id(name: str) -> str:
    return rule_id(Novel.name, name)
