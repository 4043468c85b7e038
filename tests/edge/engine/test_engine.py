"""Expectations and alerts, in event time."""

import re

import msgspec
import numpy as np
import pytest

from edge_ne.edge.alerting.budget import choose_alerting
from edge_ne.edge.config import Alerts, Config, Duration, HandRule, Limits
from edge_ne.edge.offline.backtest import Backtest
from edge_ne.trainer.core.events import Event
from edge_ne.trainer.core.timetext import format_instant
from edge_ne.trainer.discovery.rules import Rule
from edge_ne.trainer.memory.outages import SITE
from tests.streams import DAY, START, after, backtest, in_order, irregular, stream

BODIES = irregular(120).round(3)
HEADS = after(BODIES, 300)
BY_HAND = Config(rule=(HandRule(body="start", head="done", within=Duration(600), after=Duration(60)),))


def pipeline_for(config=BY_HAND):
    return Backtest(config).pipeline


def kinds_at(pipeline, time):
    pipeline.watcher.advance(time)
    return [alert.kind for alert in pipeline.take().alerts]


def test_a_missing_head_raises_one_alert_in_plain_words():
    [alert], _ = backtest(stream(pump=BODIES, full=np.delete(HEADS, 100)))
    assert (alert.kind, alert.body, alert.head) == ("overdue", "pump", "full")
    assert alert.body_time == format_instant(BODIES[100])
    assert format_instant(BODIES[100] + 330) < alert.time < format_instant(BODIES[100] + 400)
    assert re.fullmatch(
        r"full has not come: pump was 5.9 min ago, .* 5.4 min in (\d+) of \1 cases", alert.message
    )


def test_a_late_head_resolves_it():
    alerts, _ = backtest(stream(pump=BODIES, full=HEADS + 500 * (np.arange(120) == 100)))
    assert [alert.kind for alert in alerts] == ["overdue", "resolved"]
    assert alerts[0].body_time == alerts[1].body_time


def test_an_early_head_raises_nothing():
    assert backtest(stream(pump=BODIES, full=HEADS - 200 * (np.arange(120) == 100)))[0] == []


def test_rules_that_miss_the_same_event_make_one_alert():
    alerts, test = backtest(stream(a=BODIES, b=HEADS, c=np.delete(after(HEADS, 200, seed=2), 100)))
    assert len(test.pipeline.watcher.alerting) == 3
    assert [alert.head for alert in alerts] == ["c"]


def test_a_log_cut_short_gives_the_same_alerts_up_to_the_cut():
    events = stream(
        pump=BODIES, full=np.delete(HEADS, [40, 70, 110]), noise=irregular(300, seed=3, least=0, spread=3500)
    )
    whole, _ = backtest(events)
    cut = events[: len(events) * 3 // 4]
    expected = [alert for alert in whole if alert.time <= format_instant(cut[-1].time)]
    assert 0 < len(expected) < len(whole)
    assert backtest(cut)[0] == expected


def test_an_undependable_rule_expects_with_its_true_probability_and_never_alerts():
    bodies = irregular(700)
    alerts, test = backtest(
        stream(a=bodies, b=after(bodies, 300)[np.random.default_rng(0).random(700) < 0.6])
    )
    rows = test.summary().calibration
    assert alerts == []
    assert np.average(
        [row.predicted for row in rows], weights=[row.expectations for row in rows]
    ) == pytest.approx(0.6, abs=0.05)


def test_the_budget_takes_the_cheapest_rules_and_the_owners():
    def rule(id_, misses, **more):
        counts = {"support": 100 - misses, "bodies": 100, "confidence": 1 - misses / 100, "until": 10.0 * DAY}
        return Rule(id=id_, body="a", head=id_, lag=10, lag_low=9, lag_high=11, **counts | more)

    rules = [
        rule("clean", 0),
        rule("fair", 3),
        rule("poor", 9),
        rule("muted", 0, muted=True),
        rule("pinned", 50, pinned=True),
    ]
    assert choose_alerting(rules, {}, 0) == {"pinned"}
    assert choose_alerting(rules, {}, 0.5) == {"pinned", "clean", "fair"}
    assert choose_alerting(rules, {}, 5) == {"pinned", "clean", "fair", "poor"}


def test_a_hundred_thousand_keys_are_open_at_once():
    pipeline = pipeline_for(msgspec.structs.replace(BY_HAND, learning=type(BY_HAND.learning)(dim=8)))
    for name, delay in (("start", 0), ("done", 300)):
        for job in range(100_000):
            if (name, job) != ("done", 17):
                pipeline.accept(Event(name, START + delay + job / 1000, str(job)), START + delay + job / 1000)
        assert len(pipeline.watcher.open) == (1 if delay else 100_000)
    pipeline.watcher.advance(START + 1000)
    assert [alert.key for alert in pipeline.take().alerts] == ["17"]


def test_expectations_past_the_limit_are_counted():
    pipeline = pipeline_for(msgspec.structs.replace(BY_HAND, limits=Limits(expectations=3)))
    for job in range(5):
        pipeline.accept(Event("start", START, str(job)), START)
    assert (len(pipeline.watcher.open), pipeline.watcher.refused) == (3, 2)


def test_late_data_has_a_grace_period():
    pipeline = pipeline_for()
    pipeline.accept(Event("start", START), START)
    assert kinds_at(pipeline, START + 625) == []
    pipeline.accept(Event("done", START + 500), START + 625)
    assert kinds_at(pipeline, START + 2000) == []


def test_a_head_that_arrives_before_its_body_still_answers_it():
    pipeline = pipeline_for()
    pipeline.accept(Event("done", START + 100), START + 100)
    pipeline.accept(Event("start", START), START + 101)
    assert kinds_at(pipeline, START + 2000) == []


@pytest.mark.parametrize(
    ("down", "up", "kinds"), [(10, 50, ["overdue"]), (200, 203, ["overdue"]), (200, 400, []), (599, 601, [])]
)
def test_downtime_silences_only_what_it_could_have_hidden(down, up, kinds):
    pipeline = pipeline_for()
    pipeline.accept(Event("start", START), START)
    pipeline.state.knowledge.outages.begin(SITE, int(1000 * (START + down)))
    pipeline.state.knowledge.outages.end(SITE, int(1000 * (START + up)))
    assert kinds_at(pipeline, START + 2000) == kinds


def test_nothing_is_expected_of_a_source_that_is_offline():
    pipeline = pipeline_for()
    pipeline.accept(Event("done", START - 100, source="bridge/tank"), START - 100)
    pipeline.accept(Event("start", START), START)
    pipeline.set_available("bridge", False, START + 10)
    assert kinds_at(pipeline, START + 2000) == []
    pipeline.set_available("bridge", True, START + 3000)
    pipeline.accept(Event("start", START + 4000), START + 4000)
    assert kinds_at(pipeline, START + 6000) == ["overdue"]


def test_a_beginning_gets_a_guessed_end_that_never_alerts():
    pipeline = pipeline_for(Config())
    pipeline.accept(Event("take_shower/begin", START), START)
    [guess] = (expectation.published() for expectation in pipeline.take().expected)
    assert (guess["head"], guess["guess"], guess["rule"]) == ("take_shower/end", True, None)
    assert kinds_at(pipeline, START + 400 * DAY) == []


@pytest.mark.parametrize(("alerts", "count"), [(Alerts(), 1), (Alerts(budget=0), 0)])
def test_an_event_at_an_odd_hour_is_unusual(alerts, count):
    mornings = START + DAY * np.arange(60) + np.random.default_rng(0).normal(7.5 * 3600, 1500, 60)
    events = stream(make_breakfast=np.r_[mornings, START + 60 * DAY + 2.5 * 3600])
    raised = list(Backtest(Config(alerts=alerts)).run(events))
    assert [(alert.kind, alert.time[11:16]) for alert in raised] == [("unusual_time", "02:30")] * count


def test_a_flood_of_names_leaves_the_rules_alone():
    _, test = backtest(stream(pump=BODIES, full=HEADS), Config(limits=Limits(types=100)))
    pipeline = test.pipeline
    for event in in_order(Event(f"flood/{index}", HEADS[-1] + index) for index in range(5000)):
        pipeline.accept(event, event.time)
        if pipeline.is_full:
            pipeline.evict("limits.types")
    pipeline.adopt(pipeline.analyst.study(pipeline.task(thorough=True)))
    assert len(pipeline.state.knowledge.names()) == pipeline.types <= 100
    assert [(rule.body, rule.support) for rule in pipeline.state.rules] == [("pump", 120)]
