import json
import os
import shutil
from concurrent.futures import Future
from contextlib import ExitStack
from threading import Thread
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener

import pytest
from playwright.sync_api import expect, sync_playwright

from edge_ne.edge.config import Config
from edge_ne.edge.launch.serve import open_daemon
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
        until(lambda: self.daemon.link.connected)

    def fetch(self, path, **options):
        try:
            response = build_opener(ProxyHandler({})).open(Request(self.url + path, **options), timeout=60)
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


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        (pytest.fail if os.environ.get("EDGE_NE_REQUIRE_TOOLS") else pytest.skip)("chromium is not installed")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET_BROWSER)
