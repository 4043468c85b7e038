"""Noticing damage that SQLite does not: a changed value, a lost row, and commits that are gone.

One sum covers every row of the tables that are rewritten in place, and triggers keep it in step. The
journal's rows carry their own, so that a lone event does not also write the page of the sum.
"""

import os
import sqlite3
import struct
import zlib
from pathlib import Path

_TABLES = {
    "parts": "name, data",
    "histories": "origin, name, data",
    "ledger": "book, id, data",
    **dict.fromkeys(("rules", "alerts", "incidents", "notices", "last_values"), "id, data"),
}
_TOTAL = " + ".join(
    f"(SELECT total(checksum({columns})) FROM main.{name})" for name, columns in _TABLES.items()
)
_COUNT = struct.Struct("<QQ")  # It is written twice, so that a torn write is not believed.

COMMITTED = "committed"


def checksum(*values: object) -> int:
    *keys, data = values
    return (
        zlib.crc32(data if isinstance(data, bytes) else repr(data).encode(), zlib.crc32(repr(keys).encode()))
        >> 4
    )


def keep_sum(db: sqlite3.Connection) -> None:
    """For the writer. A state that has no sum yet is given one."""
    db.execute("PRAGMA recursive_triggers = ON")  # Or REPLACE would delete a row unseen.
    if not _has_sum(db):
        db.executescript(f"BEGIN IMMEDIATE; CREATE TABLE sum_of_rows AS SELECT {_TOTAL} AS total; COMMIT")
    for name, columns in _TABLES.items():
        for event, row, sign in (("INSERT", "NEW", "+"), ("DELETE", "OLD", "-")):
            values = ", ".join(f"{row}.{column}" for column in columns.split(", "))
            db.execute(
                f"CREATE TEMP TRIGGER {name}_{event} AFTER {event} ON main.{name} "
                f"BEGIN UPDATE sum_of_rows SET total = total {sign} checksum({values}); END"
            )


def verify(db: sqlite3.Connection) -> None:
    if (verdict := db.execute("PRAGMA main.integrity_check(1)").fetchone()[0]) != "ok":
        raise sqlite3.DatabaseError(verdict.splitlines()[-1])
    if _has_sum(db) and db.execute(f"SELECT total = {_TOTAL} FROM sum_of_rows").fetchall() != [(1,)]:
        raise sqlite3.DatabaseError("its rows do not match their checksum")


def _has_sum(db: sqlite3.Connection) -> bool:
    return bool(db.execute("SELECT 1 FROM sqlite_master WHERE name = 'sum_of_rows'").fetchone())


def read_committed(folder: Path) -> int:
    """How many events the folder's database has held, as far as is known outside it."""
    try:
        count, again = _COUNT.unpack((folder / COMMITTED).read_bytes())
    except (OSError, struct.error):
        return 0
    return int(count) if count == again else 0


def write_committed(descriptor: int, events: int) -> None:
    """After a commit. It is not synced: it may then be behind, but never ahead."""
    os.pwrite(descriptor, _COUNT.pack(events, events), 0)
