"""How a feature plugs into the daemon."""

from collections.abc import Sequence

from edge_ne.edge.alerting.alerts import Alert
from edge_ne.firmware_bridge.mqtt.link import Delivery


class Service:
    """Every method runs on the daemon's own thread, so it may touch the state and must be quick.

    Attributes:
        topics: The exact topics whose messages go to `handle` rather than to the learner.
    """

    topics: Sequence[str] = ()

    def connected(self) -> None:
        """The link has come up."""

    def handle(self, delivery: Delivery) -> None:
        """Take a message. An `EdgeNeError` from the store ends the daemon; bad input must not raise."""

    def alerted(self, alert: Alert) -> None:
        """An alert has been stored."""

    def tick(self) -> None:
        """Called about four times a second, with everything so far committed."""

    def close(self) -> None:
        """The daemon is stopping. The link may still be up."""
