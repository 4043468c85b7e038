"""What a change of model does to a state's rules and its origin."""

import shutil

import pytest

from edge_ne.edge.config import Config
from edge_ne.edge.engine.commands import SwitchModel
from edge_ne.edge.storage.opening import start_engine
from edge_ne.edge.storage.store import Store, read_state
from edge_ne.export.model import load_model
from edge_ne.trainer.discovery.rules import rule_id
from tests.edge.fleet.sites import assert_counted_once, exported, install, pairs, trained


@pytest.mark.parametrize(
    ("count", "lag", "bodies_under_model"), [(12, 600, 60), (50, 600, 50), (29, 100, 29)]
)
def test_an_own_rule_yields_only_to_far_more_evidence_and_comes_back(
    tmp_path, models, count, lag, bodies_under_model
):
    own = read_state(device := trained(tmp_path / "dev", pairs(count, lag=lag, seed=3))).rules
    assert [rule.bodies for rule in install(device, models["pump"]).rules] == [bodies_under_model]
    assert install(device).rules == own


def test_a_model_does_not_bring_back_a_forgotten_rule(tmp_path, models):
    with Store(device := trained(tmp_path / "dev", pairs(30, seed=3)), write=True) as store:
        state = store.load()
        state.forget(rule_id("pump", "full"))
        store.checkpoint(state)
    assert not install(device, models["pump"]).rules


def test_a_state_restored_from_a_backup_goes_on_under_a_new_origin(tmp_path):
    events, device = pairs(30), tmp_path / "dev"
    backup = shutil.copytree(trained(device, events[:20]), tmp_path / "backup")
    model = exported(read_state(trained(device, events[20:40])), tmp_path / "later.onnx")
    shutil.rmtree(device)
    state, model = read_state(backup.rename(device)), load_model(model)
    engine = start_engine(state, Config(provider="numpy"))
    engine.obey(SwitchModel(None, model, state.knowledge.find_overlap(model), engine.scorer))
    for event in events[40:]:
        state.knowledge.learn(event)
    assert_counted_once(state.knowledge, events)
