"""The LMDB environment: its format version, its tables and its transactions."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal
from weakref import WeakValueDictionary

import lmdb

from likecase.errors import StorageError

FORMAT_VERSION = 1
MAP_BYTES = 1 << 41
"""One large sparse map, so that it is never resized under a reader."""

Kind = Literal["regions", "exams"]
KINDS: tuple[Kind, ...] = ("regions", "exams")
_TABLES = ("state", "records", "material", "lookup", "models", "segments")

_open_stores: WeakValueDictionary[Path, "Store"] = WeakValueDictionary()
_opening = threading.Lock()


class Table:
    """One LMDB database within one transaction. Values are views that die with the transaction."""

    def __init__(self, transaction: Any, database: Any) -> None:
        self._transaction = transaction
        self._database = database

    def get(self, key: bytes) -> memoryview | None:
        return self._transaction.get(key, db=self._database)

    def put(self, key: bytes, value: bytes) -> None:
        self._transaction.put(key, value, db=self._database)

    def delete(self, key: bytes) -> None:
        self._transaction.delete(key, db=self._database)

    def scan(self, prefix: bytes = b"", start: bytes = b"") -> Iterator[tuple[bytes, memoryview]]:
        """The items whose key begins with `prefix`, in order, from `prefix + start` on."""
        cursor = self._transaction.cursor(db=self._database)
        if cursor.set_range(prefix + start):
            for key, value in cursor:
                if key[: len(prefix)] != prefix:
                    return
                yield bytes(key), value

    def keys_under(self, prefix: bytes = b"") -> list[bytes]:
        return [key for key, _ in self.scan(prefix)]


class Store:
    """Use `open_store`: LMDB allows one handle a process."""

    def __init__(self, folder: Path, map_bytes: int) -> None:
        self.folder = folder
        with _as_storage_error():
            self._environment = lmdb.open(str(folder), map_size=map_bytes, max_dbs=64, max_readers=1024, mode=0o700)
            self._check_format()
            self._environment.reader_check()
            self._databases = {
                kind: {name: self._environment.open_db(f"{kind}.{name}".encode()) for name in _TABLES} for kind in KINDS
            }

    def _check_format(self) -> None:
        with self._environment.begin() as transaction:
            found = transaction.get(b"format")
        if found is None:
            with self._environment.begin(write=True) as transaction:
                transaction.put(b"format", b"%d" % FORMAT_VERSION)
        elif int(found) != FORMAT_VERSION:
            self._environment.close()
            raise StorageError(
                f"{self.folder} has format version {int(found)} and this release reads {FORMAT_VERSION}: "
                "upgrade Likecase"
            )

    @contextmanager
    def tables(self, kind: Kind, *, write: bool = False) -> Iterator[dict[str, Table]]:
        """One kind's tables in one transaction, which commits, synced, when the block ends without an error."""
        if write:
            # A killed reader would otherwise pin old pages, and the file would grow for ever.
            self._environment.reader_check()
        with _as_storage_error(), self._environment.begin(write=write, buffers=True) as transaction:
            yield {name: Table(transaction, database) for name, database in self._databases[kind].items()}

    def has_room(self) -> bool:
        """Whether a tenth of the map is free, which is kept for what was already accepted and for a new generation."""
        with _as_storage_error():
            info = self._environment.info()
            most_pages = 0.9 * info["map_size"] / self._environment.stat()["psize"]
            if info["last_pgno"] < most_pages:
                return True
            # The file never shrinks, but the pages of erased cases are used again.
            with self._environment.begin() as transaction:
                tables = [transaction.stat(one) for kind in KINDS for one in self._databases[kind].values()]
        return sum(t["branch_pages"] + t["leaf_pages"] + t["overflow_pages"] for t in tables) < most_pages

    def copy(self, folder: Path) -> None:
        """A consistent copy without the freed pages, which may still hold erased cases."""
        folder.mkdir(mode=0o700)
        with _as_storage_error():
            self._environment.copy(str(folder), compact=True)


def open_store(folder: Path, map_bytes: int = MAP_BYTES) -> Store:
    """The process's handle on the store in `folder`, made if need be. It closes when its last user drops it."""
    folder = folder.resolve()
    with _opening:
        store = _open_stores.get(folder)
        if store is None:
            store = _open_stores[folder] = Store(folder, map_bytes)
        return store


@contextmanager
def _as_storage_error() -> Iterator[None]:
    try:
        yield
    except lmdb.Error as error:
        raise StorageError(f"the library cannot be read or written: {error}") from error
