"""The SQLite file in a state folder: its tables, its format tag, and what its errors mean."""

import fcntl
import logging
import shutil
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from edge_ne.edge.storage import checksums
from edge_ne.edge.storage.migrations import FORMAT, LEDGER, QUEUE, upgrade
from edge_ne.edge.storage.models import MODELS, sync
from edge_ne.edge.storage.privacy import make_private
from edge_ne.trainer.core.errors import EdgeNeError

FILE_NAME = "state.db"

_PAGE = 512  # bytes. A commit writes whole pages, and a lone event touches four or five.
_APPLICATION_ID = int.from_bytes(b"EdNE", "big")
_LONGEST_LOG = 4 << 20  # bytes
_PATIENCE = 30  # seconds
_IDENTITY = "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE parts (name TEXT PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE histories (origin TEXT, name TEXT, data BLOB NOT NULL, UNIQUE (origin, name));
CREATE TABLE journal (
    id INTEGER PRIMARY KEY, events INTEGER, types INTEGER, rejected INTEGER, heard REAL, batch BLOB NOT NULL
);
CREATE TABLE rules (id TEXT PRIMARY KEY, data BLOB NOT NULL) WITHOUT ROWID;
CREATE TABLE {LEDGER};
CREATE TABLE alerts (id INTEGER PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE incidents {QUEUE};
CREATE TABLE notices {QUEUE};
CREATE TABLE last_values (id TEXT PRIMARY KEY, data BLOB NOT NULL) WITHOUT ROWID;
CREATE TABLE commands (id INTEGER PRIMARY KEY, data BLOB NOT NULL);
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT};
COMMIT;
"""

log = logging.getLogger(__name__)


class BusyError(EdgeNeError):
    """Another process is writing the state."""


@contextmanager
def lock(folder: Path) -> Iterator[None]:
    """Be the folder's only writer until the block ends, or the process does."""
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        file = (folder / "lock").open("ab")
    except OSError as error:
        raise EdgeNeError(
            f"cannot write the state in {folder} ({error.strerror}): choose a writable folder with --state"
        ) from None
    with file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BusyError(
                f"another edge-ne is using the state in {folder}: stop it, or choose another --state"
            ) from None
        make_private(folder)
        try:
            yield
        finally:
            make_private(folder)


def connect(folder: Path, *, create: bool) -> sqlite3.Connection:
    path = folder / FILE_NAME
    with explained(folder):
        if not path.is_file():
            if checksums.read_committed(folder):
                raise _damaged(folder, f"{FILE_NAME} is gone")
            if not create:
                raise EdgeNeError(
                    f"there is no state in {folder}: `edge-ne train` or `edge-ne serve` makes one"
                )
            _create(path)
        db = _open(path, write=create)
        try:
            application, version, tables = db.execute(_IDENTITY).fetchone()
            if not tables:
                raise _damaged(folder, f"{FILE_NAME} is empty")
            if application != _APPLICATION_ID:
                raise EdgeNeError(f"{path} is another program's database: choose another --state")
            if version > FORMAT:
                raise EdgeNeError(
                    f"{path} has format {version}, and this edge-ne reads up to {FORMAT}: upgrade it"
                )
            # In WAL mode anything less than FULL can lose a commit when the power fails.
            db.execute("PRAGMA synchronous = FULL")
            db.execute(f"PRAGMA journal_size_limit = {_LONGEST_LOG}")
            db.create_function("checksum", -1, checksums.checksum, deterministic=True)
            if version < FORMAT:
                _upgrade(db, folder, version, write=create)
            if create:
                _shrink_pages(db)
                checksums.keep_sum(db)
        except BaseException:
            db.close()
            raise
    return db


def _upgrade(db: sqlite3.Connection, folder: Path, version: int, *, write: bool) -> None:
    if write:
        _copy_aside(db, folder, folder / f"format-{version}")
    upgrade(db, write=write)


def _copy_aside(db: sqlite3.Connection, folder: Path, aside: Path) -> None:
    """As a state folder that the older release can open. It appears whole, or the upgrade does not begin."""
    with TemporaryDirectory(dir=folder, prefix="format-") as scratch:
        (copy := Path(scratch, "state")).mkdir(0o700)
        with closing(sqlite3.connect(copy / FILE_NAME)) as other:
            db.backup(other)
        if (folder / MODELS).is_dir():
            shutil.copytree(folder / MODELS, copy / MODELS)
        make_private(copy)
        shutil.rmtree(aside, ignore_errors=True)  # It is left from an upgrade that was cut short.
        copy.rename(aside)
    sync(folder)
    log.warning(
        "upgrading the state; the old one is kept in %s, which you can delete once all is well", aside
    )


def _shrink_pages(db: sqlite3.Connection) -> None:
    """Of an older state. Without the file to itself and room for a copy, it waits for another start."""
    if db.execute("PRAGMA page_size").fetchone()[0] != _PAGE:
        db.execute("PRAGMA busy_timeout = 0")
        with suppress(sqlite3.OperationalError):
            db.execute("PRAGMA journal_mode = DELETE")
            db.execute(f"PRAGMA page_size = {_PAGE}")
            db.execute("VACUUM")
        db.execute(f"PRAGMA busy_timeout = {1000 * _PATIENCE}")
    db.execute("PRAGMA journal_mode = WAL")
    db.execute(f"PRAGMA wal_autocheckpoint = {_LONGEST_LOG // db.execute('PRAGMA page_size').fetchone()[0]}")


def _create(path: Path) -> None:
    """Under another name first, so that an empty state.db always means damage."""
    new = path.with_suffix(".new")
    for stale in (*path.parent.glob(f"{new.name}*"), *path.parent.glob(f"{path.name}-*")):
        stale.unlink()
    new.touch(0o600)  # SQLite gives its other files the same mode.
    with closing(sqlite3.connect(new, isolation_level=None)) as db:
        db.execute(f"PRAGMA page_size = {_PAGE}")
        db.executescript(_SCHEMA)
        db.execute("PRAGMA journal_mode = WAL")
    new.rename(path)
    sync(path.parent)


def _open(path: Path, *, write: bool) -> sqlite3.Connection:
    """SQLite makes two files beside the database, even to read it. Where it cannot, a copy is read."""
    db = sqlite3.connect(path, timeout=_PATIENCE, isolation_level=None)
    try:
        db.execute(_IDENTITY)
    except BaseException as error:
        db.close()
        if write or not _is_forbidden(error):
            raise
        db = sqlite3.connect(":memory:", isolation_level=None)
        with TemporaryDirectory() as scratch:
            for file in filter(Path.exists, (path, path.with_name(f"{path.name}-wal"))):
                shutil.copyfile(file, Path(scratch, file.name))
            with closing(sqlite3.connect(Path(scratch, path.name))) as copy:
                copy.backup(db)
    return db


def _is_forbidden(error: BaseException) -> bool:
    return isinstance(error, sqlite3.OperationalError) and (
        "readonly" in str(error) or "unable to open" in str(error)
    )


@contextmanager
def explained(folder: Path) -> Iterator[None]:
    """Turn a failure to read or write the state into its cause and its fix."""
    try:
        yield
    except sqlite3.OperationalError as error:
        if "full" in str(error) or "I/O" in str(error):
            fix = "free some space or check the disk, then start again; nothing acknowledged is lost"
        elif _is_forbidden(error):
            fix = "make the folder and its files writable for this user"
        elif "locked" in str(error):
            fix = "close the other program that has it open"
        else:
            raise _damaged(folder, error) from None
        raise EdgeNeError(f"cannot use the state in {folder} ({error}): {fix}") from None
    except (sqlite3.DatabaseError, msgspec.DecodeError, zlib.error, UnicodeDecodeError) as error:
        raise _damaged(folder, error) from None


def _damaged(folder: Path, error: Exception | str) -> EdgeNeError:
    return EdgeNeError(
        f"the state in {folder} is damaged ({str(error)[:40]!a}) and was left as it is: restore a backup, "
        "or move the folder aside to start afresh"
    )
