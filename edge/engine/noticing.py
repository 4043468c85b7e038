"""The notices that follow from a change in what is watched."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

from edge_ne.edge.alerting.notices import Notice, NoticeKind
from edge_ne.edge.watches.contract import Kind
from edge_ne.edge.watches.watch import Capped, Link, Watch
from edge_ne.trainer.core.timetext import Seconds, format_instant, say_duration

_WIDENED = 2.5  # times. Less than this is a limit settling down.


class Held(NamedTuple):
    """An armed watch of a single thing."""

    kind: Kind[Any]
    watch: Watch
    limit: float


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


def notices_of_things(
    before: Mapping[str, Held],
    after: Mapping[str, Held],
    heads: Collection[str],
    renewed: Collection[str],
    now: Seconds,
) -> Iterator[Notice]:
    """The same for single things. A guess gives way in silence, as does a watch of a link's head."""
    for id_, (kind, old, limit) in before.items():
        new, is_guess = after.get(id_), isinstance(old, Capped) and old.guess
        if new is None:
            goes_on = not old.names and any(each.kind is kind for each in after.values())
            if not (is_guess or goes_on or any(name in heads for name in old.names)):
                message = f"{old.signal} is no longer watched for `{kind.name}`"
                yield Notice("stopped", format_instant(now), id_, old.names, message)
        elif id_ in renewed or (not is_guess and _has_taken_in(old, new.watch, limit)):
            message = f"{old.signal} has a new normal, and is now told of when {kind.describe(id_)}"
            yield Notice("new_normal", format_instant(now), id_, old.names, message)


def _has_taken_in(old: Watch, new: Watch, limit: float) -> bool:
    """Whether a case that was beyond the limit now counts as normal."""
    if not (isinstance(old, Capped) and isinstance(new, Capped)):
        return False
    return old.measure == new.measure and new.ceiling.longest > limit
