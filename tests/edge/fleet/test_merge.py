import shutil

import pytest

from edge_ne.edge.config import Config
from edge_ne.edge.offline.merge import merge
from edge_ne.edge.storage.store import Store, read_state
from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.memory.outages import SITE
from tests.edge.fleet.sites import START, assert_counted_once, install, pairs, quiet, trained, write_log
from tests.live import run, run_json

FIRST, SECOND, THIRD = (pairs(30, seed=seed) for seed in range(3))


def merged(out, *sources):
    return merge(sources, out, Config(provider="numpy"), quiet)


def test_states_add_once_in_any_order(tmp_path):
    a, b = trained(tmp_path / "a", FIRST), trained(tmp_path / "b", SECOND)
    assert run_json("merge", a, b, a, "--out", tmp_path / "ab")["added"] == 120
    assert merged(tmp_path / "ab", b, tmp_path / "ab").added == 0
    assert merged(b, tmp_path / "ab").added == 60
    for folder in (tmp_path / "ab", b):
        state = read_state(folder)
        assert_counted_once(state.knowledge, FIRST + SECOND)
        assert [(rule.body, rule.head, rule.bodies) for rule in state.rules] == [("pump", "full", 60)]


def test_a_rule_too_faint_for_each_state_shows_in_their_sum(tmp_path):
    parts = [trained(tmp_path / f"part{index}", FIRST[index : index + 10]) for index in range(0, 60, 10)]
    assert not any(read_state(part).rules for part in parts)
    assert merged(tmp_path / "all", *parts).rules == 1


def test_copies_that_went_on_learning_share_their_past(tmp_path):
    a = trained(tmp_path / "a", FIRST)
    twin, old = (shutil.copytree(a, tmp_path / name) for name in ("twin", "old"))
    merged(tmp_path / "all", trained(a, SECOND), trained(twin, THIRD), old)
    assert_counted_once(read_state(tmp_path / "all").knowledge, FIRST + SECOND + THIRD)


def test_settings_that_differ_are_named(tmp_path):
    a, b = trained(tmp_path / "a", FIRST, dim=64), trained(tmp_path / "b", SECOND, dim=64, max_lag=60.0)
    done = run("merge", a, b, "--state", tmp_path / "all", check=False)
    assert done.returncode == 1
    assert "max-lag is 1m, not 4h" in done.stderr
    merged(tmp_path / "all", a)
    assert_counted_once(read_state(tmp_path / "all").knowledge, FIRST)


def test_one_file_in_two_states_counts_once_or_is_refused(tmp_path):
    log = write_log(tmp_path / "march.csv", FIRST)
    a, b, mixed = trained(tmp_path / "a", log), trained(tmp_path / "b", log), tmp_path / "mixed"
    assert "march.csv" in merged(tmp_path / "all", a, b).notes[0]
    assert merged(tmp_path / "all", b).added == merged(b, a).added == 0
    with pytest.raises(EdgeNeError, match=r"march\.csv"):
        merged(tmp_path / "all", trained(mixed, log, SECOND))
    assert_counted_once(read_state(tmp_path / "all").knowledge, FIRST)


def test_an_outage_covers_only_its_own_sites_types_and_ends(tmp_path):
    a, b = trained(tmp_path / "a", FIRST), trained(tmp_path / "b", pairs(30, "bell", "door"))
    with Store(a, write=True) as store:
        state = store.load()
        state.knowledge.outages.begin(SITE, 1000 * START)
        store.checkpoint(state)
    merged(tmp_path / "all", a, b)
    span = [(1000 * START, state.knowledge.newest)]
    assert read_state(tmp_path / "all").knowledge.outages.spans == {"pump": span, "full": span}


def test_a_model_is_not_merged_and_does_not_double_what_is(tmp_path, models):
    own = pairs(30, "oven", "fan", seed=4)
    install(device := trained(tmp_path / "device", own), models["pump"])
    result = merged(tmp_path / "all", device)
    assert (result.events, result.rules) == (60, 1)
    assert "includes 120 events that none of these states holds" in result.notes[0]
    assert merged(device, models["pump"].with_suffix("")).added == 0
    assert_counted_once(read_state(device).knowledge, own + pairs(60))
