"""The watches and open incidents of release 0.2.0, in today's form. Their limits stay as they were.

Rows are plain dicts here, since their old types are gone.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import msgspec

from edge_ne.edge.engine.state import State
from edge_ne.edge.notify.incidents import Incident, OpenIncident, closed_incidents, open_incidents
from edge_ne.edge.site.controls import Controls
from edge_ne.edge.watches.alert import Condition, Finding
from edge_ne.edge.watches.evaluator import conditions_of
from edge_ne.edge.watches.kinds import KINDS, alert_titles
from edge_ne.edge.watches.links import Link
from edge_ne.edge.watches.outcomes import Expectation
from edge_ne.trainer.core.timetext import DAY, LATEST
from edge_ne.trainer.discovery.rules import rule_id

_Row = dict[str, Any]

# Each kind's share of the budget, and the fewest watches that it was shared among.
_SHARES = {"stuck": (0.2, 20), "silent": (0.25, 10), "chatter": (0.1, 10), "inactive": (0.05, 1)}
_GONE = (
    *("told", "drift shifts", "silent began", "inactive began"),
    *("missed_routine untimed", "unprompted missed", "unusual_time pace"),
)


def upgrade_ledger(state: State) -> None:
    ledger, site = state.ledger, state.site
    if site.ledger_format > 2:
        return
    site.ledger_format = 3
    site.is_freezing, site.renewals = "*" in site.renewals, site.renewals - {"*"}
    types = {"link": Link} | {kind.name: kind.watch_type for kind in KINDS if kind.watch_type}
    for name, kind in types.items():
        rows = list(ledger.pop_table(f"{name} watches").values())
        upgraded = upgraded_watches(name, rows, 0.5 if site.budget is None else site.budget, site.controls)
        table = ledger.table(f"{name} watches", kind)
        table.update({row["id"]: msgspec.convert(row, kind) for row in upgraded})
        if name == "missed_routine":
            ledger.table("chosen", bool).update(dict.fromkeys(table, True))
    _upgrade_incidents(state)
    for name in _GONE:
        ledger.pop_table(name)


def upgraded_watches(kind: str, rows: Sequence[_Row], budget: float, controls: Controls) -> list[_Row]:
    if kind in _SHARES:
        upgraded = list(_with_ceilings(kind, rows, budget, controls))
        return _as_one_inactivity(upgraded) if kind == "inactive" else upgraded
    if kind == "unusual_time":
        return [row | {"share": min(0.05 * budget / len(rows) / row["rate"], 0.01)} for row in rows]
    if kind == "missed_routine":
        return [row | {"timing": row["custom"]} for row in rows]
    if kind == "drift":
        return [row | {"baseline": _of_runs(row["length"])} for row in rows]
    return [row | {"baseline": _of_lags(row["baseline"])} if "baseline" in row else row for row in rows]


def _of_lags(old: _Row) -> _Row:
    (_, usual, high), slack = old["bands"][-1], old.get("slack", 0)
    new = old | {"outliers": old.get("strays", 0)}
    new["since"] = max((end for start, end in old.get("faults", ()) if start <= -LATEST), default=-LATEST)
    if old.get("tolerant") and new["outliers"] and (wide := old.get("wide")):
        return new | {"bands": [[0, usual, wide]], "precise": False, "outliers": 0, "granted": wide}
    if old.get("precise"):
        new["tolerance"] = math.log(max(1.1, 1 + 0.4 * (high - usual) / (usual + slack)))
    return new


def _of_runs(old: _Row) -> _Row:
    reach, cases = math.exp(2 * old["tolerance"]), 40
    bands = [[usual / reach, usual, usual * reach] for usual in old["usual"]]
    record = {"cases": cases, "fitted_on": cases, "days": cases * old["cycle"] / DAY, "slack": 0.001}
    return record | {"bands": bands, **{name: old[name] for name in ("tolerance", "began", "until")}}


def _with_ceilings(kind: str, rows: Sequence[_Row], budget: float, controls: Controls) -> Iterator[_Row]:
    """A ceiling's limit was worked out at each start, from the budget and the number of its peers."""
    share, fewest = _SHARES[kind]
    peers = [row["ceiling"] for row in rows if controls.muted.isdisjoint((row["id"], *row["names"]))]
    reserved = share * (budget or 0.5)
    costly = sum(_limit(each, reserved / len(peers), 1) > each["floor"] for each in peers)
    for row in rows:
        old, weight = row["ceiling"], controls.weight(row["names"])
        limit = _limit(old, weight * reserved / max(costly, fewest), weight**-0.4)
        limit *= 2 if weight > 1 else 0.5 if weight < 1 else 1  # What `matters` now does to it is undone.
        baseline = {
            "bands": [[0, min(old["usual"], limit), min(limit, LATEST)]],
            "slack": 0.2,
            "peaks": [peak for peak in old["peaks"] if peak[1] <= old["longest"]],
            "days": max(old["until"] - old["since"], 0) / DAY,
            "fitted_on": 0 if row.get("guess") else old["cases"],
            "began": old["since"],
            "is_on_floor": limit <= old["floor"],
        }
        yield row | {"baseline": baseline | {name: old[name] for name in ("cases", "until", "granted")}}


def _limit(ceiling: Mapping[str, float], allowance: float, floor_factor: float) -> float:
    days = min(max((ceiling["until"] - ceiling["since"]) / DAY, 1), 14)
    margin = max((days * allowance) ** -ceiling["tail"], 1.25)
    return float(max(ceiling["longest"] * margin, ceiling["floor"] * floor_factor, ceiling["granted"]))


def _as_one_inactivity(rows: Sequence[_Row]) -> list[_Row]:
    ways_out = {row["way_out"]: row["baseline"]["bands"][0][-1] for row in rows if row["way_out"]}
    return [row | {"ways_out": ways_out} for row in rows if not row["way_out"]]


def _titled(incident: _Row) -> _Row:
    ending = "accepted" if incident["accepted"] else "recovered" if incident["closed"] else None
    title = alert_titles().get(incident["kind"], "Incident")
    return incident | {"title": title, "body": incident["message"], "ending": ending}


def _upgrade_incidents(state: State) -> None:
    """What stood in an incident is firing, and what had a timer is pending."""
    ledger, kinds = state.ledger, {kind.name: kind for kind in KINDS}
    shifts, conditions = ledger.pop_table("drift told"), dict[tuple[str, str, str | None], Condition]()
    for name, since in ledger.pop_table("stuck spells").values():
        watch = rule_id("stuck", name)
        conditions["stuck", watch, None] = Condition("stuck", watch, None, since, due=since)
    for name, due in ledger.pop_table("timers").items():
        kind, _, watch = name.partition(" ")
        if kind in ("offline", "low_battery"):
            conditions[kind, watch, None] = Condition(kind, watch, None, due, due=due)

    closed = {number: _titled(row) for number, row in ledger.pop_table("closed incidents").items()}
    closed_incidents(ledger).update(msgspec.convert(closed, dict[int, Incident]))

    def finding(row: _Row) -> Finding:
        fields = {name: value for name, value in row.items() if value is not None}
        fields |= {"quantity": kinds[row["kind"]].quantity, "since": row["body_time"] or row["time"]}
        fields |= {"unsound": row["subjects"] if row["disables"] else ()}
        shift = {"shift": shifts[row["watch"]]} if row["kind"] == "drift" and row["watch"] in shifts else {}
        return msgspec.convert(fields | {"evidence": row["evidence"] | shift}, Finding)

    causes = {id_: finding(row) for id_, row in ledger.pop_table("causes").items()}
    ledger.table("causes", Finding).update(causes)
    for id_, row in ledger.pop_table("incidents").items():
        for each in map(finding, row["standing"].values()):
            watch = rule_id("inactive", "") if each.kind == "inactive" else each.watch or ""
            key = each.key if kinds[each.kind].is_keyed else None
            conditions[each.kind, watch, key] = Condition(
                *(each.kind, watch, key, each.since),
                due=each.time if each.kind == "chatter" else math.inf,
                finding=each,
                told=True,
                incident=id_,
            )
        ties = (tie.split(" ", 1) for tie in row["ties"])
        shares = [({"sensor": "thing", "near": "group"}.get(word, word), name) for word, name in ties]
        firing = sum(each.incident == id_ for each in conditions.values())
        fields = row | {
            "incident": _titled(row["incident"]),
            "shares": shares,
            "firing": firing,
            "ending": "recovered",
        }
        open_incidents(ledger)[id_] = msgspec.convert(fields, OpenIncident)
    waits = ledger.table("expectations", Expectation).values()
    for wait in (wait for wait in waits if wait.overdue):  # Format 1 had no incidents.
        about = {name: getattr(wait, name) for name in ("head", "key", "body", "body_time")}
        awaited = Finding(
            **about, kind="overdue", watch=wait.rule, message="", evidence={}, since=wait.body_time
        )
        condition = Condition("overdue", wait.rule, wait.key, wait.body_time, finding=awaited, told=True)
        conditions.setdefault(("overdue", wait.rule, wait.key), condition)
    conditions_of(ledger).update(enumerate(conditions.values(), 1))
