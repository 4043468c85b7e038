"""The stages between a finding and an alert. Each passes a finding on, or drops it."""

from collections import OrderedDict
from typing import Protocol

import msgspec

from edge_ne.edge.alerting.alerts import Claim, Finding
from edge_ne.edge.alerting.controls import Controls
from edge_ne.edge.ledger import Book, Ledger
from edge_ne.trainer.core.timetext import DAY

_REMEMBERED_FOR = 7 * DAY  # As long as an alert can be resolved.


class Stage(Protocol):
    def admit(self, finding: Finding) -> Finding | None: ...


class Mute:
    """Drops what involves a watch or a type that the owner has muted."""

    def __init__(self, controls: Controls) -> None:
        self._controls = controls

    def admit(self, finding: Finding) -> Finding | None:
        involved = finding.watch, finding.body, finding.head, *finding.subjects
        return finding if self._controls.muted.isdisjoint(involved) else None


class _Told(msgspec.Struct, frozen=True, array_like=True):
    watch: str | None
    key: str | None
    time: float
    claims: tuple[Claim, ...]


class DropRepeats:
    """Drops a finding if an alert with its key has made one of its claims, over a time that it overlaps.

    A watch repeats itself only by its first claim. The others link it to other watches.
    """

    def __init__(self, ledger: Ledger, most: int) -> None:
        self._most = most
        self._told: Book[int, _Told] = ledger.book("told", _Told)
        self._oldest_first = OrderedDict.fromkeys(self._told)
        self._latest: dict[tuple[str | None, str], tuple[int, float]] = {}
        for number, told in self._told.items():
            self._index(number, told)

    def admit(self, finding: Finding) -> Finding | None:
        if not finding.claims:
            return finding
        self._expire(finding.time)
        for place, claim in enumerate(finding.claims):
            if earlier := self._latest.get((finding.key, claim.about)):
                number, until = earlier
                if claim.since <= until and (place == 0 or self._told[number].watch != finding.watch):
                    return None
        number = next(reversed(self._oldest_first), 0) + 1
        self._told[number] = told = _Told(finding.watch, finding.key, finding.time, finding.claims)
        self._oldest_first[number] = None
        self._index(number, told)
        return finding

    def has_told(self, key: str | None, claim: Claim) -> bool:
        earlier = self._latest.get((key, claim.about))
        return earlier is not None and claim.since <= earlier[1]

    def _index(self, number: int, told: _Told) -> None:
        self._latest.update({(told.key, claim.about): (number, claim.until) for claim in told.claims})

    def _expire(self, now: float) -> None:
        while (number := next(iter(self._oldest_first), None)) is not None:
            told = self._told[number]
            if told.time > now - _REMEMBERED_FOR and len(self._told) < self._most:
                return
            del self._told[number], self._oldest_first[number]
            for claim in told.claims:
                if self._latest.get((told.key, claim.about), (None,))[0] == number:
                    del self._latest[told.key, claim.about]


class Inhibit:
    """Drops what is only the consequence of a missing event that has been told."""

    def __init__(self, told: DropRepeats) -> None:
        self._told = told

    def admit(self, finding: Finding) -> Finding | None:
        since = next(each for each in (finding.since, finding.body_time, finding.time) if each is not None)
        claims = (Claim.missing(name, since, finding.time) for name in finding.depends_on)
        return None if any(self._told.has_told(finding.key, claim) for claim in claims) else finding
