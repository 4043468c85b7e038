"""What is caught on machines and processes, with no settings."""

from collections import Counter

import numpy as np
import pytest

from edge_ne.edge.config import Alerts, Config, Duration
from edge_ne.edge.engine.commands import Correction
from edge_ne.edge.engine.models import is_sound
from edge_ne.edge.engine.player import Player
from edge_ne.edge.engine.watch_tables import carried_by, read_carried
from edge_ne.edge.offline.backtest import Backtest
from edge_ne.trainer.core.events import Event
from edge_ne.trainer.core.timetext import DAY, format_instant
from tests.lines import machine, watched
from tests.streams import START, engine_for, in_order, stream

UNITS = Config(provider="numpy", units="hall/{unit}/")


def said(alerts):
    return Counter((alert.kind, *alert.subjects) for alert in alerts)


def press(missing=lambda cycle: False, lag=lambda cycle: 60):
    return lambda cycle: [("down", 0), (None if missing(cycle) else "up", lag(cycle))]


def test_a_fault_that_recurs_keeps_alerting_with_true_evidence():
    alerts, test = watched(machine(press(lambda cycle: cycle >= 150 and cycle % 20 == 10), 500))
    assert said(alerts) == {("overdue", "up"): 18}
    assert (alerts[-1].evidence["answered"], alerts[-1].evidence["cases"]) == (473, 490)
    assert test.notices == []


def test_outliers_that_a_young_baseline_makes_likely_refine_it():
    alerts, test = watched(machine(press(lambda cycle: cycle >= 25 and cycle % 10 == 0), 300))
    assert 0 < len(alerts) <= 4
    assert [notice.kind for notice in test.notices] == ["stopped"]


def test_a_lasting_fault_is_one_incident_and_the_watch_is_there_after_it():
    alerts, test = watched(machine(press(lambda cycle: 120 <= cycle < 220 or cycle == 230), 240))
    assert said(alerts) == {("overdue", "up"): 101}
    assert [(each.alerts, each.state) for each in test.incidents.values()] == [(100, "closed"), (1, "closed")]


def test_wear_is_told_as_drift_and_not_as_a_storm_of_late_heads():
    alerts, test = watched(machine(press(lag=lambda cycle: 60 + max(cycle - 210, 0) / 10), 560))
    assert {alert.kind for alert in alerts} == {"drift"}
    assert 66 <= alerts[0].evidence["lag"] <= 70
    assert len(alerts) == 2
    assert len(test.incidents) == 1


@pytest.mark.parametrize(("frozen", "notices"), [(False, ["new_normal"]), (True, ["frozen"])])
def test_a_change_becomes_normal_after_the_stated_time_unless_frozen(frozen, notices):
    events = machine(press(lag=lambda cycle: 60 if cycle < 120 else 180), 300)
    config = Config(provider="numpy", alerts=Alerts(new_normal_after=Duration(DAY / 2)))
    alerts, test = watched(events, config, freeze_at=events[239].time if frozen else None)
    assert [notice.kind for notice in test.notices] == notices
    overdue = said(alerts)["overdue", "up"]
    assert overdue == (180 if frozen else pytest.approx(DAY / 2 / 780, abs=6))


def test_one_mishap_of_a_slow_process_never_becomes_normal():
    alerts, test = watched(machine(press(lambda cycle: cycle in (120, 160)), 165, pause=(DAY / 2, DAY)))
    assert (said(alerts), test.notices) == ({("overdue", "up"): 2}, [])


def test_either_of_two_heads_answers():
    def steps(cycle):
        return [("inspect", 0), (None if cycle == 130 else "reject" if cycle % 7 == 3 else "pass", 60)]

    assert said(watched(machine(steps, 140))[0]) == {("overdue", "pass", "reject"): 1}


@pytest.mark.parametrize(("other", "heads"), [("job/failed", ("job/done", "job/failed")), ("kettle", None)])
def test_only_the_same_thing_can_stand_in_for_its_own_ending(other, heads):
    events = machine(lambda cycle: [("job/start", 0), (other if cycle % 4 == 0 else "job/done", 60)], 60)
    links = watched(events)[1].engine.watching.links.values()
    assert next((link.heads for link in links if len(link.heads) > 1), None) == heads


def test_a_head_that_only_now_takes_anothers_place_is_a_fault():
    def steps(cycle):
        return [("inspect", 0), ("jam" if cycle >= 120 and cycle % 10 == 0 else "pass", 60)]

    assert said(watched(machine(steps, 250))[0]) == {("overdue", "pass"): 13}


def test_two_recipes_have_a_band_each():
    lags = {130: 140}
    alerts, _ = watched(machine(press(lag=lambda cycle: lags.get(cycle, 240 if cycle % 3 else 60)), 140))
    assert said(alerts) == {("early", "up"): 1}


def test_of_two_events_in_one_second_the_first_heard_is_the_body():
    events = machine(lambda cycle: [("zap", 0), (None if cycle == 70 else "ack", 0)], 80)
    alerts, _ = watched([event._replace(time=float(round(event.time))) for event in events])
    assert [(alert.kind, alert.body, alert.head) for alert in alerts] == [("overdue", "zap", "ack")]


def test_three_bodies_in_a_key_need_three_heads():
    def steps(cycle):
        return [("sent", 2)] * 3 + [("stored", 20), ("stored", 2), (None if cycle == 70 else "stored", 2)]

    [alert], _ = watched(machine(steps, 80, keyed=True))
    assert (alert.key, alert.message[:29]) == ("job70", "stored for job70 is one short")


def test_a_job_of_days_is_watched():
    steps = press(lambda cycle: cycle == 40, lambda cycle: 2 * DAY)
    assert said(watched(machine(steps, 45, pause=(DAY, 9 * DAY)))[0]) == {("overdue", "up"): 1}


def test_a_type_that_comes_twice_in_a_cycle_is_judged_by_its_turn():
    def steps(cycle):
        return [
            ("in", 3),
            ("drive", 1),
            ("halt", 6 if cycle == 80 else 2),
            ("out", 3),
            ("drive", 1),
            ("halt", 6),
        ]

    alerts, _ = watched(machine(steps, 90, pause=(0, 0)))
    assert any("late: 6 s after drive (following in)" in alert.message for alert in alerts)
    assert len({alert.incident for alert in alerts}) == 1


def test_a_line_of_sixty_steps_reads_as_a_chain_and_a_stoppage_names_its_first_step():
    def steps(cycle):
        return [(f"s{step:02}", 900 if (cycle, step) == (44, 17) else 0.5) for step in range(60)]

    engine, events = engine_for(Config(provider="numpy")), machine(steps, 46, pause=(0, 0))
    engine.learn(events[: 40 * 60])
    player = Player(engine)
    for event in events[40 * 60 :]:
        player.feed(event, event.time)
    changes = engine.take()
    assert {(rule.body, rule.head) for rule in engine.state.rules} == {
        (f"s{step:02}", f"s{(step + 1) % 60:02}") for step in range(60)
    }
    assert len(changes.expected) <= 6 * 60
    assert [(alert.kind, alert.head) for alert in changes.alerts] == [("overdue", "s17"), ("resolved", "s17")]


def test_machines_that_merely_keep_a_like_pace_are_not_linked():
    events = in_order(unit("m1", 80, 1) + unit("m2", 80, 2) + unit("m3", 80, 3))
    assert watched(events)[0] == []


def test_a_part_that_is_lost_among_several_on_their_way_is_missed_once():
    starts = START + np.random.default_rng(0).uniform(60, 140, 300).cumsum()
    ends = np.delete(starts + np.random.default_rng(1).normal(400, 2, 300), 250)
    [alert], _ = watched(stream(entered=starts, left=ends))
    assert (alert.kind, alert.body_time) == ("overdue", format_instant(round(starts[250], 3)))


@pytest.mark.parametrize("first_overlap", [0, 150])
def test_parts_that_now_and_then_overlap_each_need_their_own_head(first_overlap):
    gaps = np.random.default_rng(0).uniform(300, 900, 300)
    gaps[first_overlap + 5 :: 15] = 50
    starts = (START + gaps.cumsum()).round(3)
    ends = np.delete(starts + np.random.default_rng(1).normal(100, 2, 300), 275)
    [alert], _ = watched(stream(entered=starts, left=ends))
    assert (alert.kind, alert.body_time) == ("overdue", format_instant(starts[275]))


def unit(name, cycles, seed, lag=40, missing=(), start=START):
    def steps(cycle):
        return [(f"hall/{name}/load", 0), (None if cycle in missing else f"hall/{name}/weld", lag)]

    return machine(steps, cycles, seed=seed, start=start)


def test_a_new_unit_is_watched_from_its_first_cycle():
    known = unit("m1", 60, 1)
    events = known + unit("m2", 3, 2, missing=[0], start=known[-1].time + 100)
    assert said(watched(events, UNITS)[0]) == {("overdue", "hall/m2/weld"): 1}
    assert watched(events)[0] == []


def test_a_unit_that_is_steadily_slower_than_its_peers_drifts():
    events = in_order(unit("m1", 80, 1) + unit("m2", 80, 2) + unit("m3", 80, 3, lag=46))
    assert [alert.subjects for alert in watched(events, UNITS)[0] if alert.kind == "drift"] == [
        ("hall/m3/weld",)
    ]


def test_waits_that_one_batch_job_ended_are_no_evidence():
    times = START + np.random.default_rng(0).uniform(0, 20_000, 200)
    events = [Event("made", time, str(job)) for job, time in enumerate(times)]
    events += [Event("purged", START + 21_000 + job / 10, str(job)) for job in range(200)]
    assert watched(in_order(events))[1].engine.watching.links == {}


def test_a_machine_that_never_rests_has_no_unusual_time():
    events = machine(lambda cycle: [("pump/started", 0)], 900, start=START + 3 * DAY)
    assert list(Backtest(Config(provider="numpy")).run(events)) == []


@pytest.mark.parametrize("seed", range(6))
def test_any_mixture_of_faults_gives_sound_alerts_and_watches(seed):
    """Lags, misses, keys, rounding and the pace all change at random, and the owner answers at random."""
    random = np.random.default_rng(seed)
    phases = [(random.choice([0, 0.3, 5, 200], 3), random.choice([0, 0, 0.1, 1], 3)) for _ in range(5)]

    def steps(cycle):
        lags, misses = phases[cycle // 50]
        names = [f"m{cycle % 2}/{name}" for name in random.choice(["abc", "aba"], p=[0.9, 0.1])]
        return [
            (None if random.random() < miss else name, lag)
            for name, lag, miss in zip(names, lags, misses, strict=True)
        ]

    events = machine(
        steps, 250, pause=(1, 1 + 300 * (seed % 3)), jitter=0.1 * (seed % 4), keyed=seed % 5 == 0
    )
    alerts = Alerts(new_normal_after=Duration(3000))
    player = Player(
        engine_for(Config(provider="numpy", alerts=alerts, units="{unit}/" if seed % 2 else None))
    )
    engine, raised = player.engine, []
    for event in events:
        event = event._replace(time=float(round(event.time))) if seed % 6 == 0 else event
        raised += player.step(event, event.time).alerts
        if random.random() < 0.01:
            action, incident = (
                random.choice(["accept", "freeze", "thaw"]),
                next(iter(engine.watching.incidents.open), ""),
            )
            engine.obey(Correction(str(action), incident))
    assert all(0 <= alert.evidence.get("answered", 0) <= alert.evidence.get("cases", 0) for alert in raised)
    assert all(map(is_sound, engine.state.learned))
    read_carried(carried_by(engine.state))


def test_a_link_that_held_by_luck_is_dropped():
    events = machine(
        lambda cycle: [("down", 0), ("up" if cycle < 30 or cycle % 4 == 0 else None, 60)], 300, keyed=True
    )
    alerts, test = watched(events)
    assert 0 < len(alerts) < 60
    assert "stopped" in [notice.kind for notice in test.notices]
