"""The objects that came to the asking title, grouped by asker and study."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass

from likecase.storage import jobs
from likecase.storage.database import Database
from likecase.storage.inbox import Arrival
from likecase.storage.instances import StoredInstance
from likecase.storage.jobs import NO_QUEUED_JOB, AnswerStudy
from likecase.storage.table import ErasedInstance, ErasedPatientId, Expired, Table

TABLES = (
    Table(
        name="asks",
        columns="""
            arrival TEXT PRIMARY KEY, key TEXT NOT NULL, kind TEXT NOT NULL,
            peer TEXT NOT NULL, patient_id TEXT NOT NULL, study_uid TEXT NOT NULL,
            received REAL NOT NULL, fetched REAL NOT NULL DEFAULT 0,
            closed REAL, answer TEXT,
            digest TEXT NOT NULL DEFAULT '',
            trouble TEXT NOT NULL DEFAULT '', -- why the search for it crashed
            version TEXT NOT NULL DEFAULT ''
        """,
        indexes={
            "asks_by_study": "(study_uid, peer)",
            "asks_by_version": "(version)",
            "asks_open": "(peer) WHERE closed IS NULL",
            "asks_by_patient": "(patient_id, closed)",
        },
        removed_by={
            ErasedInstance: "version = :version",
            ErasedPatientId: "patient_id = :patient_id",
            Expired: f"received < :cutoff AND {NO_QUEUED_JOB}",
        },
    ),
)

_RECENT_OBJECTS = 500
_OF_SUBJECT = "peer = :peer AND patient_id = :patient_id AND study_uid = :study_uid"


@dataclass(frozen=True)
class Request:
    """One object, as it came once to the asking title."""

    arrival: str
    key: str
    version: str
    """The very content that was sent, whatever comes under its UID later."""
    kind: str
    received: float
    """When its wait began: when the intake admitted it, or the node last started."""
    fetched: float
    """When the images that it names were last ordered, or 0."""
    closed: float | None
    answer: str | None
    trouble: str
    """Why the search for it crashed, if it did."""

    @property
    def arrived(self) -> float:
        """When it was acknowledged."""
        return min(Arrival.named(self.arrival).nanoseconds / 1e9, self.received)

    @property
    def names_images(self) -> bool:
        """Whether it is a referencing object, which is a whole request by itself."""
        return self.kind in ("drawing", "selection")


def add(database: Database, arrival: Arrival, stored: StoredInstance) -> None:
    """Open a request, unless this arrival already has one."""
    instance = stored.instance
    database.insert(
        *("asks", "IGNORE"),
        arrival=arrival.name,
        version=stored.version,
        key=stored.key,
        digest=stored.digest,
        kind=instance.kind,
        peer=arrival.origin.peer,
        patient_id=instance.patient.id,
        study_uid=instance.study_uid or stored.key,  # Objects whose study could not be read are not one request.
        received=database.clock.now(),
    )


def of_study(database: Database, subject: AnswerStudy) -> list[Request]:
    """All that one peer asked about one study, open or closed, oldest first."""
    sql = f"""SELECT arrival, key, version, kind, received, fetched, closed, answer, trouble FROM asks
              WHERE {_OF_SUBJECT} ORDER BY rowid"""
    return database.select(Request, sql, **asdict(subject))


def open_versions(database: Database, patient_id: str) -> list[str]:
    """The versions that the open requests about a patient were made with."""
    return database.column("SELECT version FROM asks WHERE patient_id = ? AND closed IS NULL", patient_id)


def follow_objects(database: Database, patient_id: str) -> None:
    """File a patient ID's requests under the IDs that their objects now have."""
    database.run(
        """UPDATE asks SET patient_id = (SELECT patient_id FROM instances WHERE version = asks.version)
           WHERE patient_id = ?1 AND (SELECT patient_id FROM instances WHERE version = asks.version) != ?1""",
        patient_id,
    )


def exists(database: Database, request: Request) -> bool:
    """Whether a request is still recorded, and so has not been erased."""
    return bool(database.run("SELECT 1 FROM asks WHERE arrival = ?", request.arrival))


def wake(database: Database, patient_id: str) -> None:
    """Have the open requests about a patient looked at, since what they wait for may have come."""
    sql = "SELECT DISTINCT peer, patient_id, study_uid FROM asks WHERE patient_id = ? AND closed IS NULL"
    for subject in database.select(AnswerStudy, sql, patient_id):
        jobs.schedule(database, subject)


def wake_peer(database: Database, peer: str) -> None:
    """Have all of a peer's open requests looked at."""
    sql = "SELECT DISTINCT peer, patient_id, study_uid FROM asks WHERE peer = ? AND closed IS NULL"
    for subject in database.select(AnswerStudy, sql, peer):
        jobs.schedule(database, subject)


def recent_arrivals(database: Database, peer: str) -> list[list[float]]:
    """When the images of a peer's latest requests came, study by study and in order."""
    by_study = defaultdict(list)
    sql = """SELECT study_uid, arrival FROM (SELECT * FROM asks ORDER BY rowid DESC LIMIT ?)
             WHERE peer = ? AND kind IN ('mammogram', 'tomosynthesis', 'ct')
                   AND (answer NOT NULL OR closed IS NULL) ORDER BY arrival"""
    for row in database.run(sql, _RECENT_OBJECTS, peer):
        by_study[row["study_uid"]].append(Arrival.named(row["arrival"]).nanoseconds / 1e9)
    return list(by_study.values())


def give_up(database: Database, subject: AnswerStudy, trouble: str) -> bool:
    """Have a study's open requests answered with `trouble`. Returns False if that was already tried."""
    sql = f"UPDATE asks SET trouble = :trouble WHERE {_OF_SUBJECT} AND closed IS NULL AND trouble = ''"
    return bool(database.change(sql, trouble=trouble, **asdict(subject)))


def record_fetch(database: Database, request: Request) -> None:
    database.run("UPDATE asks SET fetched = ? WHERE arrival = ?", database.clock.now(), request.arrival)


def close(database: Database, requests: Iterable[Request], answer: str | None = None) -> None:
    sql = "UPDATE asks SET closed = ?, answer = ? WHERE arrival = ?"
    with database.transaction():
        for request in requests:
            database.run(sql, database.clock.now(), answer, request.arrival)


def reopen(database: Database, answer: str) -> None:
    """Have the requests behind an answer answered anew."""
    _update_and_wake(database, "closed = NULL, answer = NULL", "answer = :answer", answer=answer)


def restart_waits(database: Database) -> None:
    """Let the wait of every open request begin now."""
    _update_and_wake(database, "received = :now", "closed IS NULL", now=database.clock.now())


def follow_clock(database: Database, step: float) -> None:
    """Keep the open requests' waits as long as they were, after the clock has stepped back by so many seconds."""
    change = "received = iif(received > :now, min(received - :step, :now), received), fetched = min(fetched, :now)"
    _update_and_wake(database, change, "closed IS NULL", now=database.clock.now(), step=step)
    sql = "UPDATE asks SET received = received - ?1, closed = min(closed - ?1, ?2) WHERE closed > ?2"
    database.run(sql, step, database.clock.now())


def _update_and_wake(database: Database, change: str, condition: str, **values: object) -> None:
    with database.transaction():
        patient_ids = database.column(f"SELECT DISTINCT patient_id FROM asks WHERE {condition}", **values)
        database.run(f"UPDATE asks SET {change} WHERE {condition}", **values)
        for patient_id in patient_ids:
            wake(database, patient_id)
