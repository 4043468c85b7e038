"""Opening a state of an older format.

A writer upgrades the file in one transaction, so an upgrade that is cut short leaves the old format whole. A
reader leaves the file alone, and builds what it lacks in temporary tables. The ledger's rows are upgraded as
they are loaded, by `watch_migration`.
"""

import sqlite3
from collections.abc import Callable

import msgspec

from edge_ne.edge.storage.stored import unpack
from edge_ne.edge.watches.alert import Alert, alert_id

FORMAT = 3
LEDGER = "ledger (book TEXT, id, data BLOB NOT NULL, PRIMARY KEY (book, id)) WITHOUT ROWID"
QUEUE = "(id INTEGER PRIMARY KEY, data BLOB NOT NULL)"


def upgrade(db: sqlite3.Connection, *, write: bool) -> None:
    with db:
        db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
        [version] = db.execute("PRAGMA user_version").fetchone()  # A writer may just have upgraded it.
        for step in range(version, FORMAT):
            if step not in _STEPS:
                raise sqlite3.DatabaseError(f"there is no format {step}")
            _STEPS[step](db, write)
        if write:
            db.execute(f"PRAGMA user_version = {FORMAT}")


def _add_ledger(db: sqlite3.Connection, write: bool) -> None:
    """Expectations and track records move into the ledger, and alerts gain their ids."""
    db.execute(f"CREATE {'' if write else 'TEMP'} TABLE {LEDGER}")
    db.execute("INSERT INTO ledger SELECT 'expectations', id, data FROM expectations")
    for [data] in db.execute("SELECT data FROM parts WHERE name = 'records'").fetchall():
        records: dict[str, object] = unpack(data, dict[str, object])
        rows = ((id_, msgspec.msgpack.encode(record)) for id_, record in records.items())
        db.executemany("INSERT INTO ledger VALUES ('records', ?, ?)", rows)
    if not write:
        return
    for number, data in db.execute("SELECT id, data FROM alerts").fetchall():
        old = msgspec.msgpack.decode(data, type=Alert)
        about = old.rule, old.head, old.key, old.body_time or old.time
        resolves = alert_id("overdue", *about) if old.kind == "resolved" else None
        new = msgspec.structs.replace(
            old, id=alert_id(old.kind, *about), subjects=(old.head,), resolves=resolves
        )
        db.execute("REPLACE INTO alerts VALUES (?, ?)", [number, msgspec.msgpack.encode(new)])
    db.execute(f"CREATE TABLE incidents {QUEUE}")
    db.execute(f"CREATE TABLE notices {QUEUE}")
    db.execute("DROP TABLE expectations")
    db.execute("DELETE FROM parts WHERE name = 'records'")


def _allow_sparse_rows(db: sqlite3.Connection, write: bool) -> None:
    """No table changes. The new number keeps an older edge-ne from misreading watches and sparse rows."""


_STEPS: dict[int, Callable[[sqlite3.Connection, bool], None]] = {1: _add_ledger, 2: _allow_sparse_rows}
