"""The library's LMDB environment, and the transactions on it."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import lmdb

from likecase.errors import StorageError
from likecase.library.migrations import migrate
from likecase.library.records import Record, State
from likecase.library.schema import CaseSchema
from likecase.library.tables import TABLE_NAMES, Table
from likecase.library.transaction import CaseTransaction

MAP_BYTES = 1 << 41
"""The size of the sparse memory map, so large that it is never resized under a reader."""

_open_stores: WeakValueDictionary[Path, "Store"] = WeakValueDictionary()
_opening = threading.Lock()


class Store:
    """The cases of every kind in one folder. Use `open_store`, because LMDB allows one handle a process."""

    def __init__(self, folder: Path, schemas: Iterable[CaseSchema[Any]], map_bytes: int) -> None:
        self.folder = folder
        self.schemas = {schema.name: schema for schema in schemas}
        self._cache: tuple[int, defaultdict[Any, dict[bytes, Any]]] = -1, defaultdict(dict)
        with _as_storage_error():
            self._environment = lmdb.open(str(folder), map_size=map_bytes, max_dbs=64, max_readers=1024, mode=0o700)
            try:
                migrate(self._environment)
            except StorageError:
                self._environment.close()
                raise
            self._environment.reader_check()
            self._databases = {
                kind: {name: self._environment.open_db(f"{kind}.{name}".encode()) for name in TABLE_NAMES}
                for kind in self.schemas
            }

    @contextmanager
    def transaction(self, kind: str, *, write: bool = False) -> Iterator[CaseTransaction[Any]]:
        """One kind's cases in one transaction, which commits, synced, when the block ends without an error."""
        if write:
            # A killed reader would otherwise pin old pages, and the file would grow for ever.
            self._environment.reader_check()
        with _as_storage_error(), self._environment.begin(write=write, buffers=True) as transaction:
            snapshot, cache = self._cache
            if not write and snapshot != transaction.id():
                snapshot, cache = self._cache = transaction.id(), defaultdict(dict)
            tables = {
                name: Table(transaction, database, None if write else cache[kind, name])
                for name, database in self._databases[kind].items()
            }
            yield CaseTransaction(self.schemas[kind], tables)

    def state(self, kind: str) -> State:
        with self.transaction(kind) as cases:
            return cases.state

    def find_case(self, reference: str) -> Record[Any] | None:
        """The case behind a reference, in any letter case and with or without its hyphen."""
        letters = "".join(filter(str.isalnum, reference)).upper()
        for kind, schema in self.schemas.items():
            if letters.startswith(schema.reference_letter):
                with self.transaction(kind) as cases:
                    return cases.by_reference(f"{letters[0]}-{letters[1:]}")
        return None

    def cases_of(self, patient_id: str) -> list[Record[Any]]:
        """The cases of every kind with this patient ID, under any issuer."""
        found = []
        for kind in self.schemas:
            with self.transaction(kind) as cases:
                found += cases.by_patient_id(patient_id)
        return found

    def has_room(self) -> bool:
        """Whether a tenth of the map is free, which is kept for what was already accepted and for a new generation."""
        with _as_storage_error():
            info = self._environment.info()
            most_pages = 0.9 * info["map_size"] / self._environment.stat()["psize"]
            if info["last_pgno"] < most_pages:
                return True
            # The file never shrinks, but the pages of erased cases are used again.
            with self._environment.begin() as transaction:
                tables = [transaction.stat(one) for kind in self._databases.values() for one in kind.values()]
        return sum(t["branch_pages"] + t["leaf_pages"] + t["overflow_pages"] for t in tables) < most_pages

    def copy(self, folder: Path) -> None:
        """Write a consistent copy without the freed pages, which may still hold erased cases."""
        folder.mkdir(mode=0o700)
        with _as_storage_error():
            self._environment.copy(str(folder), compact=True)


def open_store(folder: Path, schemas: Iterable[CaseSchema[Any]], map_bytes: int = MAP_BYTES) -> Store:
    """The process's handle on the store in `folder`, made or migrated if need be. It closes with its last user."""
    folder = folder.resolve()
    with _opening:
        store = _open_stores.get(folder)
        if store is None:
            store = _open_stores[folder] = Store(folder, schemas, map_bytes)
        return store


@contextmanager
def _as_storage_error() -> Iterator[None]:
    try:
        yield
    except lmdb.Error as error:
        raise StorageError(f"the library cannot be read or written: {error}") from error
