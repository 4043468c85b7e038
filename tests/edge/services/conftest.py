import json
import os
import shutil
import time
from concurrent.futures import Future
from contextlib import ExitStack
from threading import Thread
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener

import pytest
from playwright.sync_api import expect, sync_playwright

from edge_ne.edge.app.serve import open_daemon
from edge_ne.edge.config import Alerts, Config, Duration, HandRule, Learning
from edge_ne.firmware_bridge.mqtt.broker import free_port
from tests.live import until

QUIET_BROWSER = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


class Site:
    """A daemon with a web page, in a thread, so that a test can reach into it with `daemon.call`."""

    def __init__(self, folder, **settings):
        self.url = f"http://127.0.0.1:{free_port()}"
        config = Config(device="dev", http=self.url.rpartition(":")[2], **settings)
        opened = Future()

        def run():
            try:
                with open_daemon(folder, config) as daemon:
                    opened.set_result(daemon)
                    daemon.run()
            except Exception as error:  # noqa: BLE001
                opened.set_exception(error)

        self._thread = Thread(target=run)
        self._thread.start()
        self.daemon = opened.result()
        made = folder / "token"
        self.token = config.token or (made.read_text().strip() if made.exists() else None)
        self.link = f"{self.url}/?token={self.token}"
        until(lambda: self.daemon.connection.connected)

    def fetch(self, path, headers=(), *, anonymous=False, **options):
        bearer = {"Authorization": f"Bearer {self.token}"} if self.token and not anonymous else {}
        request = Request(self.url + path, headers=bearer | dict(headers), **options)
        try:
            response = build_opener(ProxyHandler({})).open(request, timeout=60)
        except HTTPError as error:
            response = error
        with response:
            return response.status, response.headers, response.read().decode()

    def ask(self, route, **query):
        status, _, text = self.fetch(f"/api/{route}?{urlencode(query)}")
        assert status == 200, text
        return json.loads(text)

    def stop(self):
        self.daemon.stopping = True
        self._thread.join()


@pytest.fixture
def start_site(tmp_path, mosquitto):
    with ExitStack() as stack:

        def start(**settings):
            site = Site(tmp_path / "state", broker=mosquitto.url, **settings)
            stack.callback(site.stop)
            return site

        yield start


@pytest.fixture
def start_troubled_site(start_site, mosquitto, observe):
    """Gives a site whose tank has filled twelve times and then has not, and that incident's id."""

    def start(burst_gap=30, **settings):
        site = start_site(
            rule=(HandRule("pump/started", "tank/full", Duration(0.5)),),
            alerts=Alerts(grace=Duration(0.1)),
            learning=Learning(burst_gap=Duration(burst_gap)),
            **settings,
        )
        observer, now = observe(mosquitto.port), time.time()
        steps = ("pump/started", 0), ("tank/full", 0.3)
        history = [
            {"event": name, "time": now - 1e5 * n + lag} for n in range(12, 0, -1) for name, lag in steps
        ]
        observer.publish("events/history", [*history, {"event": "pump/started"}])
        id_ = observer.wait("incidents")["id"]
        until(lambda: site.ask("incidents")["total"])
        return site, id_

    return start


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request):
    expect.set_options(timeout=60_000)
    if request.param == "firefox":
        if not (firefox := os.environ.get("EDGE_NE_FIREFOX")):
            pytest.skip("set EDGE_NE_FIREFOX to its program to test in Firefox too")
        with sync_playwright() as playwright:
            yield playwright.firefox.launch(channel="moz-firefox", executable_path=firefox)
        return
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        (pytest.fail if os.environ.get("EDGE_NE_REQUIRE_TOOLS") else pytest.skip)("chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET_BROWSER)


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        page, errors = context.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda line: "Content Security Policy" in line.text and errors.append(line.text))
        yield page
    assert not errors
