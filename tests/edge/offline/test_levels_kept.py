"""Levels in a state: shown, overridden, learned afresh, and carried to another."""

import pytest

from edge_ne.edge.storage.store import read_state
from tests.live import command
from tests.signals import cycling


def write(path, high=900, cycles=20, start=1_700_000_000):
    readings = cycling((0, high), (600, 300), 30, cycles)
    path.write_text("time,kiln\n" + "".join(f"{start + time},{value}\n" for time, value in readings))
    return path


@pytest.fixture
def state(tmp_path):
    command("train", write(tmp_path / "first.csv"), "--state", tmp_path / "state")
    return tmp_path / "state"


def levels_in(state):
    return command("levels", "--state", state, "--json")[0]


def test_levels_hold_still_until_the_owner_drops_them(state, tmp_path):
    before = levels_in(state)
    assert before["kiln"]["names"] == ["off", "on"]
    command("train", write(tmp_path / "second.csv", 600, start=1_700_100_000), "--state", state)
    assert levels_in(state) == before
    command("levels", "kiln", "--relearn", "--state", state)
    command("train", write(tmp_path / "third.csv", 600, start=1_700_200_000), "--state", state)
    assert levels_in(state)["kiln"]["usual"][1] == pytest.approx(600, rel=0.05)


def test_the_printed_threshold_is_a_config_that_overrides_them(state, tmp_path):
    snippet = command("levels", "kiln", "--state", state).partition("config:")[2]
    (config := tmp_path / "site.toml").write_text(
        '[[source]]\npreset = "general"' + snippet.replace('"on"', '"firing"')
    )
    command(
        "train", write(tmp_path / "second.csv", start=1_700_100_000), "--state", state, "--config", config
    )
    knowledge = read_state(state).knowledge
    assert knowledge.events_of("kiln=firing") == knowledge.events_of("kiln=on") == 20


def test_a_table_that_has_grown_adds_only_its_new_events(state, tmp_path):
    [trained] = command("train", write(tmp_path / "first.csv", cycles=25), "--state", state, "--json")
    assert (trained["learned"], trained["repeats"]) == (10, 0)


def test_levels_travel_with_a_model_and_a_merge(state, tmp_path):
    command("export", "--state", state, "--out", model := tmp_path / "model.onnx")
    too_short_to_learn_from = write(tmp_path / "short.csv", cycles=1, start=1_700_100_000)
    [summary] = command("backtest", too_short_to_learn_from, "--model", model, "--summary", "--json")
    assert summary["events"] >= 1
    command("merge", state, "--state", tmp_path / "merged")
    assert levels_in(tmp_path / "merged") == levels_in(state)
