"""What the kinds have in common that hold each single thing to a `Ceiling`."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import chain
from typing import ClassVar, TypeVar

from msgspec.structs import replace

from edge_ne.edge.watches.contract import Desk, Kind, Lesson
from edge_ne.edge.watches.watch import Capped
from edge_ne.trainer.core.timetext import DAY
from edge_ne.trainer.habits.things import Thing
from edge_ne.trainer.limits.baseline import FEWEST_CASES
from edge_ne.trainer.limits.ceiling import Ceiling

FEWEST, FEWEST_DAYS = 8, 3
"""The cases, and the days, from which a ceiling rests on a thing's own record and needs no guess."""

_Capped = TypeVar("_Capped", bound=Capped)
_FLOOR_BY_WEIGHT = -0.4  # A thing that matters ten times as much has a floor 2.5 times lower.


def is_founded(ceiling: Ceiling) -> bool:
    return ceiling.cases >= FEWEST and ceiling.days >= FEWEST_DAYS


class CeilingKind(Kind[_Capped]):
    """
    Attributes:
        watches: Those that are armed. Each has its place in `limits`.
        fewest_shares: Of the kind's budget, so that the first watches of a site do not take it all.
    """

    ending = "cleared"
    fewest_shares: ClassVar[int] = 10

    def __init__(self, desk: Desk) -> None:
        super().__init__(desk)
        self.watches: dict[str, _Capped] = {}

    @classmethod
    def learn(cls, lesson: Lesson, known: Mapping[str, _Capped]) -> Iterator[_Capped]:
        census, terms, by_thing = lesson.census, lesson.terms, defaultdict[str, dict[str, _Capped]](dict)
        for id_, watch in accepting(lesson, known):
            by_thing[watch.signal][id_] = watch
        watches: dict[str, Iterable[_Capped]] = dict.fromkeys({**by_thing, **census.things}, ())
        due = {}
        for signal in watches:
            old, thing = by_thing.get(signal, {}), census.things.get(signal)
            is_due = (signal in census.due and terms.may_learn) or not terms.renewals.isdisjoint(old)
            if not thing:
                watches[signal] = [watch for watch in old.values() if watch.brought]
            elif not is_due or any(_outranks(watch, thing) for watch in old.values()):
                watches[signal] = old.values()
            else:
                due[signal] = {id_: each for id_, each in old.items() if not each.brought}
        return chain.from_iterable((watches | lesson.fit_each(cls.fit, due)).values())

    @staticmethod
    def fit(lesson: Lesson, thing: Thing, old: Mapping[str, _Capped]) -> Iterable[_Capped]:
        """One thing's watches, after what has been heard since the `old` ones."""
        raise NotImplementedError

    def arm(self, watches: Mapping[str, _Capped], chosen: Collection[str], reserved: float) -> None:
        """A watch that sits on its floor costs next to nothing, so the others share its part."""
        self.watches = dict(watches) if reserved else {}
        ceilings = [watch.ceiling for watch in self.watches.values()]
        costly = sum(each.limit(reserved / len(ceilings)) > each.floor for each in ceilings)
        self.limits = {}
        for id_, watch in self.watches.items():
            weight = self.desk.weight(watch.names)
            allowance = weight * reserved / max(costly, self.fewest_shares)
            self.limits[id_] = watch.ceiling.limit(allowance, weight**_FLOOR_BY_WEIGHT)


def accepting(lesson: Lesson, known: Mapping[str, _Capped]) -> Iterator[tuple[str, _Capped]]:
    """The watches, with room made in those whose trouble the owner has accepted."""
    for id_, watch in known.items():
        is_accepted = id_ in lesson.terms.renewals
        yield (
            id_,
            replace(watch, ceiling=watch.ceiling.accepting(lesson.census.now)) if is_accepted else watch,
        )


def _outranks(watch: Capped, thing: Thing) -> bool:
    """A model's watch stands until the thing has a record of its own here."""
    is_young = not len(thing.onsets) or thing.now - thing.onsets[0] < FEWEST_DAYS * DAY
    return watch.brought and (is_young or len(thing.onsets) < 2 * FEWEST_CASES)
