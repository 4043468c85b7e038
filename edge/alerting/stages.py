"""The stages between a finding and an alert. Each passes a finding on, or drops it."""

from collections import OrderedDict
from collections.abc import Callable
from typing import Protocol

import msgspec

from edge_ne.edge.alerting.alerts import Claim, Finding
from edge_ne.edge.alerting.controls import Controls
from edge_ne.edge.ledger import Book, Ledger
from edge_ne.trainer.core.timetext import DAY

_SET_BACK = 60  # seconds. An alert from further ahead than this was told before the clock was put back.
_REMEMBERED_FOR = 7 * DAY  # As long as an alert can be resolved.


class Stage(Protocol):
    def admit(self, finding: Finding) -> Finding | None: ...


class Mute:
    """Drops what involves a watch or a type that the owner has muted."""

    def __init__(self, controls: Controls) -> None:
        self._controls = controls

    def admit(self, finding: Finding) -> Finding | None:
        muted = self._controls.muted
        if finding.whole_site:
            return None if finding.watch in muted else finding
        is_muted = not muted.isdisjoint((finding.watch, finding.body, finding.head))
        return None if is_muted or muted.issuperset(finding.at_fault) else finding


class _Told(msgspec.Struct, frozen=True, array_like=True):
    watch: str | None
    key: str | None
    time: float
    claims: tuple[Claim, ...]


class Told:
    """The claims of the alerts that have been raised. As the last stage, it passes all and notes them."""

    def __init__(self, ledger: Ledger, most: int) -> None:
        self._most = most
        self._told: Book[int, _Told] = ledger.book("told", _Told)
        self._oldest_first = OrderedDict.fromkeys(self._told)
        self._latest: dict[tuple[str | None, str], tuple[int, float]] = {}
        for number, told in self._told.items():
            self._index(number, told)

    def admit(self, finding: Finding) -> Finding:
        if finding.claims:
            self._expire(finding.time)
            number = next(reversed(self._oldest_first), 0) + 1
            self._told[number] = told = _Told(finding.watch, finding.key, finding.time, finding.claims)
            self._oldest_first[number] = None
            self._index(number, told)
        return finding

    def covers(self, key: str | None, claim: Claim, now: float, *, unless_by: str | None = None) -> bool:
        """Whether an alert with this key has made the claim, over a time that it overlaps."""
        if not (earlier := self._latest.get((key, claim.about))) or claim.since > earlier[1]:
            return False
        if self._told[earlier[0]].time > now + _SET_BACK:
            return False
        return unless_by is None or self._told[earlier[0]].watch != unless_by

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


class DropRepeats:
    """Drops what has been told. A watch repeats itself only by its first claim: the rest tie it to others."""

    def __init__(self, told: Told) -> None:
        self._told = told

    def admit(self, finding: Finding) -> Finding | None:
        for place, claim in enumerate(finding.claims):
            if self._told.covers(
                finding.key, claim, finding.time, unless_by=finding.watch if place else None
            ):
                return None
        return finding


class Inhibit:
    """Drops what is only the consequence of a missing event or a faulty sensor that has been told."""

    def __init__(self, told: Told, is_disabled: Callable[[str], bool]) -> None:
        self._told, self._is_disabled = told, is_disabled

    def admit(self, finding: Finding) -> Finding | None:
        if not finding.resolves and any(map(self._is_disabled, finding.rests_on)):
            return None
        since = next(each for each in (finding.since, finding.body_time, finding.time) if each is not None)
        claims = (Claim.missing(name, since, finding.time) for name in finding.depends_on)
        return (
            None if any(self._told.covers(finding.key, claim, finding.time) for claim in claims) else finding
        )
