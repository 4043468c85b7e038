"""What is wrong between a connection and its broker, for the daemon's health and for `doctor`."""

from collections.abc import Iterator

from edge_ne.firmware_bridge.mqtt.connection import Connection
from edge_ne.trainer.core.errors import Problem

_VITAL = ("alerts", "incidents")
_ECHOED = ("/alerts", "/incidents", "/notices")  # Read only to spare a copy after a crash.
_ANSWERS = "/reply"  # An asker chooses its own topic, and must not be able to make the device look ill.


def problems_of(connection: Connection) -> Iterator[Problem]:
    address = connection.address
    if connection.retries.is_thrown_off:
        cause = (
            f"{address} keeps ending the connection, as it does when another edge-ne has the same device id"
        )
        yield Problem("thrown off", cause, "give each its own --device, or else see the broker's log")
    if not connection.connected:
        fix = str(connection.failure) if connection.failure else "it is being tried again"
        yield Problem("connection", f"not connected to the broker at {address}", fix)
        return
    for topic_filter in sorted(connection.subscriptions.denied):
        is_own = topic_filter.startswith("edge-ne/") or topic_filter == "homeassistant/status"
        if is_own and topic_filter.endswith(_ECHOED):
            continue
        fix = "let this user read it in the broker's ACL" + ", or narrow it with --topic" * (not is_own)
        yield Problem(
            f"read {topic_filter}", f"{address} denies reading {topic_filter}", fix, grave=not is_own
        )
    for topic, why in connection.refusals.items():
        if topic.startswith(("edge-ne/", "homeassistant/")) and _ANSWERS not in topic:
            fix = "raise its limit on size" if "large" in why or "bytes" in why else "allow it in its ACL"
            cause = f"{address} refuses messages on {topic} ({why})"
            yield Problem(f"write {topic}", cause, fix, grave=topic.endswith(_VITAL))
    if not connection.terms.qos:
        cause = f"{address} allows only QoS 0, so events and alerts can be lost unnoticed"
        yield Problem("qos", cause, "let it take QoS 1", grave=False)
    if not connection.terms.retains:
        cause = f"{address} retains nothing, so `status` and `rules` reach only those who are listening"
        yield Problem("retain", cause, "let it retain messages", grave=False)
