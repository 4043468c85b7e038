"""`offline` and `low_battery`: what a source says of itself, once it has lasted."""

from collections.abc import Collection, Mapping
from typing import ClassVar

import msgspec
from msgspec.structs import replace

from edge_ne.edge.alerting.alerts import Claim, Finding
from edge_ne.edge.watches.contract import Desk, Kind, Report
from edge_ne.edge.watches.watch import Watch
from edge_ne.trainer.core.timetext import DAY, HOUR, Seconds, say_duration
from edge_ne.trainer.discovery.rules import rule_id
from edge_ne.trainer.memory.outages import SITE

_MOST_SOURCES = 10_000
_HABIT = 3  # spells that ended by themselves, from which the like is normal: a television, a phone's battery
_HABIT_WITHIN = 14 * DAY
_LONGEST_HABIT = DAY
_BEYOND_A_HABIT = 2  # times
_SPELLS_KEPT = 8


class _Record(msgspec.Struct, frozen=True, array_like=True):
    """`report` is the one that began the trouble, if there is any. `spells` are past ones: end and length."""

    name: str
    report: Report | None = None
    spells: tuple[tuple[float, float], ...] = ()

    def habit(self, now: Seconds) -> Seconds:
        lengths = sorted(length for end, length in self.spells if end > now - _HABIT_WITHIN)
        return lengths[-_HABIT] if len(lengths) >= _HABIT else 0


class _Reported(Kind[Watch]):
    ending = "cleared"
    patience: ClassVar[Seconds]
    recovery: ClassVar[str]

    def __init__(self, desk: Desk) -> None:
        super().__init__(desk)
        self._records = desk.book("records", _Record)

    def standing(self) -> Mapping[str, Watch]:
        return {id_: Watch(id=id_, names=(record.name,)) for id_, record in self._records.items()}

    def arm(self, watches: Mapping[str, Watch], chosen: Collection[str], reserved: float) -> None:
        self.limits = {id_: self._limit(self._records[id_]) for id_ in watches}

    def describe(self, id_: str) -> str:
        return f"{self.title.lower()} for over {say_duration(self.limits[id_])}"

    def on_report(self, report: Report) -> None:
        id_ = rule_id(self.name, report.name)
        if report.kind != self.name or (id_ not in self._records and len(self._records) >= _MOST_SOURCES):
            return
        record = self._records.get(id_) or _Record(report.name)
        if report.is_bad and not record.report:
            record = replace(record, report=report)
            self.desk.set_timer(id_, report.time + self._limit(record))
        elif record.report and not report.is_bad:
            length, spells = report.time - record.report.time, record.spells
            if self.patience < length <= _LONGEST_HABIT:
                spells = (*spells[1 - _SPELLS_KEPT :], (report.time, length))
            record = _Record(record.name, None, spells)
            self.desk.set_timer(id_, None)
            self.desk.recover(id_, None, report.time, words=f"{report.source} {self.recovery}")
        if record != self._records.get(id_):
            self._records[id_] = record

    def on_timer(self, name: str, time: float) -> None:
        record = self._records.get(name)
        if not record or not (report := record.report):
            return None
        limit = self._limit(record)
        # While nothing could be heard it may have recovered, and the word of that may be on its way.
        if (start := self.desk.ordinary_since(SITE, report.time, time)) + limit > time + 0.001:
            return self.desk.set_timer(name, start + limit)
        if self._is_explained(report):
            return self.desk.set_timer(name, time + limit)
        finding = Finding(
            kind=self.name,
            time=time,
            watch=name,
            body_time=report.time,
            head=report.name,
            key=None,
            subjects=self.desk.types_of(report.source),
            message=self._message(report, say_duration(time - report.time)),
            evidence={"lasted": round(time - report.time, 3), "limit": limit, "percent": report.level},
            claims=(Claim(f"{self.name} {report.source}", report.time, time),),
            group=f"{self.name} {report.source.partition('/')[0]}",
        )
        self.desk.tell(finding)
        return None

    def _limit(self, record: _Record) -> Seconds:
        report, latest = record.report, record.spells[-1][0] if record.spells else 0
        habit = _BEYOND_A_HABIT * record.habit(report.time if report else latest)
        return max(self.patience, habit, report.patience if report else 0)

    def _is_explained(self, report: Report) -> bool:
        return False

    def _message(self, report: Report, lasted: str) -> str:
        raise NotImplementedError


class Offline(_Reported):
    name, title, recovery = "offline", "Offline", "is online again"
    patience = 600  # A restart or an update is over by then.

    def _is_explained(self, report: Report) -> bool:
        """By its bridge's being offline too."""
        above = report.source
        while above := above.rpartition("/")[0]:
            if (record := self._records.get(rule_id(self.name, above))) and record.report:
                return True
        return False

    def _message(self, report: Report, lasted: str) -> str:
        if report.patience:
            return (
                f"{report.source} has not woken for {lasted}, which is too long for a sleep between reports"
            )
        return f"{report.source} has been offline for {lasted}, so nothing can be heard from it"


class LowBattery(_Reported):
    name, title, recovery = "low_battery", "Low battery", "no longer has a low battery"
    patience = HOUR  # A reading dips for a while after a radio's burst, or in the cold.

    def _message(self, report: Report, lasted: str) -> str:
        level = "" if report.level is None else f", since it fell to {report.level:.0f}%"
        return f"{report.source} has had a low battery for {lasted}{level}"
