"""The instances that the node holds, and what they say."""

import sqlite3
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import msgspec

from likecase.cases import Instance, Patient
from likecase.pipeline.home import Home
from likecase.pipeline.inbox import digest

_decoder = msgspec.msgpack.Decoder(Instance)
_FORMAT_1_UNUSED_AS: dict[str, Literal["unstated", "unsupported"]] = {
    "the image does not say that it is a mammogram or a chest CT slice": "unstated",
    "tomosynthesis is not supported: send the 2-D mammogram": "unsupported",
}
"""Format 1 stored these facts as words alone."""


def _decode(facts: bytes) -> Instance:
    instance = _decoder.decode(facts)
    unused_as = _FORMAT_1_UNUSED_AS.get(instance.reason)
    return replace(instance, unused_as=unused_as) if unused_as else instance


@dataclass(frozen=True)
class Held:
    key: str
    instance: Instance
    lesson: Instance | None
    """The instance as it last came to the learning title. Only this may become a label."""
    path: Path | None
    digest: str
    peer: str
    received: float
    reason: str
    failed: bool

    @property
    def readable(self) -> bool:
        return self.path is not None and not self.failed


def files(held: Iterable[Held]) -> list[Path]:
    return [one.path for one in held if one.path]


def names(held: Iterable[Held]) -> list[str]:
    return [path.name for path in files(held)]


def by_key(home: Home, key: str) -> Held | None:
    return next(iter(_select(home, "key", key)), None)


def by_uid(home: Home, uid: str) -> Held | None:
    return by_key(home, digest(uid))


def of_patient(home: Home, patient_id: str) -> list[Held]:
    """Under any issuer."""
    return _select(home, "patient_id", patient_id)


def withdrawn(held: Sequence[Held]) -> set[str]:
    """The UIDs among one patient ID's instances that a rejection note of that patient names."""
    patients = {one.instance.uid: one.instance.patient for one in held}
    notes = (one.instance for one in held if one.instance.kind == "rejection")
    return {uid for note in notes for uid in note.references if uid in patients and patients[uid].may_be(note.patient)}


def set_aside(home: Home, file_names: Iterable[str], reason: str, *, failed: bool) -> int:
    """Returns how many files it changed. One that has already failed keeps its reason."""
    sql = "UPDATE instances SET reason = ?, failed = ? WHERE file = ? AND NOT failed RETURNING key"
    with home.ledger.transaction():
        return sum(len(home.ledger.run(sql, reason, failed, name)) for name in file_names)


def _select(home: Home, column: str, value: str) -> list[Held]:
    return [
        _held(home, row) for row in home.ledger.run(f"SELECT * FROM instances WHERE {column} = ? ORDER BY key", value)
    ]


def _held(home: Home, row: sqlite3.Row) -> Held:
    # A merge changes the columns and leaves the facts as they came.
    patient = Patient(row["patient_id"], row["issuer"])
    return Held(
        key=row["key"],
        instance=replace(_decode(row["facts"]), patient=patient),
        lesson=row["lesson"] and replace(_decode(row["lesson"]), patient=patient),
        path=home.held / row["file"] if row["file"] else None,
        digest=row["digest"],
        peer=row["peer"],
        received=row["received"],
        reason=row["reason"],
        failed=bool(row["failed"]),
    )
