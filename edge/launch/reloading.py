"""Reading the config again when asked to."""

import logging
from collections.abc import Callable, Iterator

from edge_ne.edge.config import Config
from edge_ne.edge.daemon.loop import Daemon
from edge_ne.edge.daemon.service import Service
from edge_ne.trainer.core.errors import EdgeNeError, Problem

log = logging.getLogger(__name__)


class Reloader(Service):
    """Stops the daemon for another to take over, once there is a new config that can be read.

    Args:
        read: Gives the config as it now stands, or raises.

    Attributes:
        is_asked: Set it from a signal handler.
        daemon: The one that it serves.
        accepted: The config for the next daemon.
    """

    daemon: Daemon

    def __init__(self, read: Callable[[], Config]) -> None:
        self._read, self.is_asked = read, False
        self.accepted: Config | None = None
        self._refusal: str | None = None

    def tick(self) -> None:
        if self.is_asked:
            self.is_asked = False
            try:
                self.accepted, self._refusal = self._read(), None
                self.daemon.is_handing_over = True
            except (EdgeNeError, OSError) as error:
                self.refuse(error)

    def refuse(self, error: Exception) -> None:
        self._refusal = f"the new config is refused and the old one stays ({error})"
        log.warning("%s", self._refusal)

    def problems(self) -> Iterator[Problem]:
        if self._refusal:
            yield Problem("config", self._refusal, "correct it, and send SIGHUP again", grave=False)
