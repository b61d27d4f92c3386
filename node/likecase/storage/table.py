"""How a module declares its tables. Creation, erasure, retention and backup all follow from these declarations."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from likecase.storage.layout import Layout


@dataclass(frozen=True)
class ErasedInstance:
    """A version of a received object is erased."""

    version: str
    key: str
    uid: str
    patient_id: str


@dataclass(frozen=True)
class ErasedStudy:
    """A study is erased. Another patient's study may bear the same UID."""

    patient_id: str
    issuer: str
    study_uid: str


@dataclass(frozen=True)
class ErasedCase:
    """A case is erased."""

    kind: str
    case_id: str
    reference: str


@dataclass(frozen=True)
class ErasedPatient:
    """A patient is erased, under one of her identities."""

    patient_id: str
    issuer: str


@dataclass(frozen=True)
class ErasedPatientId:
    """An erasure has left no object under a patient ID, whatever the issuer."""

    patient_id: str
    has_cases: bool


@dataclass(frozen=True)
class Expired:
    """What is older than `cutoff` is past retention."""

    cutoff: float


@dataclass(frozen=True)
class ExpiredPatientId:
    """A patient ID has no case, no file, and no object newer than `cutoff`."""

    patient_id: str
    cutoff: float


Removal = ErasedInstance | ErasedStudy | ErasedCase | ErasedPatient | ErasedPatientId | Expired | ExpiredPatientId


@dataclass(frozen=True)
class FileColumn:
    """A column that names a file or folder of the home, or is empty."""

    name: str
    folder: Callable[[Layout], Path]


@dataclass(frozen=True, kw_only=True)
class Table:
    name: str
    columns: str
    """The body of CREATE TABLE."""
    indexes: Mapping[str, str] = field(default_factory=dict)
    """By name, what follows `ON table` in CREATE INDEX."""
    triggers: tuple[str, ...] = ()
    removed_by: Mapping[type[Removal], str]
    """For each event that deletes rows, the condition that picks them. Its parameters are the event's fields.

    There is no default, so that erasure and retention are decided for every table.
    """
    files: FileColumn | None = None
    """These files are backed up, and are deleted with their rows."""
