"""The same events under two origins are refused. Different sites that look alike are not."""

import gzip

import numpy as np
import pytest

from edge_ne.edge.config import Config
from edge_ne.edge.engine.state import State
from edge_ne.edge.offline.merge import merge
from edge_ne.edge.storage.store import read_state
from edge_ne.export.model import load_model
from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.core.events import Event
from edge_ne.trainer.core.settings import Settings
from edge_ne.trainer.memory.duplicates import Side, check_no_duplicates, find_duplicates
from edge_ne.trainer.memory.knowledge import Knowledge
from tests.edge.fleet.sites import START, assert_counted_once, exported, install, pairs, quiet, trained
from tests.live import command

DAY = 86_400
MIDNIGHT = START // DAY * DAY


def merged(out, *sources):
    return merge(sources, out, Config(provider="numpy"), quiet)


def learned(events, keep=2000):
    knowledge = Knowledge(Settings(), keep=keep)
    for event in sorted(events, key=lambda event: event.time):
        knowledge.learn(event)
    return knowledge


def duplicates(*logs, keep=2000):
    sides = [Side.of(each.own, each) for each in (learned(log, keep) for log in logs)]
    found = find_duplicates(*sides, Settings())
    assert bool(found) == bool(find_duplicates(*sides[::-1], Settings()))
    return found


def home(seed, days=30, resolution=1):
    """Every home has the same timers, heartbeat and sunset. Only what people do differs."""
    rng = np.random.default_rng(seed)
    dusk = np.random.default_rng(99).uniform(60, 180, days).cumsum().round()
    times = {
        "heating/on": DAY * np.arange(days) + 6 * 3600,
        "bins/reminder": DAY * np.arange(0, days, 7) + 19 * 3600,
        "heartbeat": np.arange(0, days * DAY, 3000),
        "porch/on": DAY * np.arange(days) + 18 * 3600 + dusk,
    } | {name: rng.uniform(0, days * DAY, 8 * days) // resolution * resolution for name in ("door", "tap")}
    return [Event(name, MIDNIGHT + time) for name, each in times.items() for time in each.tolist()]


def test_logs_with_rows_in_common_are_refused_by_name_and_nothing_is_added(tmp_path):
    events = pairs(60)
    a, b = trained(tmp_path / "a", events[:80]), trained(tmp_path / "b", events[48:])
    with pytest.raises(EdgeNeError, match=r"/a and .*/b overlap.*'pump'.*from 2020-09-1\d"):
        merged(a, b)
    assert_counted_once(read_state(a).knowledge, events[:80])
    assert_counted_once(read_state(trained(a, events[48:])).knowledge, events)


def test_a_real_home_cut_with_an_overlap_is_refused_and_cut_cleanly_is_whole(shared_data, tmp_path):
    header, *rows = gzip.decompress((shared_data / "kasteren_a" / "events.csv.gz").read_bytes()).splitlines()
    for name, part in (("early", rows[:2000]), ("late", rows[1200:]), ("rest", rows[2000:])):
        (log := tmp_path / f"{name}.csv").write_bytes(b"\n".join([header, *part]))
        trained(tmp_path / name, log)
    with pytest.raises(EdgeNeError, match="overlap"):
        merged(tmp_path / "all", tmp_path / "early", tmp_path / "late")
    assert merged(tmp_path / "all", tmp_path / "early", tmp_path / "rest").events == 3128


def test_devices_that_share_a_sensor_merge_once_one_has_forgotten_it(tmp_path):
    bell = pairs(30, "bell", "bell/off", seed=1)
    a = trained(tmp_path / "a", pairs(30) + bell)
    b = trained(tmp_path / "b", pairs(30, "saw", "dust", seed=2) + bell)
    with pytest.raises(EdgeNeError, match="of 'bell', 'bell/off', from"):
        merged(tmp_path / "all", a, b)
    for name in ("bell", "bell/off"):
        command("forget", name, "--state", b)
    merged(tmp_path / "all", a, b)
    assert read_state(tmp_path / "all").knowledge.table(["bell", "saw"]).counts.tolist() == [30, 30]


@pytest.mark.parametrize("shared", [1, 2, 10, 200])
def test_any_number_of_rows_in_common_is_found(shared):
    events = pairs(200)
    found = duplicates(events[:200], events[200 - shared :])
    assert (found.since, found.until) == (1000 * events[200 - shared].time, 1000 * events[199].time)


def test_a_stretch_in_common_is_found_among_others_that_differ():
    events, others = pairs(400), pairs(400, seed=1)
    assert duplicates(events, others[:300] + events[340:460] + others[500:])


def test_two_devices_that_stamp_the_same_events_on_arrival_are_found():
    rng, events = np.random.default_rng(0), home(0)
    assert duplicates(events, [Event(name, time + rng.uniform(0.2, 1.2)) for name, time, *_ in events])


def test_events_that_only_a_sum_still_holds_are_found():
    events = pairs(3000)
    assert duplicates(events[:3000], events[2000:], keep=50)
    assert not duplicates(events[:3000], events[3000:], keep=50)
    assert not duplicates(pairs(1500, seed=1), events[2000:], keep=50)


@pytest.mark.parametrize("resolution", [0.001, 1, 60, 3600])
@pytest.mark.parametrize("days", [1, 3, 30])
def test_different_homes_with_the_same_names_timers_and_dates_are_not(days, resolution):
    assert not any(duplicates(home(0, days, resolution), home(seed, days, resolution)) for seed in (1, 2, 3))


def test_two_machines_that_were_started_together_are_not():
    def machine(seed):
        cycles = START + np.r_[0, np.random.default_rng(seed).uniform(4, 6, 15).cumsum()]
        return [Event(f"step/{step}", time + step) for time in cycles.tolist() for step in range(4)]

    assert not duplicates(machine(0), [each._replace(time=each.time + 0.5) for each in machine(1)])
    assert duplicates(machine(0), machine(0)[8:])


def test_the_same_times_under_other_keys_are_not():
    first, second = ([each._replace(key=key) for each in pairs(30)] for key in "ab")
    assert not duplicates(first, second)
    assert duplicates(first, first[20:])


@pytest.mark.parametrize("options", [{}, {"dense": True, "precision": "int8"}])
def test_a_model_of_the_same_events_is_refused_and_one_of_another_home_is_not(tmp_path, options):
    events = sorted(home(0), key=lambda event: event.time)
    model = load_model(exported(State(learned(events[400:])), tmp_path / "m.onnx", **options))
    with pytest.raises(EdgeNeError, match=r"have each learned the same events of .*'door'"):
        check_no_duplicates(learned(events[:900]), model)
    check_no_duplicates(learned(events[:400]), model)
    check_no_duplicates(learned(home(1)), model)


def test_one_sunset_between_the_pulls_of_two_homes_does_not_stop_the_push(tmp_path):
    sunset = next(event for event in reversed(home(0)) if event.name == "porch/on")
    device, other = (learned(each for each in home(seed) if each.time < sunset.time) for seed in (0, 1))
    other.learn(sunset)
    other.others[device.own.id] = device.frozen().own
    model = load_model(exported(State(other), tmp_path / "m.onnx"))
    device.learn(sunset)
    check_no_duplicates(device, model)


def test_a_state_does_not_learn_again_what_its_model_holds(tmp_path, models):
    install(device := trained(tmp_path / "device", pairs(9, "oven", "fan")), models["pump"])
    with pytest.raises(EdgeNeError, match="count twice"):
        trained(device, pairs(60)[40:])
    with pytest.raises(EdgeNeError, match="count twice"):
        merged(device, trained(tmp_path / "other", pairs(60)[40:]))
    assert read_state(device).knowledge.events == 138


def test_a_device_refuses_a_model_of_events_that_it_has_learned(
    tmp_path, mosquitto, serve, keys, models, push
):
    trained(tmp_path / "dev", pairs(80)[40:])
    device = serve("--broker", mosquitto.url, "--trust", keys.public)
    with pytest.raises(EdgeNeError, match="have each learned the same events"):
        push(mosquitto.url, models["pump"])
    assert read_state(device.state).site.model is None
