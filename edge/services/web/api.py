"""The JSON routes. Each takes the view and the URL's query, and lists come a page at a time."""

import heapq
import time
from collections.abc import Callable, Sequence
from typing import Annotated, TypeVar

import msgspec
import numpy as np

from edge_ne.edge.offline.explain import explain
from edge_ne.edge.priors import blend
from edge_ne.edge.services.web.view import View
from edge_ne.edge.watches.kinds import alert_titles, endings
from edge_ne.edge.watches.outcomes import Expectation
from edge_ne.trainer.core.events import MAX_TEXT_LENGTH
from edge_ne.trainer.core.timetext import format_instant, say_duration
from edge_ne.trainer.discovery.rules import Rule

_T = TypeVar("_T")
_Text = Annotated[str, msgspec.Meta(max_length=MAX_TEXT_LENGTH)]
_MOST_SOURCES_NAMED = 20


class NotFoundError(Exception):
    pass


class Query(msgspec.Struct, forbid_unknown_fields=True):
    """`q` holds words that must all occur in an item's names, in any letter case."""

    q: _Text = ""
    offset: Annotated[int, msgspec.Meta(ge=0, le=1_000_000)] = 0
    limit: Annotated[int, msgspec.Meta(ge=0, le=500)] = 50
    id: _Text = ""
    name: _Text = ""
    alerting: bool = False
    overdue: bool = False

    def search(self, items: Sequence[_T], text: Callable[[_T], str]) -> Sequence[_T]:
        for word in set(self.q.casefold().split()):
            items = [item for item in items if word in text(item).casefold()]
        return items

    def page(
        self,
        items: Sequence[_T],
        shown: Callable[[_T], object],
        order: Callable[[_T], float | tuple[int, str]] | None = None,
    ) -> dict[str, object]:
        end = self.offset + self.limit
        first = heapq.nsmallest(end, items, order) if order else items
        return {"total": len(items), "items": [shown(item) for item in first[self.offset : end]]}


def _status(view: View, _: Query) -> object:
    snapshot, daemon = view.snapshot(), view.daemon
    return msgspec.structs.asdict(snapshot.status) | {
        "device": daemon.device,
        "broker": str(daemon.link.address),
        "problem": view.problem(),
        "time": format_instant(time.time()),
        "timezone": str(daemon.config.zone),
        "offline_sources": heapq.nsmallest(_MOST_SOURCES_NAMED, snapshot.site.offline),
        "kinds": alert_titles(),
        "endings": sorted(endings()),
    }


def _rules(view: View, query: Query) -> object:
    snapshot = view.snapshot()
    rules = [rule for rule in snapshot.rules if not query.alerting or rule.id in snapshot.alerting]
    found = query.search(rules, lambda rule: f"{rule.body} {rule.head} {rule.id}")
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
    found = rule and explain(view.state_of(rule.body, rule.head), rule.body, rule.head, bars=40)
    if not found or not found.rule:
        raise NotFoundError("there is no rule with that id: it may have been retired")
    return _described(found.rule, snapshot.alerting) | {"reasons": found.reasons, "curve": found.curve}


def _routines(view: View, query: Query) -> object:
    found = query.search(view.snapshot().site.routines, lambda routine: routine.event)
    return query.page(found, lambda each: msgspec.structs.asdict(each) | {"sentence": each.sentence()})


def _types(view: View, query: Query) -> object:
    counts, snapshot = view.event_counts(), view.snapshot()
    routines = {routine.event: routine.sentence() for routine in snapshot.site.routines}

    def shown(name: str) -> object:
        habit = snapshot.habits.get(name)
        hours = habit and habit.profile.hours.round(4).tolist()
        return {"name": name, "events": counts[name], "hours": hours, "routine": routines.get(name)}

    return query.page(query.search(list(counts), str), shown, lambda name: (-counts[name], name))


def _type(view: View, query: Query) -> object:
    name, config = query.name, view.daemon.config
    knowledge = view.state_of(name).knowledge
    if name not in knowledge:
        raise NotFoundError("no event with that name has been seen")
    prior, times = view.daemon.view.prior(name), knowledge.listed(name)[0].times / 1000
    # The habit is what alerts go by. A type that has not been studied yet has none.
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
        "prior": {
            "hours": np.round(prior.hour_of_day, 5).tolist(),
            "weekdays": [round(share, 5) for share in prior.weekday.values()],
            "understood_as": prior.understood_as,
        },
    }


def _expectations(view: View, query: Query) -> object:
    chosen = [each for each in view.snapshot().expectations if each.overdue == query.overdue]
    found = query.search(chosen, lambda each: f"{each.body} {each.head} {each.key or ''}")

    def shown(expectation: Expectation) -> object:
        return {"id": expectation.id} | expectation.published()

    return query.page(found, shown, lambda each: -each.latest if query.overdue else each.latest)


def _alerts(view: View, query: Query) -> object:
    return query.page(query.search(view.alerts()[::-1], lambda alert: alert.message), lambda alert: alert)


ROUTES: dict[str, Callable[[View, Query], object]] = {
    "/api/status": _status,
    "/api/rules": _rules,
    "/api/rule": _rule,
    "/api/routines": _routines,
    "/api/types": _types,
    "/api/type": _type,
    "/api/expectations": _expectations,
    "/api/alerts": _alerts,
}
