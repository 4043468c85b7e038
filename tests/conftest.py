import os
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from hypothesis import settings

from edge_ne.benchmarks.rig import MOSQUITTO, Mosquitto, Serve
from tests.live import Observer
from tests.webhook import Webhook

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public data sets, which are not part of the project."""
    beside = (parent / "shared" / "data" for parent in Path(__file__).parents[2:])
    given = os.environ.get("EDGE_NE_DATA")
    folder = Path(given) if given else next(filter(Path.is_dir, beside), None)
    if not folder or not folder.is_dir():
        pytest.skip("the public data sets are absent; set EDGE_NE_DATA to their folder")
    return folder


@pytest.fixture
def start_mosquitto(tmp_path):
    if not MOSQUITTO:
        (pytest.fail if os.environ.get("EDGE_NE_REQUIRE_TOOLS") else pytest.skip)(
            "mosquitto is not installed"
        )
    with ExitStack() as stack:

        def start(**options):
            broker = Mosquitto(tmp_path, **options)
            stack.callback(broker.kill)
            return broker

        yield start


@pytest.fixture
def mosquitto(start_mosquitto):
    return start_mosquitto()


@pytest.fixture
def serve(tmp_path):
    """Starts daemons, each with the state folder `tmp_path / device`."""
    with ExitStack() as stack:

        def start(*options, device="dev"):
            daemon = Serve(tmp_path / device, *options, device=device)
            stack.callback(daemon.kill)
            return daemon.start()

        yield start


@pytest.fixture
def observe():
    with ExitStack() as stack:
        yield lambda *arguments: stack.enter_context(closing(Observer(*arguments)))


@pytest.fixture
def webhook():
    """Down until it is started."""
    with closing(Webhook()) as hook:
        yield hook
