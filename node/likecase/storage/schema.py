"""All tables together: opening the database, and whatever must reach every table."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict
from itertools import islice
from pathlib import Path

from likecase.clock import Clock
from likecase.storage import (
    accounts,
    answers,
    backfill,
    biopsies,
    contacts,
    corrections,
    counts,
    deliveries,
    doubts,
    exclusions,
    feedback,
    history,
    hl7_outcomes,
    identities,
    instances,
    jobs,
    migrations,
    receipts,
    relearning,
    releases,
    requests,
    retired_cases,
    uses,
)
from likecase.storage.database import Database
from likecase.storage.disk import remove
from likecase.storage.layout import Layout
from likecase.storage.table import Removal, Table

TABLES: tuple[Table, ...] = (
    *instances.TABLES,
    *receipts.TABLES,
    *jobs.TABLES,
    *requests.TABLES,
    *releases.TABLES,
    *answers.TABLES,
    *deliveries.TABLES,
    *biopsies.TABLES,
    *corrections.TABLES,
    *retired_cases.TABLES,
    *doubts.TABLES,
    *uses.TABLES,
    *relearning.TABLES,
    *identities.TABLES,
    *exclusions.TABLES,
    *backfill.TABLES,
    *accounts.TABLES,
    *feedback.TABLES,
    *hl7_outcomes.TABLES,
    *history.TABLES,
    *contacts.TABLES,
    *counts.TABLES,
)

_FILES_A_TRANSACTION = 200


def open_database(layout: Layout, clock: Clock) -> Database:
    """Open a home's database, creating or migrating it if need be. Raises StorageError for a newer format."""
    database = Database(layout, clock)
    migrations.upgrade(database, TABLES)
    return database


def remove_rows(database: Database, *events: Removal) -> list[Path]:
    """Delete from every table the rows that it declares for these events. Returns their files, still to be deleted."""
    files: list[Path] = []
    with database.transaction():
        for event in events:
            for table in TABLES:
                if condition := table.removed_by.get(type(event)):
                    files += _files(database, table, condition, **asdict(event))
                    database.run(f"DELETE FROM {table.name} WHERE {condition}", **asdict(event))
    return files


def delete_files(database: Database, paths: Iterable[Path]) -> None:
    """Delete those of these files that no row names. The same content may have come again since its row let it go."""
    remaining = iter(paths)
    while batch := list(islice(remaining, _FILES_A_TRANSACTION)):
        with database.transaction():
            remove(*(path for path in batch if not is_named(database, path.name)))


def is_named(database: Database, name: str) -> bool:
    """Whether a row names a file or folder of this name."""
    return any(table.files and _files(database, table, f"{table.files.name} = :name", name=name) for table in TABLES)


def is_empty(database: Database) -> bool:
    """Whether nothing is held of any patient or user."""
    tables = (
        table
        for module in (instances, biopsies, corrections, identities, exclusions, accounts)
        for table in module.TABLES
    )
    return not any(database.value(f"SELECT 1 FROM {table.name} LIMIT 1") for table in tables)


def stored_files(database: Database) -> Iterator[Path]:
    """Every file or folder that a row names, once for each row."""
    for table in TABLES:
        if table.files:
            folder = table.files.folder(database.layout)
            yield from (
                folder / name for name in database.stream(f"SELECT {table.files.name} FROM {table.name}") if name
            )


def _files(database: Database, table: Table, condition: str, **values: object) -> list[Path]:
    if table.files is None:
        return []
    names = database.column(f"SELECT {table.files.name} FROM {table.name} WHERE {condition}", **values)
    folder = table.files.folder(database.layout)
    return [folder / name for name in names if name]
