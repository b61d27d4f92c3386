"""The cases of one kind, as one transaction sees them.

Each stored version of a case has a number that is never used again, and the indexes speak in those numbers.
"""

import hashlib
import secrets
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec

from likecase.cases import Case, Exam, Region
from likecase.library.store import KINDS, Kind, Store, Table

C = TypeVar("C", bound=Case)

_REFERENCE_LETTERS = "23456789ABCDEFGHJKMNPQRSTVWXYZ"
"""Without those that are easily misread."""
_DAY = b"day/"
REFERENCE_PREFIXES: dict[Kind, str] = {"regions": "M", "exams": "C"}


@dataclass(frozen=True)
class Terms:
    """What is known of a case, in the words of one version of the terminologies."""

    terminology: str = ""
    findings: tuple[str, ...] = ()
    diagnoses: tuple[str, ...] = ()
    shape: str = ""
    margins: str = ""


@dataclass(frozen=True)
class Record(Generic[C]):
    case: C
    source: str = ""
    """A digest of what the case's pixels were taken from. Empty for an exam that has only a report."""
    reference: str = ""
    """Random, so it tells nothing. It lasts through replacements."""
    number: int = 0
    terms: Terms = Terms()


class Neighbour(NamedTuple, Generic[C]):
    record: Record[C]
    score: float
    rank: int


@dataclass(frozen=True)
class State:
    counts: dict[str, int] = field(default_factory=dict)
    next_number: int = 1
    generation: int = 0
    recipe: dict[str, str] = field(default_factory=dict)
    """The settings and code versions that the live generation's indexes were made with."""
    trained_cases: int = 0
    trained_number: int = 1
    """What `next_number` was when the live generation was fitted."""

    def count(self, name: str = "cases") -> int:
        return self.counts.get(name, 0)


_DECODERS: dict[Kind, Any] = {
    "regions": msgspec.msgpack.Decoder(Record[Region]),
    "exams": msgspec.msgpack.Decoder(Record[Exam]),
}


def number_key(number: int) -> bytes:
    return number.to_bytes(4, "big")


def counted_as(record: Record[Any]) -> list[str]:
    """The counts that a case adds to."""
    case = record.case
    names = ["cases"]
    if record.source:
        names.append("with_images")
    if case.report:
        names.append("with_report")
    if record.source and (case.report or (isinstance(case, Exam) and case.diagnosis)):
        names.append("with_both")
    if isinstance(case, Region):
        names += filter(None, (case.label, case.as_shown.pathology))
    return names


def _lookup_prefix(name: str, value: str) -> bytes:
    """Hashed, because LMDB's keys are bounded and IDs are not."""
    return hashlib.blake2b(f"{name}:{value}".encode(), digest_size=16).digest()


def lookup_keys(record: Record[Any]) -> list[bytes]:
    names = {"id": record.case.id, "reference": record.reference, "patient": record.case.patient.id}
    if isinstance(record.case, Region):
        names[record.case.label] = record.case.patient.id
    return [_lookup_prefix(name, value) + number_key(record.number) for name, value in names.items()]


class Shelf(Generic[C]):
    def __init__(self, kind: Kind, tables: dict[str, Table]) -> None:
        self.kind = kind
        self.tables = tables
        stored = tables["state"].get(b"state")
        self.state = msgspec.msgpack.decode(stored, type=State) if stored else State()

    def update_state(self, **changes: Any) -> None:
        self.state = replace(self.state, **changes)
        self.tables["state"].put(b"state", msgspec.msgpack.encode(self.state))
        if "counts" in changes:
            self.tables["state"].put(_DAY + date.today().isoformat().encode(), b"%d" % self.state.count())

    def growth(self) -> dict[date, int]:
        """The number of cases at the end of each day on which it changed."""
        days = self.tables["state"].scan(_DAY)
        return {date.fromisoformat(key.removeprefix(_DAY).decode()): int(count) for key, count in days}

    def holds(self, number: int) -> bool:
        return self.tables["records"].get(number_key(number)) is not None

    def record(self, number: int) -> Record[C]:
        return _DECODERS[self.kind].decode(self.tables["records"].get(number_key(number)))

    def records(self, start: int = 0) -> Iterator[Record[C]]:
        for _, stored in self.tables["records"].scan(start=number_key(start)):
            yield _DECODERS[self.kind].decode(stored)

    def material(self, number: int) -> bytes:
        """What retraining and montages need of the case's pixels."""
        return bytes(self.tables["material"].get(number_key(number)) or b"")

    def by_id(self, case_id: str) -> Record[C] | None:
        return next(iter(self._look_up("id", case_id)), None)

    def by_reference(self, reference: str) -> Record[C] | None:
        return next(iter(self._look_up("reference", reference)), None)

    def by_patient_id(self, patient_id: str) -> list[Record[C]]:
        """The cases with this patient ID, under any issuer."""
        return self._look_up("patient", patient_id)

    def _look_up(self, name: str, value: str) -> list[Record[C]]:
        keys = self.tables["lookup"].keys_under(_lookup_prefix(name, value))
        return [self.record(int.from_bytes(key[-4:], "big")) for key in keys]

    def add(self, record: Record[C], material: bytes) -> Record[C]:
        """Store a case whose ID is not held. Returns it with its number and reference."""
        record = replace(record, number=self.state.next_number, reference=record.reference or self._new_reference())
        counts = Counter(self.state.counts) + Counter(counted_as(record) + self._counted_if_alone(record))
        key = number_key(record.number)
        self.tables["records"].put(key, msgspec.msgpack.encode(record))
        self.tables["material"].put(key, material)
        for lookup_key in lookup_keys(record):
            self.tables["lookup"].put(lookup_key, b"")
        self.update_state(counts=dict(counts), next_number=record.number + 1)
        return record

    def remove(self, records: Sequence[Record[C]]) -> None:
        gone: Counter[str] = Counter()
        for record in records:
            self.tables["records"].delete(number_key(record.number))
            self.tables["material"].delete(number_key(record.number))
            for lookup_key in lookup_keys(record):
                self.tables["lookup"].delete(lookup_key)
            gone.update(counted_as(record) + self._counted_if_alone(record))
        self.update_state(counts=dict(Counter(self.state.counts) - gone))

    def _counted_if_alone(self, record: Record[C]) -> list[str]:
        """The count of patients with a region's label, if no held region shares its label and patient."""
        case = record.case
        if not isinstance(case, Region) or any(self.tables["lookup"].scan(_lookup_prefix(case.label, case.patient.id))):
            return []
        return [f"{case.label}_patients"]

    def _new_reference(self) -> str:
        while True:
            reference = f"{REFERENCE_PREFIXES[self.kind]}-" + "".join(
                secrets.choice(_REFERENCE_LETTERS) for _ in range(8)
            )
            if self.by_reference(reference) is None:
                return reference


@contextmanager
def open_shelf(store: Store, kind: Kind, *, write: bool = False) -> Iterator[Shelf[Any]]:
    with store.tables(kind, write=write) as tables:
        yield Shelf(kind, tables)


def find_case(store: Store, reference: str) -> Record[Any] | None:
    """The case behind a reference, in any letter case and with or without its hyphen."""
    letters = "".join(filter(str.isalnum, reference)).upper()
    for kind in KINDS:
        if letters.startswith(REFERENCE_PREFIXES[kind]):
            with open_shelf(store, kind) as shelf:
                return shelf.by_reference(f"{letters[0]}-{letters[1:]}")
    return None
