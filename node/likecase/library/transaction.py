"""The cases of one kind, as one transaction sees them."""

import hashlib
import secrets
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from typing import Any, Generic

import msgspec

from likecase.library.records import C, Record, State, Terms
from likecase.library.schema import CaseSchema
from likecase.library.tables import Tables, number_key

_REFERENCE_LETTERS = "23456789ABCDEFGHJKMNPQRSTVWXYZ"
"""Digits and letters, without those that are easily misread."""
_DAY = b"day/"


class CaseTransaction(Generic[C]):
    """Reads and writes one kind's records, and keeps their lookups and counts in step."""

    def __init__(self, schema: CaseSchema[C], tables: Tables) -> None:
        self.schema = schema
        self.tables = tables
        stored = tables["state"].get(b"state")
        self.state = msgspec.msgpack.decode(stored, type=State) if stored else State()

    def update_state(self, **changes: Any) -> None:
        self.state = msgspec.structs.replace(self.state, **changes)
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
        return self.schema.decode(self.tables["records"].get(number_key(number)) or b"")

    def records(self, start: int = 0) -> Iterator[Record[C]]:
        """The records in the order of their numbers, from `start` on."""
        return (self.schema.decode(stored) for _, stored in self.tables["records"].scan(start=number_key(start)))

    def material(self, number: int) -> bytes:
        """What retraining and montages need of the case's pixels."""
        return bytes(self.tables["material"].get(number_key(number)) or b"")

    def material_size(self, number: int) -> int:
        return len(self.tables["material"].get(number_key(number)) or b"")

    def replace_material(self, number: int, material: bytes) -> None:
        """Store other material for a case, unless the case has gone."""
        if self.holds(number):
            self.tables["material"].put(number_key(number), material)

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

    def lookup_keys(self, record: Record[C]) -> list[bytes]:
        """The keys that find a record by its ID, its reference, its patient, and its class and patient."""
        case = record.case
        names = {"id": case.id, "reference": record.reference, "patient": case.patient.id}
        names |= dict.fromkeys(self.schema.classes(case), case.patient.id)
        return [_lookup_prefix(name, value) + number_key(record.number) for name, value in names.items()]

    def add(self, record: Record[C], material: bytes) -> Record[C]:
        """Store a case whose ID is not in the library. Returns it with its number and reference."""
        record = replace(record, number=self.state.next_number, reference=record.reference or self._new_reference())
        counts = Counter(self.state.counts) + Counter(self._counted_as(record))
        key = number_key(record.number)
        self.tables["records"].put(key, self.schema.encode(record))
        self.tables["material"].put(key, material)
        for lookup_key in self.lookup_keys(record):
            self.tables["lookup"].put(lookup_key, b"")
        self.update_state(counts=dict(counts), next_number=record.number + 1)
        return record

    def set_withheld(self, number: int, withheld: bool) -> None:
        """Record whether a case's pixels may bear text, if it is still here. Once withheld, they stay so."""
        if self.holds(number) and not (record := self.record(number)).withheld:
            self.tables["records"].put(number_key(number), self.schema.encode(replace(record, withheld=withheld)))

    def set_terms(self, number: int, terms: Terms) -> None:
        """Record what the terminologies now find in a case, if it is still here."""
        if self.holds(number):
            record = replace(self.record(number), terms=terms)
            self.tables["records"].put(number_key(number), self.schema.encode(record))

    def remove(self, records: Sequence[Record[C]]) -> None:
        gone: Counter[str] = Counter()
        for record in records:
            self.tables["records"].delete(number_key(record.number))
            self.tables["material"].delete(number_key(record.number))
            for lookup_key in self.lookup_keys(record):
                self.tables["lookup"].delete(lookup_key)
            gone.update(self._counted_as(record))
        self.update_state(counts=dict(Counter(self.state.counts) - gone))

    def recount(self) -> dict[str, int]:
        """The counts as the records give them, whatever the state says."""
        counts: Counter[str] = Counter()
        patients: set[tuple[str, str]] = set()
        for record in self.records():
            counts.update(self.schema.counted_as(record))
            patients.update((name, record.case.patient.id) for name in self.schema.classes(record.case))
        return dict(counts + Counter(f"{name}_patients" for name, _ in patients))

    def _counted_as(self, record: Record[C]) -> list[str]:
        """The counts that a record outside the lookups adds to. Its patient counts in a class that she is new to."""
        case, lookup = record.case, self.tables["lookup"]
        new = (
            name for name in self.schema.classes(case) if not any(lookup.scan(_lookup_prefix(name, case.patient.id)))
        )
        return [*self.schema.counted_as(record), *(f"{name}_patients" for name in new)]

    def _new_reference(self) -> str:
        while True:
            letters = "".join(secrets.choice(_REFERENCE_LETTERS) for _ in range(8))
            if self.by_reference(reference := f"{self.schema.reference_letter}-{letters}") is None:
                return reference


def _lookup_prefix(name: str, value: str) -> bytes:
    """A hash of the name and value, because LMDB's keys are bounded and IDs are not."""
    return hashlib.blake2b(f"{name}:{value}".encode(), digest_size=16).digest()
