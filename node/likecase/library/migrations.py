"""Brings a library of an earlier format up to this release's.

Each step commits in one transaction with the version that it reaches. A process that is killed therefore leaves a whole
library of some version, and the next one goes on from there.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import msgspec

from likecase.errors import StorageError
from likecase.library.tables import Table, Tables

Step = Callable[[Mapping[str, Tables]], None]
"""Changes the stored data, given the tables of each kind in the library, by the kind's name."""


def _to_format_2(kinds: Mapping[str, Tables]) -> None:
    """Format 1 showed every picture that did not declare its text, so all must be checked again."""
    for tables in kinds.values():
        state = msgspec.msgpack.decode(stored) if (stored := tables["state"].get(b"state")) else {}
        tables["state"].put(b"state", msgspec.msgpack.encode(state | {"provenance_unchecked": True}))


STEPS: Sequence[Step] = (_to_format_2,)
"""The first takes format 1 to 2, and so on. A released step never changes."""
FORMAT_VERSION = len(STEPS) + 1

FORMAT_KEY = b"format"


def migrate(environment: Any, steps: Sequence[Step] = STEPS) -> None:
    """Run the steps that an LMDB environment lacks, or mark a new one with the latest format.

    Raises StorageError, with nothing written, if a later release has written the library.
    """
    latest = len(steps) + 1
    with environment.begin() as transaction:
        version = _version(environment, transaction, latest)
    while version != latest:
        with environment.begin(write=True, buffers=True) as transaction:
            # Another process may have taken steps since the version was last read.
            version = _version(environment, transaction, latest) or latest
            if version < latest:
                steps[version - 1](_tables(environment, transaction))
                version += 1
            transaction.put(FORMAT_KEY, b"%d" % version)


def _version(environment: Any, transaction: Any, latest: int) -> int:
    """The library's format, or 0 for a new library."""
    version = int(bytes(transaction.get(FORMAT_KEY) or b"0"))
    if version > latest:
        raise StorageError(
            f"{environment.path()} has format version {version} and this release reads {latest}: upgrade Likecase"
        )
    return version


def open_tables(environment: Any, transaction: Any) -> dict[bytes, Any]:
    """Every named database, also those of a kind that is not installed. LMDB lists them in the unnamed one."""
    names = [bytes(key) for key in transaction.cursor().iternext(values=False) if key != FORMAT_KEY]
    return {name: environment.open_db(name, txn=transaction, create=False) for name in names}


def _tables(environment: Any, transaction: Any) -> dict[str, Tables]:
    found: dict[str, dict[str, Table]] = {}
    for name, database in open_tables(environment, transaction).items():
        kind, _, table = name.decode().rpartition(".")
        found.setdefault(kind, {})[table] = Table(transaction, database)
    return dict(found)
