"""Brings a database of any earlier format up to this release's."""

from collections.abc import Callable, Sequence

from likecase.errors import StorageError
from likecase.storage import counts, format_2
from likecase.storage.database import Database, stored_version
from likecase.storage.layout import Layout
from likecase.storage.table import Table

STEPS: tuple[Callable[[Database], None], ...] = (format_2.upgrade,)
"""In order, from format 1 on. A step reshapes tables that exist. New tables, indexes and triggers need none."""


def format_version() -> int:
    """The format that this release writes."""
    return len(STEPS) + 1


def require_readable(layout: Layout) -> int:
    """Return the database's format version, without changing it.

    Raises StorageError for a newer format, and for an older one that its own release is still serving.
    """
    version = stored_version(layout.database)
    if version > format_version():
        raise StorageError(
            f"{layout.database} has format version {version} and this release reads {format_version()}: "
            "upgrade Likecase"
        )
    # The version is read again, since a node of this release may have migrated the home and started meanwhile.
    if 0 < version < format_version() and layout.is_served() and stored_version(layout.database) == version:
        raise StorageError("an earlier release is still serving this home: stop it, and then upgrade")
    return version


def upgrade(database: Database, tables: Sequence[Table]) -> None:
    """Create or migrate the database in one transaction, so that a kill leaves it as it was."""
    found = require_readable(database.layout)
    if not found:
        database.layout.database.touch(mode=0o600)
    database.run("PRAGMA journal_mode = WAL")
    if found == format_version():
        return
    with database.transaction():
        # Another process may have done it meanwhile.
        if (found := database.value("PRAGMA user_version")) == format_version():
            return
        for kind, name in database.run("SELECT type, name FROM sqlite_master WHERE type != 'table' AND sql NOT NULL"):
            database.run(f"DROP {kind} {name}")
        for step in STEPS[found - 1 :] if found else ():
            step(database)
        for table in tables:
            database.run(f"CREATE TABLE IF NOT EXISTS {table.name} ({table.columns})")
            for name, definition in table.indexes.items():
                database.run(f"CREATE INDEX {name} ON {table.name} {definition}")
        for trigger in (trigger for table in tables for trigger in table.triggers):
            database.run(trigger)
        counts.recount(database)
        database.run(f"PRAGMA user_version = {format_version()}")
