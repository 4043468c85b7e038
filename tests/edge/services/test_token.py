"""Who gets in to the page."""

import json
import re
from urllib.error import HTTPError
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

import pytest

from edge_ne.edge.config import Config
from edge_ne.edge.services.web import server
from edge_ne.edge.services.web.guard import Guard
from edge_ne.firmware_bridge.mqtt.broker import free_port
from edge_ne.trainer.core.errors import EdgeNeError

TOKEN = "0123456789abcdef"
PATHS = ["/", "/page.js", "/metrics", "/api/status", "/api/incidents", "/nothing"]
FREEZE = {"data": b'{"action": "freeze"}', "headers": {"Content-Type": "application/json"}}


@pytest.fixture(params=["actions", "a token", "beyond loopback"])
def guarded(request, start_site, monkeypatch):
    if request.param == "beyond loopback":  # The guard is told so, while the socket stays on loopback.
        monkeypatch.setattr(server, "Guard", lambda config, _, folder: Guard(config, "0.0.0.0", folder))
    return start_site(**{"actions": {"actions": True}, "a token": {"token": TOKEN}}.get(request.param, {}))


def test_everything_but_health_needs_the_token(guarded):
    for wrong in ({}, {"Authorization": f"Bearer {guarded.token[:-1]}"}, {"Authorization": "Bearer é"}):
        assert {guarded.fetch(path, wrong, anonymous=True)[0] for path in PATHS} == {401}
    assert guarded.fetch("/?token=guess", anonymous=True)[0] == 401
    assert guarded.fetch("/api/action", anonymous=True, **FREEZE)[0] in (401, 405)
    assert json.loads(guarded.fetch("/healthz", anonymous=True)[2]) == {"healthy": True}
    assert guarded.fetch("/metrics", {"Host": "edge-ne.example:8080"})[0] == 200
    assert not guarded.ask("status")["frozen"]
    assert guarded.token not in guarded.fetch("/api/status")[2]


def test_the_printed_link_lets_a_browser_in_also_after_a_restart(mosquitto, serve):
    daemon = serve("--broker", mosquitto.url, "--http", port := free_port(), "--actions")
    link, browser = (
        re.search(r"http://\S+", daemon.log)[0],
        build_opener(ProxyHandler({}), HTTPCookieProcessor()),
    )
    with pytest.raises(HTTPError, match="401"):
        browser.open(f"http://127.0.0.1:{port}/api/status")
    browser.open(link).close()
    daemon.stop()
    assert link in daemon.start().log
    with browser.open(f"http://127.0.0.1:{port}/api/status") as answer:
        assert json.load(answer)["device"] == "dev"


def test_the_owners_own_token_is_never_printed_and_must_be_long(tmp_path):
    assert TOKEN not in Guard(Config(token=TOKEN), "127.0.0.1", tmp_path).link(8080)
    with pytest.raises(EdgeNeError, match="16 or more"):
        Guard(Config(token="short"), "127.0.0.1", tmp_path)
    (tmp_path / "token").write_text("\n")
    with pytest.raises(EdgeNeError, match="token must be 16 or more"):
        Guard(Config(actions=True), "127.0.0.1", tmp_path)
