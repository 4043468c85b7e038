"""A state that release 0.2.0 was killed on. Never write it again."""

import json
import shutil
import stat
from pathlib import Path

import pytest

from edge_ne.edge.config import Config
from edge_ne.edge.offline.backtest import from_what_is_known
from tests.live import command, until

FORMAT_2 = Path(__file__).parent / "2"
RULE = "[[rule]]\nbody = 'job/started'\nhead = 'job/done'\nwithin = '300ms'\n"
NOTIFY = "json://127.0.0.1:9/hook"  # The state knows this URL by its hash, so a proxy leads it to the test.


@pytest.fixture
def state(tmp_path):
    """It is frozen, with levels, a mute, a pushed model, and an incident that was told and acknowledged."""
    folder = shutil.copytree(FORMAT_2 / "killed", tmp_path / "dev")
    for path in (folder, *folder.rglob("*")):
        path.chmod(0o755 if path.is_dir() else 0o644)
    return folder


def limits(things):
    return {(watch["kind"], watch["id"]): watch["limit"] for thing in things for watch in thing["watches"]}


def assert_whole(state):
    [status] = command("status", "--state", state, "--json")
    assert [status[name] for name in ("events", "rules", "model", "frozen")] == [1662, 22, 1, True]
    assert status["timezone"] == "UTC"
    [things] = command("watches", "--state", state, "--json")
    assert limits(things) == pytest.approx(limits(json.loads((FORMAT_2 / "killed-watches.json").read_text())))
    assert [thing["why_not"] for thing in things if thing["thing"] == "lamp"] == ["it is muted"]
    assert command("levels", "--state", state, "--json")[0]["kiln"]["names"] == ["off", "on"]
    [[incident]] = command("incidents", "--state", state, "--json")
    assert (incident["id"], incident["acknowledged"]) == ("d3dc9c6b", True)


def test_it_opens_whole_becomes_private_and_sends_nothing_again(
    state, mosquitto, serve, observe, webhook, tmp_path, monkeypatch
):
    assert_whole(state)
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{webhook.start().port}")
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("TZ", "Europe/Oslo")
    (config := tmp_path / "site.toml").write_text(RULE)
    observer = observe(mosquitto.port)
    daemon = serve("--broker", mosquitto.url, "--config", config, "--notify", NOTIFY)
    observer.wait("status", lambda status: status["timezone"] == "UTC")
    assert daemon.log.count("keeps the time zone that it learned in, UTC") == 1
    assert_whole(state)
    assert not [path for path in (state, *state.rglob("*")) if path.stat().st_mode & ~stat.S_IRWXU & 0o777]

    assert command("status", "--state", state / "format-2", "--json")[0]["events"] == 1662
    assert str(state / "format-2") in daemon.log

    command("accept", "d3dc9c6b", "--state", state)
    assert until(lambda: webhook.titles) == ["Accepted as normal: Overdue · dev"]
    assert [incident["state"] for incident in observer.on("incidents")] == ["closed"]
    assert not observer.on("alerts")


def test_a_frozen_model_of_that_release_keeps_its_limits():
    """`frozen.onnx` is that release's export of the same state."""
    engine = from_what_is_known(Config(provider="numpy"), None, FORMAT_2 / "frozen.onnx")
    brought = {
        (kind, id_): each.limit
        for kind, own in engine.watching.watches().items()
        for id_, each in own.items()
    }
    stored = limits(json.loads((FORMAT_2 / "killed-watches.json").read_text()))
    wanted = {
        place: limit for place, limit in stored.items() if place[0] in ("stuck", "silent", "chatter", "drift")
    }
    assert engine.state.site.frozen
    assert {place: brought[place] for place in wanted} == pytest.approx(wanted, rel=1e-3)
