"""Finds the cases and studies that go by whatever number a user holds."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from likecase.library.records import Record
from likecase.library.store import Store
from likecase.pipeline.health import REFUSAL_SECONDS
from likecase.storage import contacts, studies
from likecase.storage.contacts import Refusal
from likecase.storage.database import Database
from likecase.storage.inbox import Inbox
from likecase.storage.studies import MOST_LISTED, StudyArrival

NOTHING_ON_RECORD = (
    "Nothing on record has that number. It may be mistyped. Or its study was never sent, was refused, was erased, "
    "or gave no case and is past retention. A case's reference ends when the case is withdrawn or erased."
)
_CAPTION = re.compile(r"(case|reference|ref|accession( number)?|acc|patient( id)?|study|object|answer)\b[\s.:#]+", re.I)


@dataclass(frozen=True)
class Findings:
    cases: list[Record[Any]]
    """Those that none of the studies gave."""
    arrivals: list[StudyArrival]

    @property
    def study_keys(self) -> list[str]:
        """The key of one object of each study. A report without a study counts for that of its accession number."""
        with_uid = {(one.patient_id, one.accession) for one in self.arrivals if one.study_uid}
        named = [one for one in self.arrivals if one.study_uid or (one.patient_id, one.accession) not in with_uid]
        return list({(one.patient_id, one.study_uid or one.accession): one.key for one in named}.values())


@dataclass(frozen=True)
class BlindSpots:
    """Where a study or a request may be that no search can find."""

    unread: int
    unreadable: int
    refusals: list[Refusal]
    """Those of the last day."""

    @property
    def lines(self) -> list[str]:
        counted = [(self.unread, "Received, but not read yet"), (self.unreadable, "Too damaged to tell their study")]
        return [f"{words}: {number:,} object{'s' * (number != 1)}." for number, words in counted if number]


def find(database: Database, store: Store, sought: str) -> Findings:
    """What goes by a case's reference or ID, or by any identifier that `studies.find` takes."""
    given = sought.strip()
    # Words that were copied along are dropped only if nothing bears them.
    for text in dict.fromkeys([given, _CAPTION.sub("", given, 1).strip("\"'“”.,; ") if given else ""]):
        arrivals = studies.find(database, text)
        found = {(one.patient_id, one.study_uid) for one in arrivals}
        cases = {r.reference: r for r in _cases(store, text) if (r.case.patient.id, r.case.study_uid) not in found}
        if arrivals or cases:
            return Findings(list(cases.values())[:MOST_LISTED], arrivals)
    return Findings([], [])


def blind_spots(database: Database, inbox: Inbox) -> BlindSpots:
    """What has come or tried to come, and is under no study."""
    refusals = contacts.refusals(database, database.clock.now() - REFUSAL_SECONDS)
    return BlindSpots(len(inbox.names()), studies.count_unreadable(database), refusals[:5])


def _cases(store: Store, text: str) -> Iterator[Record[Any]]:
    if not text:
        return
    letters = [schema.reference_letter for schema in store.schemas.values()]
    yield from filter(None, (store.find_case(letter + text) for letter in ("", *letters)))
    for spelling in dict.fromkeys([text, text.upper(), text.lower()]):
        for kind in store.schemas:
            with store.transaction(kind) as cases:
                found = [cases.by_id(spelling), *cases.by_patient_id(spelling)]
            yield from filter(None, found)
