"""Connections and transactions of the SQLite database. Statements keep to SQLite 3.34, as on RHEL 9."""

import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import Any, Literal, TypeVar

from likecase.clock import Clock
from likecase.errors import StorageError
from likecase.storage.layout import Layout

R = TypeVar("R")

LOCK_WAIT_SECONDS = 60
OLDEST_SQLITE = 3, 34


@contextmanager
def _as_storage_error() -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        raise StorageError(f"the database cannot be read or written: {error}") from error


def stored_version(path: Path) -> int:
    """The format version of a database file, which is not changed. It is 0 for one that is missing or empty.

    Raises StorageError if Python's SQLite is too old for Likecase.
    """
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        oldest = ".".join(map(str, OLDEST_SQLITE))
        raise StorageError(f"this Python uses SQLite {sqlite3.sqlite_version}, and Likecase needs {oldest} or later")
    if not path.exists():
        return 0
    # A connection that may write would fold a pending journal into the file.
    mode = "ro" if Path(f"{path}-wal").exists() else "rw"
    address = f"{path.absolute().as_uri()}?mode={mode}"
    with _as_storage_error(), closing(sqlite3.connect(address, timeout=LOCK_WAIT_SECONDS, uri=True)) as connection:
        return connection.execute("PRAGMA user_version").fetchone()[0]


class Database:
    """Safe to share between threads, and to open in several processes. A commit is on disk when it returns.

    Use `schema.open_database`. Every method raises StorageError if the file is full, locked or damaged.
    """

    def __init__(self, layout: Layout, clock: Clock) -> None:
        self.layout = layout
        self.clock = clock
        self._local = threading.local()

    @property
    def _connection(self) -> sqlite3.Connection:
        if not hasattr(self._local, "connection"):
            connection = sqlite3.connect(self.layout.database, timeout=LOCK_WAIT_SECONDS, isolation_level=None)
            connection.row_factory = sqlite3.Row
            connection.executescript("PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON")
            connection.execute("PRAGMA recursive_triggers = ON")  # Or else REPLACE would not count the row it deletes.
            connection.execute(f"PRAGMA journal_size_limit = {64 << 20}")
            self._local.connection = connection
        return self._local.connection

    def run(self, sql: str, *values: object, **named: object) -> list[sqlite3.Row]:
        """Execute a statement, with its values by position or by name, and return its rows."""
        with _as_storage_error():
            return self._connection.execute(sql, named or values).fetchall()

    def change(self, sql: str, *values: object, **named: object) -> int:
        """Execute a statement, and return how many rows it changed."""
        with _as_storage_error():
            return self._connection.execute(sql, named or values).rowcount

    def select(self, row_type: Callable[..., R], sql: str, *values: object, **named: object) -> list[R]:
        """The rows of a query, each built by passing its columns to `row_type` by name."""
        return [row_type(**row) for row in self.run(sql, *values, **named)]

    def column(self, sql: str, *values: object, **named: object) -> list[Any]:
        """The first column of a query's rows."""
        return [row[0] for row in self.run(sql, *values, **named)]

    def stream(self, sql: str, *values: object, **named: object) -> Iterator[Any]:
        """Like `column`, for more rows than should be in memory. Write nothing until the last has been read."""
        with _as_storage_error(), closing(self._connection.execute(sql, named or values)) as rows:
            yield from (row[0] for row in rows)

    def value(self, sql: str, *values: object, **named: object) -> Any:
        """The first column of the first row, or None."""
        return next(iter(self.column(sql, *values, **named)), None)

    def insert(self, table: str, conflict: Literal["ABORT", "REPLACE", "IGNORE"] = "ABORT", /, **row: object) -> int:
        """Insert a row by its column names. Returns 0 if a conflict made it be ignored, and otherwise 1."""
        sql = f"INSERT OR {conflict} INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
        return self.change(sql, *row.values())

    def upsert(self, table: str, key: str, /, **row: object) -> None:
        """Insert a row, or update the one with its `key` column. Unlike REPLACE, this cascades to nothing."""
        changes = ", ".join(f"{name} = excluded.{name}" for name in row if name != key)
        sql = f"INSERT INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
        self.run(f"{sql} ON CONFLICT ({key}) DO UPDATE SET {changes}", *row.values())

    def transaction(self) -> AbstractContextManager[None]:
        """A transaction for writing. One inside another joins it."""
        return self._within("BEGIN IMMEDIATE")

    def snapshot(self) -> AbstractContextManager[None]:
        """A transaction for reads that must agree with each other."""
        return self._within("BEGIN")

    def fix_snapshot(self) -> None:
        """Have the open `snapshot` show this moment, rather than that of its first read."""
        self.run("SELECT count(*) FROM sqlite_master")

    @contextmanager
    def _within(self, begin: str) -> Iterator[None]:
        with _as_storage_error():
            joins = self._connection.in_transaction
        if joins:
            yield
            return
        self.run(begin)
        try:
            yield
            self.run("COMMIT")
        finally:
            self._connection.rollback()

    def empty_journal(self) -> None:
        """Fold the journal into the file and truncate it, so that it keeps no deleted row."""
        deadline = time.monotonic() + LOCK_WAIT_SECONDS
        # A checkpoint that meets another gives up at once, and says so in its first column.
        while self.value("PRAGMA wal_checkpoint(TRUNCATE)"):
            if time.monotonic() > deadline:
                raise StorageError("the database's journal is in use: try again")
            time.sleep(0.05)

    def scrub(self) -> None:
        """Rewrite the file, so that no byte of a deleted row is left. Readers go on meanwhile, and writers wait."""
        self.run("VACUUM")  # secure_delete misses the copies that moving a row between pages has left.
        self.empty_journal()

    def copy(self, target: Path) -> None:
        """Write a consistent copy without unused space. Within `snapshot`, it holds what that sees."""
        # VACUUM cannot run within a transaction, so the pages are copied first.
        pages = target.with_name(f"{target.name}.pages")
        with _as_storage_error(), closing(sqlite3.connect(pages, isolation_level=None)) as connection:
            self._connection.backup(connection)
            connection.execute("VACUUM INTO ?", [str(target)])
        pages.unlink()

    def faults(self) -> list[str]:
        """What SQLite's own check finds wrong with the file."""
        return [line for line in self.column("PRAGMA quick_check") if line != "ok"]

    def close(self) -> None:
        """Close this thread's connection, if it has one."""
        if connection := vars(self._local).pop("connection", None):
            connection.close()
