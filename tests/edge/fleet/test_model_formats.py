"""A device takes the models of every release, in any order."""

import pytest

from edge_ne.edge.engine.view import EngineView
from edge_ne.edge.storage.copies import read_copy, write_copy
from edge_ne.edge.storage.corrections import idle_engine
from edge_ne.edge.storage.store import read_state
from edge_ne.export.model import load_model
from edge_ne.trainer.discovery.rules import rule_id
from tests.edge.fleet.sites import exported, install, pairs, trained
from tests.formats.test_formats import FORMAT_1
from tests.live import command


def test_files_of_format_1_and_2_are_pushed_and_rolled_back(tmp_path, mosquitto, serve, keys, push, remote):
    old = load_model(FORMAT_1 / "model.onnx")
    work = trained(tmp_path / "work", pairs(30, "bell", "door"), dim=64, half_life=old.settings.half_life)
    new = load_model(exported(read_state(work), tmp_path / "new.onnx", precision="float32"))
    assert new.all_onsets("bell")
    device = serve("--broker", mosquitto.url, "--trust", keys.public)

    def assert_in_use(model):
        knowledge, names = read_state(device.state).knowledge, sorted(model.rows)
        assert knowledge.names() == names
        assert knowledge.table(names).sums == pytest.approx(model.table(names).sums)

    for first, second in ((old, new), (new, old)):
        for model in (first, second):
            push(mosquitto.url, model.path)
            assert_in_use(model)
        with remote(mosquitto.url) as operation:
            operation.rollback()
        assert_in_use(first)


def test_a_rule_with_several_heads_travels_in_a_model_and_in_a_copy(tmp_path):
    events = [
        event._replace(name="jam") if place % 6 == 1 else event
        for place, event in enumerate(pairs(90, lag=20))
    ]
    state = read_state(work := trained(tmp_path / "work", events))
    [rule] = [each for each in state.rules if each.id == rule_id("pump", "full", "jam")]
    command("export", "--state", work, "--out", tmp_path / "m.onnx")
    assert rule in install(trained(tmp_path / "dev", pairs(3, "a", "b")), tmp_path / "m.onnx").rules
    with (tmp_path / "copy").open("w+b") as file:
        write_copy(EngineView(idle_engine(state)).own_learning(), file)
        file.seek(0)
        assert rule in read_copy(file).learned
