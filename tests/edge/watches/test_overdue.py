import re

import numpy as np
import pytest

from edge_ne import Monitor
from edge_ne.edge.config import Config, Duration, HandRule, Limits
from edge_ne.edge.storage.corrections import control
from edge_ne.trainer.core.events import Event
from edge_ne.trainer.core.timetext import format_instant
from tests.streams import START, after, backtest, in_order, irregular, stream

BODIES = irregular(120).round(3)
HEADS = after(BODIES, 300)


def written(*rules, **config):
    return Config(
        rule=tuple(HandRule(body, head, Duration(within)) for body, head, within in rules), **config
    )


def kinds(events, config=None):
    return [alert.kind for alert in backtest(events, config)[0]]


def test_a_missing_head_raises_one_alert_in_plain_words():
    [alert], _ = backtest(stream(pump=BODIES, full=np.delete(HEADS, 100)))
    assert (alert.kind, alert.body, alert.head, alert.subjects) == ("overdue", "pump", "full", ("full",))
    assert alert.body_time == format_instant(BODIES[100])
    assert format_instant(BODIES[100] + 360) < alert.time < format_instant(BODIES[100] + 450)
    assert re.fullmatch(
        r"full has not come: pump was 6.5 min ago, and it came within 6 min in 100 of 100 cases",
        alert.message,
    )
    assert alert.evidence["usual"] == pytest.approx(300, rel=0.01)


def test_a_late_head_resolves_it():
    (overdue, resolved), _ = backtest(stream(pump=BODIES, full=HEADS + 500 * (np.arange(120) == 100)))
    assert (overdue.kind, resolved.kind) == ("overdue", "resolved")
    assert (resolved.body_time, resolved.resolves) == (overdue.body_time, overdue.id)


def test_an_early_head_is_not_missing():
    assert "overdue" not in kinds(stream(pump=BODIES, full=HEADS - 200 * (np.arange(120) == 100)))


def test_rules_that_miss_the_same_event_make_one_alert():
    alerts, _ = backtest(stream(a=BODIES, b=HEADS, c=np.delete(after(HEADS, 200, seed=2), 100)))
    assert [alert.head for alert in alerts] == ["c"]


def test_a_door_that_is_opened_again_at_once_and_left_open_alerts():
    opened, shut = np.r_[BODIES, BODIES[-1] + 20], after(BODIES, 8, spread=0.1)
    [alert], _ = backtest(stream(**{"door/open": opened, "door/closed": shut, "other": [opened[-1] + 900]}))
    assert (alert.head, alert.body_time) == ("door/closed", format_instant(opened[-1]))


def test_a_head_that_comes_once_for_each_burst_is_not_missed_for_the_rest():
    assert kinds(stream(motion=(BODIES[:, None] + [0, 10, 20]).ravel(), light=after(BODIES, 3))) == []


def test_the_last_event_of_a_burst_starts_the_wait_for_the_next():
    [alert], _ = backtest(
        stream(motion=[START, START + 20], other=[START + 9000]), written(("motion", "motion", 3600))
    )
    assert alert.body_time == format_instant(START + 20)


@pytest.mark.parametrize("seed", [1, 2])
def test_a_healthy_machine_with_an_uneven_pace_raises_nothing(seed):
    starts = irregular(500, seed=seed, least=400, spread=400)
    assert kinds(stream(**{"press/start": starts, "press/done": after(starts, 60)})) == []


def test_a_head_that_others_took_is_not_said_never_to_have_come():
    events = stream(start=[START, START + 100], done=[START + 200], other=[START + 2000])
    [alert], _ = backtest(events, written(("start", "done", 600)))
    assert alert.message.startswith("done is one short")


def test_one_late_head_resolves_one_miss():
    events = stream(start=START + np.array([0, 1000, 2000]), done=[START + 3000])
    alerts, _ = backtest(events, written(("start", "done", 60)))
    assert [alert.kind for alert in alerts] == ["overdue"] * 3 + ["resolved"]
    assert alerts[-1].resolves == alerts[2].id


def test_repeats_are_recognised_among_many_keys():
    events = [Event("start", START + job / 10, str(job)) for job in range(100)] + [Event("end", START + 900)]
    config = written(("start", "valve/open", 60), ("start", "valve/closed", 120))
    assert sorted(int(alert.key) for alert in backtest(events, config)[0]) == list(range(100))


def test_numbered_machines_are_not_one_sensor():
    config = written(("start", "press_0", 60), ("start", "press_1", 60))
    alerts, _ = backtest(stream(start=[START], end=[START + 900]), config)
    assert sorted(alert.head for alert in alerts) == ["press_0", "press_1"]


def test_overdue_heads_leave_room_for_other_rules():
    events = [Event("start", START, str(job)) for job in range(3)] + stream(
        a=[START + 900], end=[START + 2000]
    )
    config = written(("start", "done", 60), ("a", "b", 60), limits=Limits(expectations=3))
    assert [alert.head for alert in backtest(in_order(events), config)[0]] == ["done"] * 3 + ["b"]


def test_a_pinned_rule_alerts_whatever_the_budget(tmp_path):
    monitor = Monitor(budget=0, provider="numpy")
    monitor.learn_many(stream(pump=BODIES[:-1], full=HEADS[:-1]))
    monitor.save(tmp_path)
    for action, expected in (("unpin", []), ("pin", ["full"])):
        control(tmp_path, action, "pump", "full")
        monitor = Monitor.load(tmp_path, budget=0, provider="numpy")
        assert [
            each.head for each in monitor.observe("pump", BODIES[-1]) + monitor.advance(HEADS[-1] + 300)
        ] == expected


def test_a_written_list_of_heads_is_answered_by_any():
    events = stream(scan=START + np.arange(3) * 1000, ok=[START + 20], reject=[START + 1020, START + 2500])
    (overdue, resolved), _ = backtest(events, written(("scan", ("ok", "reject"), 60)))
    assert (overdue.subjects, overdue.body_time) == (("ok", "reject"), format_instant(START + 2000))
    assert overdue.message.startswith("ok or reject has not come")
    assert resolved.resolves == overdue.id
