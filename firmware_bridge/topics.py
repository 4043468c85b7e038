"""MQTT topic filters."""

import re
from collections.abc import Iterable

from edge_ne.trainer.core.errors import EdgeNeError

_FILTER = re.compile(r"(?:(?:\+|[^/+#\x00]*)/)*(?:\+|#|[^/+#\x00]*)")
_OWN_ENTITY = re.compile(r"(?:^|[./])edge_ne_")


def check_filter(topic_filter: str) -> None:
    if not topic_filter or not _FILTER.fullmatch(topic_filter):
        raise EdgeNeError(
            f"{topic_filter!r} is not a topic filter: + and # must each fill a level, and # must come last"
        )


def covers(topic_filter: str, other: str) -> bool:
    """Whether a filter matches a topic, or all that another filter matches.

    >>> covers("a/#", "a"), covers("a/+", "a/b"), covers("a/+", "a/#"), covers("#", "$SYS/load")
    (True, True, False, False)
    """
    wide, narrow = topic_filter.split("/"), other.split("/")
    if other.startswith("$") and wide[0] in ("+", "#"):
        return False
    for position, level in enumerate(wide):
        if level == "#":
            return True
        if position == len(narrow) or narrow[position] == "#" or level not in ("+", narrow[position]):
            return False
    return len(wide) == len(narrow)


def widest(filters: Iterable[str]) -> list[str]:
    """The filters that no other covers. A broker may deliver a message once for each subscription.

    >>> widest(["a/b", "a/#", "c", "c"])
    ['a/#', 'c']
    """
    distinct = list(dict.fromkeys(filters))
    return [one for one in distinct if not any(other != one and covers(other, one) for other in distinct)]


def fixed_prefix(topic_filter: str) -> str:
    """The levels before the first wildcard, or nothing if there is no wildcard.

    >>> fixed_prefix("site/z2m/+/#"), fixed_prefix("site/door")
    ('site/z2m', '')
    """
    prefix, *rest = re.split("[+#]", topic_filter, maxsplit=1)
    return prefix.removesuffix("/") if rest else ""


def is_own_entity(name: str) -> bool:
    """Whether a topic or an entity id names one of edge-ne's own Home Assistant entities."""
    return "edge_ne_" in name and _OWN_ENTITY.search(name) is not None


def why_never_read(topic: str) -> str | None:
    """Why no source may learn from this topic, if that is so."""
    if topic.startswith("edge-ne/") or is_own_entity(topic):
        return "edge-ne's own output"
    if topic.startswith("homeassistant/") and (topic.endswith("/config") or topic == "homeassistant/status"):
        return "Home Assistant discovery"
    return None
