"""Listening for HTTP beside the daemon, in bounded threads, connections and time."""

import errno
import logging
import re
import socket
from threading import Thread
from typing import Any

from waitress import wasyncore
from waitress.server import create_server

from edge_ne.edge.daemon.service import Host, Service
from edge_ne.edge.services.web.guard import Guard
from edge_ne.edge.services.web.routes import Routes
from edge_ne.edge.services.web.view import View
from edge_ne.edge.watches.alert import Alert
from edge_ne.trainer.core.errors import EdgeNeError

_ADDRESS = re.compile(r"(?:(?:\[(?P<six>[^\]]+)\]|(?P<host>[^:\[\]]+)):)?(?P<port>[0-9]{1,5})")
_LIMITS: dict[str, Any] = {
    "threads": 4,
    "connection_limit": 64,
    "channel_timeout": 10,
    "cleanup_interval": 2,
    "max_request_header_size": 16_384,
    "max_request_body_size": 4096,
}

log = logging.getLogger(__name__)


def parse_address(text: str) -> tuple[str, int]:
    """The host and port of `[HOST:]PORT`.

    >>> parse_address("8080"), parse_address("[::]:80")
    (('127.0.0.1', 8080), ('::', 80))
    """
    match = _ADDRESS.fullmatch(text)
    if not match or not 0 < int(match["port"]) < 65_536:
        raise EdgeNeError(f"{text!r} is not an address for --http: write a port such as 8080, or HOST:PORT")
    return match["six"] or match["host"] or "127.0.0.1", int(match["port"])


class WebPage(Service):
    name = "the web page"

    def __init__(self, daemon: Host) -> None:
        host, port = parse_address(daemon.config.http or "")
        self._view = View(daemon)
        self._channels: dict[int, Any] = {}
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # It warns whenever a request waits.
        guard = Guard(daemon.config, host, daemon.folder)
        self._server: Any = create_server(
            Routes(self._view, guard),
            self._channels,
            sockets=[_listen(host, port)],
            ident="edge-ne",
            asyncore_use_poll=True,
            **_LIMITS,
        )
        self._thread = Thread(target=self._server.run, name="web", daemon=True)
        self._thread.start()
        log.info("the web page is at %s", guard.link(port))

    def tick(self) -> None:
        self._view.beat()

    def alerted(self, alert: Alert) -> None:
        self._view.alert_counts[alert.kind] += 1

    def close(self) -> None:
        self._server.task_dispatcher.set_thread_count(0)
        self._server.trigger.pull_trigger(lambda: wasyncore.close_all(self._channels))
        self._thread.join(2)


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:  # TypeError is how a name that cannot be encoded is refused.
        cause, fix = {
            errno.EADDRINUSE: ("another program is using that port", "stop it, or choose another port"),
            errno.EACCES: ("this user may not open that port", "choose one above 1023"),
        }.get(getattr(error, "errno", 0), ("that is not an address of this machine", "give the port alone"))
        raise EdgeNeError(
            f"cannot serve the web page on {host}:{port}, as {cause}: {fix} with --http"
        ) from None
