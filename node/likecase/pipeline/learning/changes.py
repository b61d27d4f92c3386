"""Writes into each study's history what has become of its cases."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from likecase.kinds.registry import kind_of
from likecase.library.records import Record
from likecase.library.store import Store
from likecase.storage import history
from likecase.storage.database import Database
from likecase.storage.history import EventName, StudyName


def label_of(record: Record[Any]) -> str:
    """What a case is, in a word or two."""
    return getattr(record.case, "label", "") or kind_of(record.case).noun


def add_to_history(database: Database, record: Record[Any], event: EventName, detail: str, who: str = "") -> None:
    """Add an event about a case to the history of its study."""
    case = record.case
    name = StudyName(case.patient.id, case.patient.issuer, case.study_uid)
    history.add(database, name, event, detail, who=who, subject=record.reference)


@contextmanager
def recording_changes(database: Database, store: Store, patient_id: str) -> Iterator[None]:
    """Record which cases of a patient ID the block adds, changes or removes."""
    before = {record.reference: record for record in store.cases_of(patient_id)}
    yield
    after = {record.reference: record for record in store.cases_of(patient_id)}
    events: list[tuple[Record[Any], EventName]] = [
        # A merge moves a case to another ID, which is no removal.
        *((one, "removed") for name, one in before.items() if name not in after and not store.find_case(name)),
        *((one, "learnt") for name, one in after.items() if name not in before),
        *((one, "changed") for name, one in after.items() if name in before and one.case != before[name].case),
    ]
    if events:
        with database.transaction():
            for record, event in events:
                add_to_history(database, record, event, label_of(record))
