"""The objects that came to the asking title, grouped by asker and study."""

import json
import time
from collections.abc import Iterable
from dataclasses import dataclass

from likecase.cases import Instance
from likecase.pipeline import jobs
from likecase.pipeline.inbox import Arrival
from likecase.pipeline.ledger import Ledger

POINTERS = ("drawing", "selection")
"""The kinds that name their images, and so are a whole request by themselves."""


@dataclass(frozen=True)
class Ask:
    arrival: str
    key: str
    kind: str
    received: float
    fetched: float
    closed: float | None
    answer: str | None
    digest: str
    trouble: str

    @property
    def arrived(self) -> float:
        """When it came. `received` is later: when the intake admitted it, or the node last started."""
        return min(Arrival.named(self.arrival).nanoseconds / 1e9, self.received)


def _subject(peer: str, patient_id: str, study_uid: str) -> str:
    return json.dumps([peer, patient_id, study_uid])


def peer_of(subject: str) -> str:
    return json.loads(subject)[0]


def open_ask(ledger: Ledger, arrival: Arrival, key: str, digest: str, instance: Instance) -> None:
    # Objects whose study could not be read are not one request.
    study = instance.study_uid or key
    ledger.run(
        """INSERT OR IGNORE INTO asks (arrival, key, digest, kind, peer, patient_id, study_uid, received)
           VALUES (?, ?, ?, ?, ?, ?, ?, ?)""",
        *(arrival.name, key, digest, instance.kind, arrival.origin.peer, instance.patient.id, study, time.time()),
    )


def wake_waiting(ledger: Ledger, patient_id: str) -> None:
    """Have the open requests about a patient looked at, since what they wait for may have come."""
    for row in ledger.run(
        "SELECT DISTINCT peer, study_uid FROM asks WHERE patient_id = ? AND closed IS NULL", patient_id
    ):
        jobs.schedule(ledger, "answer", _subject(row["peer"], patient_id, row["study_uid"]), patient_id)


def asks_of(ledger: Ledger, subject: str) -> list[Ask]:
    """All that one peer asked about one study, open or closed, oldest first."""
    sql = """SELECT arrival, key, kind, received, fetched, closed, answer, digest, trouble FROM asks
             WHERE peer = ? AND patient_id = ? AND study_uid = ? ORDER BY arrival"""
    return [Ask(*row) for row in ledger.run(sql, *json.loads(subject))]


def give_up(ledger: Ledger, subject: str, trouble: str) -> bool:
    """Have a study's open requests answered with `trouble`. False if that was already tried."""
    sql = """UPDATE asks SET trouble = ?
             WHERE peer = ? AND patient_id = ? AND study_uid = ? AND closed IS NULL AND trouble = '' RETURNING key"""
    return bool(ledger.run(sql, trouble, *json.loads(subject)))


def note_fetch(ledger: Ledger, ask: Ask) -> None:
    ledger.run("UPDATE asks SET fetched = ? WHERE arrival = ?", time.time(), ask.arrival)


def close(ledger: Ledger, asks: Iterable[Ask], answer: str | None = None) -> None:
    with ledger.transaction():
        for ask in asks:
            ledger.run("UPDATE asks SET closed = ?, answer = ? WHERE arrival = ?", time.time(), answer, ask.arrival)


def reopen(ledger: Ledger, answer: str) -> None:
    """Have the request behind an answer answered anew."""
    sql = "UPDATE asks SET closed = NULL, answer = NULL WHERE answer = ? RETURNING patient_id"
    for patient_id in {row[0] for row in ledger.run(sql, answer)}:
        wake_waiting(ledger, patient_id)
