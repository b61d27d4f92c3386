"""The library's LMDB environment, and the transactions on it."""

import shutil
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import lmdb
from filelock import FileLock

from likecase.errors import StorageError
from likecase.library import files
from likecase.library.migrations import migrate
from likecase.library.records import Record, State
from likecase.library.schema import CaseSchema
from likecase.library.tables import TABLE_NAMES, Table
from likecase.library.transaction import CaseTransaction
from likecase.storage.disk import remove, remove_abandoned, temporary_path

MAP_BYTES = 1 << 41
"""The size of the sparse memory map, so large that it is never resized under a reader."""

_COPY_PREFIX = "copy-"

_open_stores: WeakValueDictionary[Path, "Store"] = WeakValueDictionary()
_opening = threading.Lock()


class _Handle:
    """One opening of the library's files. It closes with its last transaction once `Store.scrub` has replaced them."""

    def __init__(self, folder: Path, kinds: Iterable[str], map_bytes: int) -> None:
        with files.settled(folder):
            self.environment = files.open_environment(folder, map_bytes)
            try:
                migrate(self.environment)
            except StorageError:
                self.environment.close()
                raise
            self.identity = files.identity(folder)
            self.environment.reader_check()
            with self.environment.begin(write=True) as transaction:
                self.databases = {
                    kind: {
                        name: self.environment.open_db(f"{kind}.{name}".encode(), txn=transaction)
                        for name in TABLE_NAMES
                    }
                    for kind in kinds
                }
        self.cache: tuple[int, defaultdict[Any, dict[bytes, Any]]] = -1, defaultdict(dict)

    def used_bytes(self, transaction: Any) -> int:
        """The size of the pages that hold records."""
        tables = [transaction.stat(one) for kind in self.databases.values() for one in kind.values()]
        return sum(t["psize"] * (t["branch_pages"] + t["leaf_pages"] + t["overflow_pages"]) for t in tables)


class Store:
    """The cases of every kind in one folder. Use `open_store`, because LMDB allows one handle a process."""

    def __init__(self, folder: Path, schemas: Iterable[CaseSchema[Any]], map_bytes: int) -> None:
        self.folder = folder
        self.schemas = {schema.name: schema for schema in schemas}
        self._map_bytes = map_bytes
        self._reopening = threading.Lock()
        folder.mkdir(mode=0o700, exist_ok=True)
        with _as_storage_error():
            self._handle = _Handle(folder, self.schemas, map_bytes)

    @contextmanager
    def transaction(self, kind: str, *, write: bool = False) -> Iterator[CaseTransaction[Any]]:
        """One kind's cases in one transaction, which commits, synced, when the block ends without an error."""
        with self._begin(write=write) as (handle, transaction):
            snapshot, cache = handle.cache
            if not write and snapshot != transaction.id():
                snapshot, cache = handle.cache = transaction.id(), defaultdict(dict)
            tables = {
                name: Table(transaction, database, None if write else cache[kind, name])
                for name, database in handle.databases[kind].items()
            }
            yield CaseTransaction(self.schemas[kind], tables)

    @contextmanager
    def _begin(self, *, write: bool = False) -> Iterator[tuple[_Handle, Any]]:
        """A transaction on the files that are the library now, which are opened anew if they have been replaced."""
        with _as_storage_error():
            while True:
                handle = self._handle
                if write:
                    # A killed reader would otherwise pin old pages, and the file would grow for ever.
                    handle.environment.reader_check()
                with handle.environment.begin(write=write, buffers=True) as transaction:
                    # Asked within the transaction: no replacement begins under a writer, or empties a reader's file.
                    outdated = write and files.is_being_replaced(self.folder)
                    if not outdated and files.identity(self.folder) == handle.identity:
                        yield handle, transaction
                        return
                if not files.identity(self.folder):
                    raise StorageError(f"{self.folder} was deleted, as `likecase forget` does with a temporary copy")
                with self._reopening:
                    if self._handle is handle:
                        self._handle = _Handle(self.folder, self.schemas, self._map_bytes)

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
        with self._begin() as (handle, transaction):
            # The file shrinks only in `scrub`, but the pages of removed cases are used again.
            return handle.used_bytes(transaction) < 0.9 * self._map_bytes

    @contextmanager
    def snapshot(self, meanwhile: Callable[[], object] = lambda: None) -> Iterator[Callable[[Path], None]]:
        """The library as it is now, as a function that writes it into a new folder, with nothing of removed records.

        `meanwhile` is called at that very moment, while nobody can write.
        """
        with ExitStack() as stack:
            with self._begin(write=True):
                handle, transaction = stack.enter_context(self._begin())
                meanwhile()

            def write(folder: Path) -> None:
                with files.open_environment(folder, self._map_bytes, synced=False) as copy:
                    files.mirror(handle.environment, transaction, copy)
                (folder / files.LOCK_FILE).unlink()

            yield write

    @contextmanager
    def temporary_copy(self) -> Iterator[Path]:
        """The folder of a copy that goes with the block, or with the next `scrub`."""
        with ExitStack() as stack:
            with self._copying(), self.snapshot() as write:
                write(folder := stack.enter_context(temporary_path(self.folder, _COPY_PREFIX, "library")))
            yield folder

    def scrub(self) -> None:
        """Return once no file in the folder holds a byte of any record that was removed before the call.

        Others go on reading. Writers wait only while what they wrote meanwhile is found and carried over. A kill at any
        moment leaves a whole library. Raises StorageError if the disk has no room for a copy.
        """
        with self._copying():
            remove(*self.folder.glob(f"{_COPY_PREFIX}*"))
            with self._begin(write=True) as (handle, transaction):
                needed = handle.used_bytes(transaction)
            if shutil.disk_usage(self.folder).free < needed:
                raise StorageError(f"clearing the library of removed cases needs {needed / 1e6:.0f} MB of free disk")
            with (self.folder / files.DATA_FILE).open("r+b") as replaced:
                self._replace(handle.environment)
                files.release_space(handle.environment, replaced.fileno())

    def _replace(self, environment: Any) -> None:
        """Put a copy of the live records in the place of the environment's files."""
        with (
            _as_storage_error(),
            temporary_path(self.folder, _COPY_PREFIX, "library") as folder,
            files.open_environment(folder, self._map_bytes, synced=False) as copy,
        ):
            with environment.begin(buffers=True) as transaction:
                files.mirror(environment, transaction, copy)
                copied = transaction.id()
            with files.settled(self.folder), environment.begin(write=True, buffers=True) as transaction:
                if transaction.id() != copied + 1:
                    files.mirror(environment, transaction, copy)
                copy.close()
                files.replace_with(folder, self.folder)

    @contextmanager
    def _copying(self) -> Iterator[None]:
        """Keep others from making a copy in the folder, and delete those of processes that were killed."""
        with FileLock(self.folder / "copying.lock", mode=0o600):
            remove_abandoned(self.folder, _COPY_PREFIX, "library")
            yield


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
