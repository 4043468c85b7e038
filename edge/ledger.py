"""Rows that outlast a restart, in named tables.

Whatever must be remembered beside the events opens a table: expectations, watches, timers. The ledger notes
each change, and the store writes those in the transaction of the events that caused them. A new table needs
no new state format, and nor does a new field with a default.
"""

from collections.abc import Callable, ItemsView, Iterable, Iterator, Mapping, MutableMapping, ValuesView
from typing import Any, Generic, TypeVar

import msgspec

from edge_ne.trainer.core.errors import EdgeNeError

_Id = TypeVar("_Id", int, str)
_Row = TypeVar("_Row")

Place = tuple[str, int | str]
"""A table's name, and a row's id in it."""


class Ledger:
    def __init__(self, stored: Iterable[tuple[str, int | str, bytes]] = ()) -> None:
        self._unopened: dict[str, dict[Any, bytes]] = {}
        for table, id_, data in stored:
            self._unopened.setdefault(table, {})[id_] = data
        self._tables: dict[str, Table[Any, Any]] = {}
        self._changes: dict[Place, object | None] = {}
        self._unstored: set[Place] = set()

    def table(self, name: str, kind: type[_Row]) -> "Table[Any, _Row]":
        if name not in self._tables:
            decode = msgspec.msgpack.Decoder(kind).decode
            try:
                rows = {id_: decode(data) for id_, data in self._unopened.get(name, {}).items()}
            except (msgspec.DecodeError, UnicodeError, TypeError):
                raise EdgeNeError(f"the state's {name} are damaged: restore a backup") from None
            self._unopened.pop(name, None)
            self._tables[name] = Table(self, name, rows)
        return self._tables[name]

    def pop_table(self, name: str) -> dict[Any, Any]:
        """For a migration, remove one that has not been opened, and give its rows as plain values."""
        rows = self._unopened.pop(name, {})
        self._changes.update({(name, id_): None for id_ in rows})
        return {id_: msgspec.msgpack.decode(data) for id_, data in rows.items()}

    def take_changes(self) -> dict[Place, object | None]:
        """The rows that have changed since the last call. None stands for one that is gone."""
        changes, self._changes = self._changes, {}
        self._unstored.clear()
        return changes

    def rows(self) -> Iterator[tuple[Place, object]]:
        for name, table in self._tables.items():
            yield from (((name, id_), row) for id_, row in table.items())
        for name, rows in self._unopened.items():
            yield from (((name, id_), msgspec.Raw(data)) for id_, data in rows.items())

    def copy_of(self, wanted: Callable[[str], bool]) -> "Ledger":
        """Another ledger, with the rows of the tables whose names are `wanted`."""
        twin = Ledger()
        twin._unopened = {name: rows for name, rows in self._unopened.items() if wanted(name)}
        twin._tables = {
            name: Table(twin, name, dict(table.items()))
            for name, table in self._tables.items()
            if wanted(name)
        }
        return twin

    def note(self, place: Place, row: object | None, *, is_new: bool = False) -> None:
        if is_new and place not in self._changes:
            self._unstored.add(place)
        if row is None and place in self._unstored:  # It came and went between two commits.
            self._unstored.remove(place)
            del self._changes[place]
        else:
            self._changes[place] = row


class Table(MutableMapping[_Id, _Row], Generic[_Id, _Row]):
    """A dict whose changes are stored. Its rows are immutable, so assignment is the only way to change one.

    >>> ledger = Ledger()
    >>> counts = ledger.table("counts", int)
    >>> counts["door"], counts["bell"] = 1, 2
    >>> del counts["bell"]
    >>> ledger.take_changes()
    {('counts', 'door'): 1}
    """

    def __init__(self, ledger: Ledger, name: str, rows: dict[_Id, _Row]) -> None:
        self._ledger, self._name = ledger, name
        self._rows: dict[_Id, _Row] = rows
        vars(self)["get"] = rows.get  # The inherited one raises and catches for each row that is absent.

    def __getitem__(self, id_: _Id) -> _Row:
        return self._rows[id_]

    def __setitem__(self, id_: _Id, row: _Row) -> None:
        self._ledger.note((self._name, id_), row, is_new=id_ not in self._rows)
        self._rows[id_] = row

    def __delitem__(self, id_: _Id) -> None:
        del self._rows[id_]
        self._ledger.note((self._name, id_), None)

    def __contains__(self, id_: object) -> bool:
        return id_ in self._rows

    def __iter__(self) -> Iterator[_Id]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)

    def values(self) -> ValuesView[_Row]:
        return self._rows.values()

    def items(self) -> ItemsView[_Id, _Row]:
        return self._rows.items()

    def replace_all(self, rows: Mapping[_Id, _Row]) -> None:
        """Hold exactly these rows, storing only those that differ."""
        for id_ in self._rows.keys() - rows.keys():
            del self[id_]
        self.update({id_: row for id_, row in rows.items() if self._rows.get(id_) != row})
