"""The notices that follow from a change in what is watched."""

from collections.abc import Collection, Iterator, Mapping

from edge_ne.edge.alerting.notices import Notice, NoticeKind
from edge_ne.edge.watches.watch import Link
from edge_ne.trainer.core.timetext import Seconds, format_instant, say_duration

_WIDENED = 2.5  # times. Less than this is a limit settling down.


def notices(
    before: Mapping[str, Link], after: Mapping[str, Link], renewed: Collection[str], now: Seconds
) -> Iterator[Notice]:
    """From the links that alerted before, and those that do now. `renewed` were accepted by the owner."""
    for id_, old in before.items():
        if id_ != (forward := id_.rpartition("-")[2]) and forward in before:  # Its link speaks for the pair.
            continue
        new, was = after.get(id_), old.baseline
        pair = f"{old.body_in_words} → {' or '.join(old.heads)}"
        kind: NoticeKind
        if new is None:
            still = any(set(old.heads) & set(link.heads) for link in after.values())
            kind, message = "stopped", f"{pair} is no longer watched" + ", though its head is" * still
        elif new.baseline.began != was.began and (was.changed_since or id_ in renewed):
            kind, usual = "new_normal", say_duration(new.baseline.bands[-1].usual)
            message = (
                f"{pair} has a new normal: about {usual} and at most "
                f"{say_duration(new.baseline.limit)}, "
                f"where it was {say_duration(was.bands[-1].usual)} and {say_duration(was.limit)}"
            )
        elif new.baseline.limit > _WIDENED * was.limit + was.slack or (
            was.precise and not new.baseline.precise
        ):
            kind = "widened"
            message = (
                f"{pair} is now given {say_duration(new.baseline.limit)}, and was {say_duration(was.limit)}"
            )
        else:
            continue
        yield Notice(kind, format_instant(now), id_, old.names, message)
