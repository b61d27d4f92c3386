"""The LMDB databases that hold one kind's cases, as one transaction sees them."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

T = TypeVar("T")

TABLE_NAMES = ("state", "records", "material", "lookup", "models", "segments")


def number_key(number: int) -> bytes:
    """A case's or a generation's number as a key. Keys sort as their numbers do."""
    return number.to_bytes(4, "big")


class Table:
    """One LMDB database within one transaction. Values are views that end with the transaction."""

    def __init__(self, transaction: Any, database: Any, cache: dict[bytes, Any] | None = None) -> None:
        self._transaction = transaction
        self._database = database
        self._cache = cache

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
        """The keys that begin with `prefix`, in order."""
        return [bytes(cursor.key()) for cursor in self._walk(prefix, b"")]

    def _walk(self, prefix: bytes, start: bytes) -> Iterator[Any]:
        """Move a cursor over the keys. Values are not read, as py-lmdb touches every page of one that it returns."""
        cursor = self._transaction.cursor(db=self._database)
        found = cursor.set_range(prefix + start)
        while found and cursor.key()[: len(prefix)] == prefix:
            yield cursor
            found = cursor.next()

    def parsed(self, prefix: bytes, parse: Callable[[memoryview], T]) -> list[T]:
        """The parsed values under a prefix, which are `cached`."""
        return self.cached(prefix, lambda: [parse(value) for _, value in self.scan(prefix)])

    def cached(self, key: bytes, make: Callable[[], T]) -> T:
        """What `make` derives from the table, which later readers get too until anything is written.

        It may hold views: a reader with the same transaction ID holds the very same pages in place.
        """
        if self._cache is None:
            return make()
        if key not in self._cache:
            self._cache[key] = make()
        return self._cache[key]


Tables = Mapping[str, Table]
"""One kind's tables, by the names in `TABLE_NAMES`."""
