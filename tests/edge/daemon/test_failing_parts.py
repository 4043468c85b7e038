"""A part of edge-ne that fails is logged, counted and told of once, and the rest goes on."""

import pytest
from msgspec.structs import replace

from edge_ne.edge.config import Alerts, Config, Duration, HandRule
from edge_ne.edge.learning.training import Trainer
from edge_ne.edge.services.fleet import Fleet
from edge_ne.edge.site.stated import WrittenAlert
from edge_ne.edge.storage.store import Store
from edge_ne.edge.watches.written import Written
from edge_ne.firmware_bridge.translate.translator import Translator
from tests.live import command, daemon_in_a_thread, until


def fail(*_):
    raise IndexError("on purpose")


def fail_on_poison(translate):
    return lambda self, message: fail() if message.topic == "events/poison" else translate(self, message)


PARTS = {
    "learning": (Trainer, "run", fail),
    "the written watch": (Written, "measure", fail),
    "the fleet service": (Fleet, "tick", fail),
    "reading a message": (Translator, "translate", fail_on_poison(Translator.translate)),
}


@pytest.fixture
def config(mosquitto):
    rule, alerts = HandRule("start", "done", Duration(0.2)), Alerts(grace=Duration(0))
    written = (WrittenAlert(event="never"),)
    return Config(
        broker=mosquitto.url, device="dev", rule=(rule,), alert=written, alerts=alerts, provider="numpy"
    )


@pytest.mark.breaks_a_part
@pytest.mark.parametrize("part", PARTS)
def test_the_rest_goes_on_and_the_owner_is_told_once(
    part, config, mosquitto, observe, webhook, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(*PARTS[part])
    config = replace(config, notify=webhook.start().url)
    site, state, counts = observe(mosquitto.port), tmp_path / "dev", [0]
    for run in ("first", "second"):
        with daemon_in_a_thread(state, config):
            site.publish("events/poison", {})
            site.publish("events/start", {"key": run})
            site.wait("alerts", lambda alert, run=run: alert["key"] == run)
            status = site.wait(
                "status", lambda status: status["failures"] > counts[-1] and status["problems"]
            )
            until(lambda: "dev: Part of edge-ne has failed" in webhook.titles)
        counts.append(command("status", "--state", state, "--json")[0]["failures"])
    assert counts[2] > counts[1] > 0
    assert f"{part} has failed (IndexError: on purpose)" in status["problems"][0]["cause"]
    assert webhook.titles.count("dev: Part of edge-ne has failed") == 1
    assert [notice["kind"] for notice in site.on("notices")].count("failed") == 1
    assert caplog.text.count("Traceback") == 2


@pytest.mark.breaks_a_part
def test_a_write_that_fails_under_a_service_still_ends_the_daemon(config, tmp_path, monkeypatch):
    def act_and_store(fleet):
        fleet._daemon.reject("somewhere", "so that there is something to store")
        with monkeypatch.context() as patch:
            patch.setattr(Store, "append", fail)
            fleet._daemon.commit()

    with daemon_in_a_thread(tmp_path / "dev", config) as (_, running):
        monkeypatch.setattr(Fleet, "tick", act_and_store)
        with pytest.raises(IndexError):
            running.result(60)


def test_a_backlog_of_one_name_with_no_times_is_taken(mosquitto, serve, observe):
    daemon, site = serve("--broker", mosquitto.url), observe(mosquitto.port)
    daemon.stop()
    for _ in range(35):
        site.publish("events/new", {})
    daemon.start()
    until(lambda: daemon.events == 35)
    command("freeze", "--state", daemon.state)
    until(lambda: not pending_renewals(daemon.state))
    assert command("status", "--state", daemon.state, "--json")[0]["failures"] == 0


def pending_renewals(state):
    """They are cleared by the next training job that ends."""
    with Store(state) as store:
        return store.site().renewals
