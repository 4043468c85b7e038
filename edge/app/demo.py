"""The whole product on a simulated site: a real broker, the real daemon, and a client that talks to them."""

import secrets
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec

from edge_ne.edge.app.serve import open_daemon, run_until_signalled
from edge_ne.edge.app.simulation import DOOR, LINKS, PRESS, pressed_parts, simulate
from edge_ne.edge.config import Alerts, Config, Duration
from edge_ne.edge.daemon.loop import Daemon
from edge_ne.firmware_bridge.mqtt.broker import free_port
from edge_ne.firmware_bridge.mqtt.connection import Connection
from edge_ne.firmware_bridge.mqtt.replay import replay
from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.core.events import Event
from edge_ne.trainer.core.timetext import DAY
from edge_ne.trainer.discovery.rules import Rule

_PATIENCE = 90


def run_demo(say: Callable[[str], None], *, stay: bool = False) -> None:
    """Tell the story through `say`. With `stay`, the daemon then runs on until it is signalled."""
    alerts = Alerts(grace=Duration(2), unusual_time=False)
    http, token = f"127.0.0.1:{free_port()}", secrets.token_hex(16)
    config = Config(device="demo", alerts=alerts, http=http, actions=True, token=token)
    with (
        TemporaryDirectory() as folder,
        open_daemon(Path(folder), config, port=free_port()) as daemon,
        ThreadPoolExecutor(1) as thread,
    ):

        def story() -> None:
            try:
                address = daemon.connection.address
                with Connection(address, [daemon.topic("#")]) as connection, Connection(address) as site:
                    _tell(daemon, connection, site, say)
            except BaseException:
                daemon.stopping = True
                raise
            say(
                "\nStill running: Ctrl-C stops it."
                if stay
                else "\nWith --stay, the demo and its web page keep running."
            )
            daemon.stopping |= not stay

        told = thread.submit(story)
        try:
            run_until_signalled(daemon)
        finally:
            daemon.stopping = True
        told.result()


def _tell(daemon: Daemon, connection: Connection, site: Connection, say: Callable[[str], None]) -> None:
    def messages(leaf: str) -> Iterator[Any]:
        deadline = time.monotonic() + _PATIENCE
        while time.monotonic() < deadline and not daemon.stopping:
            deliveries = connection.poll(0.1)
            connection.acknowledge(deliveries)
            yield from (
                msgspec.json.decode(message.payload)
                for message, *_ in deliveries
                if message.topic == daemon.topic(leaf)
            )
        raise EdgeNeError(f"the demo stopped while it was waiting on {daemon.topic(leaf)}")

    say("This site is simulated: a greenhouse, a workshop, a yard and a press. All else is real.")
    status = next(status for status in messages("status") if status["online"])
    page = f"http://{daemon.config.http}/?token={daemon.config.token}"
    say(f"Broker: {connection.address}   Provider: {status['provider']}   Web page: {page}")
    history = simulate(time.time())
    parts = pressed_parts([time.time() - DAY + 47 * part for part in range(150)])
    count = replay(site, "events/history", parts + history)
    say(f"\nPublished three weeks of history, {count:,} events. It learns:\n")
    last_body = max(event.time or 0 for event in history if event.name == DOOR.body)
    for published in messages("rules"):
        rules = msgspec.convert(published, list[Rule])
        if len(rules) >= len(LINKS) + len(PRESS) - 1 and any(
            rule.until >= last_body for rule in rules if rule.body == DOOR.body
        ):
            break
    for rule in rules:
        say(f"  {rule.sentence()}" + "".join(f" [{note}]" for note in rule.notes()))
    for routine in daemon.call(daemon.view.site).routines:
        say(f"  {routine.sentence()}")

    say(f"\nNow, live: {DOOR.body}")
    replay(site, "events/live", [Event(DOOR.body)])
    expected = next(each for each in messages("expected") if each["head"] == DOOR.head)
    deadline = expected["latest"][11:19]
    say(f"  expected: {DOOR.head} by {deadline} UTC, probability {expected['probability']:.1%}")
    say("This time the light stays off.")
    alert = next(messages("alerts"))
    say(f"  {alert['kind']}: {alert['message']}")

    say("\nNow the press wears, and takes a sixth longer over each part.")
    now = time.time()
    replay(site, "events/live", pressed_parts([now + part / 20 for part in range(24)], slower=7 / 6), speed=1)
    alert = next(each for each in messages("alerts") if each["kind"] == "drift")
    say(f"  drift: {alert['message']}")
    say("Then it stops, with five parts inside.")
    now = time.time()
    replay(site, "events/live", pressed_parts([now - part / 20 for part in range(5)], steps=1))
    stopped = list(islice((each for each in messages("alerts") if each["kind"] == "overdue"), 5))
    say(f"  overdue: {stopped[0]['message']}")
    say(f"  Incidents for those {len(stopped)} alerts: {len({each['incident'] for each in stopped})}.")
