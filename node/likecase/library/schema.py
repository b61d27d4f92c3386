"""How cases are stored, apart from the dataclasses that the program works with.

A record is a MessagePack map. Its stored names never change: to rename a field of a dataclass, rename the attribute
here too and keep the stored name with `msgspec.field(name=...)`. A new field needs only a default. Any other change
appends a function to the kind's `upgrades`, which raises the version of the records written from then on.
"""

from collections.abc import Callable, Sequence
from dataclasses import fields
from typing import Any, Generic

import msgspec

from likecase.errors import StorageError
from likecase.library.records import C, Record, Terms


class StoredPatient(msgspec.Struct):
    id: str
    issuer: str = ""


class StoredBox(msgspec.Struct):
    x: float
    y: float
    width: float
    height: float


class StoredGround(msgspec.Struct, omit_defaults=True):
    fact: str
    source: str
    uid: str = ""
    words: str = ""
    certainty: str = "opinion"


class StoredCase(msgspec.Struct, kw_only=True):
    """The stored fields of every case. Each kind adds its own in a subclass."""

    id: str
    patient: StoredPatient
    study_uid: str = ""
    accession: str = ""
    report: str = ""
    burned_in_text: bool = False
    credit: str = ""
    grounds: tuple[StoredGround, ...] = ()


_NIL = msgspec.msgpack.encode(None)


class _StoredRecord(msgspec.Struct):
    case: msgspec.Raw
    source: str
    reference: str
    number: int
    terms: dict[str, Any]
    version: int = 1
    stated: msgspec.Raw = msgspec.Raw(_NIL)
    withheld: bool | None = None


_decode_record = msgspec.msgpack.Decoder(_StoredRecord).decode


class CaseSchema(Generic[C]):
    """All that the library needs to know of one kind of case. Each kind defines a subclass."""

    name: str
    """The prefix of the kind's tables."""
    reference_letter: str
    """The letter that its references begin with."""
    case_type: type[C]
    stored_type: type[StoredCase]
    upgrades: Sequence[Callable[[dict[str, Any]], dict[str, Any]]] = ()
    """The first takes a stored case from version 1 to 2, and so on."""
    inverted_files: tuple[str, ...] = ("vectors", "terms", "facets")
    forward_files: tuple[str, ...] = ()

    def __init__(self) -> None:
        if unmatched := {field.name for field in fields(self.case_type)} ^ set(self.stored_type.__struct_fields__):
            raise TypeError(f"{self.case_type.__name__} and {self.stored_type.__name__} differ in {sorted(unmatched)}")
        self.version = len(self.upgrades) + 1
        self._decode_case = msgspec.msgpack.Decoder(self.stored_type).decode

    def classes(self, case: C) -> Sequence[str]:
        """The classes that a case votes for. Each is counted in cases, and as "<class>_patients" in patients."""
        return ()

    def outcomes(self, case: C) -> Sequence[str]:
        """How a case turned out, if that is known. Each outcome is counted in cases."""
        return ()

    def counted_as(self, record: Record[C]) -> list[str]:
        """The counts that a case adds to."""
        applies = {"cases": True, "with_images": record.source, "with_report": record.case.report}
        applies["with_both"] = record.source and self.text(record.case)
        voted = [*self.classes(record.case), *self.outcomes(record.case)]
        public = (f"{name}_public" for name in voted if record.case.credit)
        return [*(name for name, true in applies.items() if true), *voted, *public]

    def text(self, case: C) -> str:
        """What people have put in words of a case, if anything."""
        return case.report

    def encode(self, record: Record[C]) -> bytes:
        known = record.terms
        terms = {"terminology": known.terminology, "findings": known.findings, "diagnoses": known.diagnoses}
        stored = _StoredRecord(
            case=self._encode_case(record.case),
            source=record.source,
            reference=record.reference,
            number=record.number,
            terms={**known.attributes, **terms},
            version=self.version,
            stated=self._encode_case(record.stated),
            withheld=record.withheld,
        )
        return msgspec.msgpack.encode(stored)

    def decode(self, value: bytes | memoryview) -> Record[C]:
        """Raises StorageError for a record of a later release, and msgspec.DecodeError for a damaged one."""
        stored = _decode_record(value)
        rest = stored.terms
        terms = Terms(
            rest.pop("terminology", ""), tuple(rest.pop("findings", ())), tuple(rest.pop("diagnoses", ())), rest
        )
        stated = self._case(stored.stated, stored.version) if len(stored.stated) > len(_NIL) else None
        case = self._case(stored.case, stored.version)
        return Record(
            case, stored.source, stored.reference, stored.number, terms, stated=stated, withheld=stored.withheld
        )

    def _encode_case(self, case: C | None) -> msgspec.Raw:
        return msgspec.Raw(
            msgspec.msgpack.encode(case and msgspec.convert(case, self.stored_type, from_attributes=True))
        )

    def _case(self, encoded: msgspec.Raw, version: int) -> C:
        stored = self._decode_case(encoded) if version == self.version else self._upgraded(encoded, version)
        return msgspec.convert(stored, self.case_type, from_attributes=True)

    def _upgraded(self, encoded: msgspec.Raw, version: int) -> StoredCase:
        if version > self.version:
            raise StorageError(
                f"the library holds {self.name} of version {version} and this release reads {self.version}: "
                "upgrade Likecase"
            )
        case = msgspec.msgpack.decode(encoded)
        for upgrade in self.upgrades[version - 1 :]:
            case = upgrade(case)
        return msgspec.convert(case, self.stored_type)
