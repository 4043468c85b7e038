"""The JSON routes. Each takes the view and the URL's query."""

import heapq
import time
from collections.abc import Callable
from datetime import tzinfo

import msgspec
import numpy as np

from edge_ne.edge.notify.incidents import Incident
from edge_ne.edge.offline.explain import explain
from edge_ne.edge.priors import blend
from edge_ne.edge.services.web import plots, stories
from edge_ne.edge.services.web.chains import Step, chains
from edge_ne.edge.services.web.queries import NotFoundError, Query
from edge_ne.edge.services.web.view import View
from edge_ne.edge.watches.kinds import alert_titles, endings
from edge_ne.edge.watches.outcomes import Expectation
from edge_ne.trainer.core.timetext import DAY, EPOCH_WEEKDAY, HOUR, format_instant, read_instant, say_duration
from edge_ne.trainer.discovery.routines import local_seconds
from edge_ne.trainer.discovery.rules import Rule
from edge_ne.trainer.memory.knowledge import Knowledge

_MOST_SOURCES_NAMED = 20
_LATEST_ALERTS = 3  # of an incident
_LONGEST_CHAIN = 100  # steps


def _status(view: View, _: Query) -> object:
    snapshot, daemon = view.snapshot(), view.daemon
    stay = snapshot.site.controls.stay_at(time.time())
    return msgspec.structs.asdict(snapshot.status) | {
        "device": daemon.device,
        "broker": str(daemon.connection.address),
        "problem": view.problem(),
        "time": format_instant(time.time()),
        "offline_sources": heapq.nsmallest(_MOST_SOURCES_NAMED, snapshot.site.offline),
        "kinds": alert_titles(),
        "endings": sorted(endings()),
        "waiting": sum(map(_is_waiting, snapshot.expectations)),
        "missing": sum(each.overdue for each in snapshot.expectations),
        "mode_until": stay and format_instant(stay.until),
        "actions": daemon.config.actions,
        "topics": daemon.topics,
        "rejections": [
            each._asdict() | {"time": format_instant(each.time)} for each in daemon.rejections.copy()
        ],
    }


def _incidents(view: View, query: Query) -> object:
    incidents = _closed(view) if query.closed else view.snapshot().incidents
    found = query.search(
        [*view.snapshot().incidents, *_closed(view)] if query.id else incidents,
        lambda each: f"{each.message} {' '.join(each.subjects)}",
        lambda each: each.id,
    )
    return query.page(found, lambda each: each, lambda each: -read_instant(each.closed or each.opened))


def _closed(view: View) -> list[Incident]:
    return list(view.ask(view.daemon.view.closed_incidents).values())


def _incident(view: View, query: Query) -> object:
    incident = next(
        (each for each in (*view.snapshot().incidents, *_closed(view)) if each.id == query.id), None
    )
    if not incident:
        raise NotFoundError("there is no incident with that id")
    found = view.ask(lambda: view.daemon.view.case_of(query.id))
    later = [each for each in view.alerts() if each.incident == query.id and each.id != incident.cause]
    return msgspec.structs.asdict(incident) | {
        "first": found and found[0].finding.as_alert(),
        "latest": later[-_LATEST_ALERTS:],
        "timeline": stories.timeline(*found) if found else [],
        "plot": found and plots.plot(found[0]),
    }


def _watches(view: View, query: Query) -> object:
    signals = view.ask(view.daemon.view.signals)
    chosen = sorted(signal for signal, is_watched in signals.items() if not (query.unwatched and is_watched))
    found = query.search(chosen, str)
    shown = found[query.offset : query.offset + query.limit]
    things = view.ask(lambda: view.daemon.view.things(shown))
    return {"total": len(found), "items": things, "things": len(signals), "watched": sum(signals.values())}


def _muted(view: View, query: Query) -> object:
    found = query.search(list(view.ask(view.daemon.view.muted).items()), lambda each: each[1])
    return query.page(found, lambda each: {"target": each[0], "what": each[1]})


def _chains(view: View, query: Query) -> object:
    def shown(steps: list[Step]) -> object:
        return {"steps": steps[:_LONGEST_CHAIN], "more": max(len(steps) - _LONGEST_CHAIN, 0)}

    snapshot = view.snapshot()
    found = chains(snapshot.rules, snapshot.links)
    return query.page(query.search(found, lambda steps: " ".join(each.event for each in steps)), shown)


def _why(view: View, query: Query) -> object:
    found = explain(view.state_of(query.body, query.head), query.body, query.head, view.snapshot().links)
    return {"reasons": found.reasons}


def _rules(view: View, query: Query) -> object:
    snapshot = view.snapshot()
    rules = [rule for rule in snapshot.rules if not query.alerting or rule.id in snapshot.alerting]
    found = query.search(rules, lambda rule: f"{rule.body} {rule.head} {rule.id}", lambda rule: rule.id)
    return query.page(found, lambda rule: _described(rule, snapshot.alerting))


def _described(rule: Rule, alerting: frozenset[str]) -> dict[str, object]:
    return msgspec.structs.asdict(rule) | {
        "alerting": rule.id in alerting,
        "sentence": rule.sentence(),
        "notes": rule.notes(),
        "said": {name: say_duration(getattr(rule, name)) for name in ("lag", "lag_low", "lag_high")},
    }


def _rule(view: View, query: Query) -> object:
    snapshot = view.snapshot()
    rule = next((rule for rule in snapshot.rules if rule.id == query.id), None)
    found = rule and explain(
        view.state_of(rule.body, rule.head), rule.body, rule.head, snapshot.links, bars=40
    )
    if not found or not found.rule:
        raise NotFoundError("there is no rule with that id: it may have been retired")
    return _described(found.rule, snapshot.alerting) | {"reasons": found.reasons, "curve": found.curve}


def _routines(view: View, query: Query) -> object:
    found = query.search(view.snapshot().site.routines, lambda routine: routine.event)
    return query.page(found, lambda each: msgspec.structs.asdict(each) | {"sentence": each.sentence()})


def _types(view: View, query: Query) -> object:
    counts, snapshot = view.event_counts(), view.snapshot()
    routines = {routine.event: routine.sentence() for routine in snapshot.site.routines}

    found = query.search(list(counts), str, str)
    first = heapq.nsmallest(query.offset + query.limit, found, lambda name: (-counts[name], name))
    names = first[query.offset :]
    knowledge = view.state_of(*names).knowledge

    def shown(name: str) -> object:
        habit, seen = snapshot.habits.get(name), _seen(knowledge, name, view.daemon.config.zone)
        hours = habit and habit.profile.hours.round(4).tolist()
        return {
            "name": name,
            "events": counts[name],
            "hours": hours,
            "routine": routines.get(name),
            "seen": seen,
        }

    return {"total": len(found), "items": list(map(shown, names))}


def _seen(knowledge: Knowledge, name: str, zone: tzinfo) -> dict[str, list[int]]:
    """How often a type has begun in each hour and on each weekday, with nothing of its prior."""
    local = local_seconds(knowledge.listed(name)[0].times / 1000, zone).astype(np.int64)
    return {
        "hours": np.bincount(local // HOUR % 24, minlength=24).tolist(),
        "weekdays": np.bincount((local // DAY + EPOCH_WEEKDAY) % 7, minlength=7).tolist(),
    }


def _type(view: View, query: Query) -> object:
    name, config = query.name, view.daemon.config
    knowledge = view.state_of(name).knowledge
    if name not in knowledge:
        raise NotFoundError("no event with that name has been seen")
    prior, times = view.daemon.view.prior(name), knowledge.listed(name)[0].times / 1000
    # The habit is what alerts go by. A type that has not been profiled yet has none.
    habit = view.snapshot().habits.get(name)
    profile = habit.profile if habit else blend(prior, times, config.zone)
    return {
        "name": name,
        "events": knowledge.events_of(name),
        "onsets": habit.onsets if habit else len(times),
        "last": format_instant(float(times[-1])) if len(times) else None,
        "timezone": str(config.zone),
        "hours": profile.hours.round(5).tolist(),
        "weekdays": profile.weekdays.round(5).tolist(),
        "seen": _seen(knowledge, name, config.zone),
        "prior": {
            "hours": np.round(prior.hour_of_day, 5).tolist(),
            "weekdays": [round(share, 5) for share in prior.weekday.values()],
            "understood_as": prior.understood_as,
        },
    }


def _expectations(view: View, query: Query) -> object:
    chosen = [
        each
        for each in view.snapshot().expectations
        if (each.overdue if query.overdue else _is_waiting(each))
    ]
    found = query.search(chosen, lambda each: f"{each.body} {each.head} {each.key or ''}")

    def shown(expectation: Expectation) -> object:
        return {"id": expectation.id} | expectation.published()

    return query.page(found, shown, lambda each: -each.latest if query.overdue else each.latest)


def _is_waiting(expectation: Expectation) -> bool:
    """One whose head came early stays open for the forecast's sake, but nothing is missing."""
    return not (expectation.overdue or expectation.excused)


def _alerts(view: View, query: Query) -> object:
    return query.page(query.search(view.alerts()[::-1], lambda alert: alert.message), lambda alert: alert)


ROUTES: dict[str, Callable[[View, Query], object]] = {
    "/api/status": _status,
    "/api/incidents": _incidents,
    "/api/incident": _incident,
    "/api/watches": _watches,
    "/api/muted": _muted,
    "/api/chains": _chains,
    "/api/why": _why,
    "/api/rules": _rules,
    "/api/rule": _rule,
    "/api/routines": _routines,
    "/api/types": _types,
    "/api/type": _type,
    "/api/expectations": _expectations,
    "/api/alerts": _alerts,
}
