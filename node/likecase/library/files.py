"""The library's files: copying their live records, and putting such a copy in their place while they are in use.

LMDB leaves deleted bytes in freed pages, in the gaps of live pages and in branch keys. Its compacting copy keeps some
of them, and a process that has held them writes them out again with the page buffers that it reuses. So a copy is made
record by record, and each process opens it anew.
"""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import lmdb

from likecase.library.migrations import FORMAT_KEY, open_tables
from likecase.storage.disk import move_synced, sync

DATA_FILE, LOCK_FILE = "data.mdb", "lock.mdb"
_NEXT_FILE = "next.mdb"
"""A complete copy that is about to become the data file. Nobody writes or opens the library while it exists."""

COMMIT_BYTES = 2 << 20
"""How much of a copy is in memory at a time, unless one value is larger."""
READERS_SECONDS = 2


def open_environment(folder: Path, map_bytes: int, *, synced: bool = True) -> Any:
    """Open or create the LMDB environment in a folder."""
    return lmdb.open(str(folder), map_size=map_bytes, max_dbs=64, max_readers=1024, mode=0o700, sync=synced)


def identity(folder: Path) -> int:
    """What tells a data file from the one that replaces it, or 0 if there is none."""
    try:
        return os.stat(f"{folder}/{DATA_FILE}").st_ino  # noqa: PTH116 - every transaction asks, and Path is slower.
    except FileNotFoundError:
        return 0


def is_being_replaced(folder: Path) -> bool:
    return (folder / _NEXT_FILE).exists()


@contextmanager
def settled(folder: Path) -> Iterator[None]:
    """Keep others from opening or replacing the files, having completed any replacement that a kill cut short."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        _complete_replacement(folder)
        yield
    finally:
        os.close(descriptor)


def replace_with(copy: Path, folder: Path) -> None:
    """Make the data file of the folder `copy` the library's. The caller holds `settled` and a write transaction."""
    move_synced(copy / DATA_FILE, folder / _NEXT_FILE)
    _complete_replacement(folder)


def _complete_replacement(folder: Path) -> None:
    if is_being_replaced(folder):
        # The lock file counts the old file's transactions. Those who still read that file keep both of them open.
        (folder / LOCK_FILE).unlink(missing_ok=True)
        sync(folder)
        move_synced(folder / _NEXT_FILE, folder / DATA_FILE)


def release_space(environment: Any, descriptor: int) -> None:
    """Empty a replaced data file, which idle processes keep open, unless somebody goes on reading it.

    The two meta pages stay: they are all that a transaction reads before it finds that the file was replaced.
    """
    deadline = time.monotonic() + READERS_SECONDS
    while _has_readers(environment):
        if time.monotonic() > deadline:
            return
        time.sleep(0.01)
    if not os.fstat(descriptor).st_nlink:
        os.ftruncate(descriptor, 2 * environment.stat()["psize"])


def _has_readers(environment: Any) -> bool:
    environment.reader_check()
    # A line of the table ends in the reader's transaction ID, or in a dash between transactions.
    return any(line[-1:].isdigit() for line in environment.readers().splitlines())


def mirror(environment: Any, source: Any, target: Any) -> None:
    """Make the environment `target` hold just what a transaction on another sees, and put it on the disk."""
    with target.begin(write=True) as transaction:
        transaction.put(FORMAT_KEY, source.get(FORMAT_KEY))
    for name, database in open_tables(environment, source).items():
        _mirror_database(source.cursor(db=database), target, target.open_db(name))
    target.sync(True)


def _mirror_database(source: Any, target: Any, database: Any) -> None:
    with target.begin(db=database, write=True) as transaction:
        for key in [key for key in transaction.cursor().iternext(values=False) if not source.set_key(key)]:
            transaction.delete(key)
    more = source.first()
    while more:
        with target.begin(db=database, write=True) as transaction:
            written = 0
            while more:
                key, value = source.item()
                if written and written + len(value) > COMMIT_BYTES:
                    break
                # Appending fills each page. It is refused for a key that is not the greatest.
                if not transaction.put(key, value, append=True) and transaction.get(key) != bytes(value):
                    transaction.put(key, value)
                written += len(key) + len(value)
                more = source.next()
