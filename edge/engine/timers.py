"""The timers that kinds of watch set. Times are epoch seconds."""

from edge_ne.edge.deadlines import Deadlines
from edge_ne.edge.ledger import Book, Ledger


class Timers:
    """The kinds' own deadlines, which are stored. Past `most`, no more are set."""

    def __init__(self, ledger: Ledger, most: int) -> None:
        self._stored: Book[str, float] = ledger.book("timers", float)
        self._order, self._most = Deadlines(self._stored.items()), most

    @property
    def next(self) -> float:
        return self._order.next

    def set(self, kind: str, name: str, time: float | None) -> None:
        id_ = f"{kind} {name}"
        if time is None:
            self._stored.pop(id_, None)
            self._order.cancel(id_)
        elif id_ in self._stored or len(self._stored) < self._most:
            self._stored[id_] = time
            self._order.set(id_, time)

    def is_set(self, kind: str, name: str) -> bool:
        return f"{kind} {name}" in self._stored

    def pop(self) -> tuple[str, str]:
        """The kind and the name of the next one."""
        id_ = self._order.pop()[0]
        del self._stored[id_]
        kind, _, name = id_.partition(" ")
        return kind, name
