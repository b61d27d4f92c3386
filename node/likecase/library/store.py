"""The LMDB environment: its format version, its tables and its transactions."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, TypeVar
from weakref import WeakValueDictionary

import lmdb

from likecase.errors import StorageError

T = TypeVar("T")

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

    def __init__(self, transaction: Any, database: Any, kept: dict[bytes, Any] | None) -> None:
        self._transaction = transaction
        self._database = database
        self._kept = kept

    def get(self, key: bytes) -> memoryview | None:
        return self._transaction.get(key, db=self._database)

    def put(self, key: bytes, value: bytes) -> None:
        self._transaction.put(key, value, db=self._database)

    def delete(self, key: bytes) -> None:
        self._transaction.delete(key, db=self._database)

    def scan(self, prefix: bytes = b"", start: bytes = b"") -> Iterator[tuple[bytes, memoryview]]:
        """The items whose key begins with `prefix`, in order, from `prefix + start` on."""
        return ((bytes(cursor.key()), cursor.value()) for cursor in self._walk(prefix, start))

    def keys_under(self, prefix: bytes = b"") -> list[bytes]:
        return [bytes(cursor.key()) for cursor in self._walk(prefix, b"")]

    def _walk(self, prefix: bytes, start: bytes) -> Iterator[Any]:
        """Leaves the values alone, because py-lmdb touches every page of a value that it returns."""
        cursor = self._transaction.cursor(db=self._database)
        found = cursor.set_range(prefix + start)
        while found and cursor.key()[: len(prefix)] == prefix:
            yield cursor
            found = cursor.next()

    def parsed(self, prefix: bytes, parse: Callable[[memoryview], T]) -> list[T]:
        """The parsed values under a prefix, which are kept for later readers until anything is written.

        They may be views: a reader with the same transaction ID holds the very same pages in place.
        """
        if self._kept is None:
            return [parse(value) for _, value in self.scan(prefix)]
        if prefix not in self._kept:
            self._kept[prefix] = [parse(value) for _, value in self.scan(prefix)]
        return self._kept[prefix]


class Store:
    """Use `open_store`: LMDB allows one handle a process."""

    def __init__(self, folder: Path, map_bytes: int) -> None:
        self.folder = folder
        self._kept: tuple[int, defaultdict[Any, dict[bytes, Any]]] = -1, defaultdict(dict)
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
            snapshot, kept = self._kept
            if not write and snapshot != transaction.id():
                snapshot, kept = self._kept = transaction.id(), defaultdict(dict)
            yield {
                name: Table(transaction, database, None if write else kept[kind, name])
                for name, database in self._databases[kind].items()
            }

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
