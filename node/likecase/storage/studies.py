"""What came of each study, and from whom. These queries only read."""

from dataclasses import asdict, dataclass, replace

from likecase.storage.database import Database
from likecase.storage.instances import StoredInstance

MOST_LISTED = 100

_ARRIVALS = """
    SELECT rowid AS position, patient_id, study_uid, accession, peer, kind, number AS objects, changed AS received,
           (SELECT key FROM instances i INDEXED BY instances_by_patient
            WHERE (i.patient_id, i.study_uid, i.accession) = (a.patient_id, a.study_uid, a.accession)) AS key
    FROM arrivals a WHERE {} ORDER BY changed DESC, rowid DESC LIMIT ?
"""
# An HL7 report names only the accession number.
_OF_STUDY = """
    FROM instances INDEXED BY instances_by_patient WHERE patient_id = :patient_id
    AND (key = :key OR study_uid = :study_uid AND :study_uid != ''
         OR accession = :accession AND :accession != '' AND '' IN (study_uid, :study_uid))
"""


@dataclass(frozen=True)
class StudyArrival:
    """The objects of one kind that one peer sent of one study."""

    position: int
    key: str
    """The key of one of the study's objects."""
    patient_id: str
    study_uid: str
    accession: str
    peer: str
    kind: str
    objects: int
    received: float


@dataclass(frozen=True)
class StudySelector:
    """What picks the objects of one study."""

    patient_id: str
    key: str
    study_uid: str
    accession: str


@dataclass(frozen=True)
class ObjectGroup:
    """The objects of a study that came alike and fared alike."""

    kind: str
    peer: str
    reason: str
    failed: bool
    held: bool
    taught: bool
    objects: int
    received: float


@dataclass(frozen=True)
class JobState:
    what: str
    state: str
    reason: str


def recent(database: Database, before: tuple[float, int], kind: str, most: int) -> list[StudyArrival]:
    """The latest arrivals before a time and position, of one kind of object or of any."""
    condition = "(changed, rowid) < (?, ?)" + " AND kind = ?" * bool(kind)
    return database.select(StudyArrival, _ARRIVALS.format(condition), *before, *filter(None, [kind]), most)


def find(database: Database, identifier: str) -> list[StudyArrival]:
    """The arrivals under an accession number or a patient ID."""
    sql = _ARRIVALS.format("(accession = ? OR patient_id = ?)")
    return database.select(StudyArrival, sql, identifier, identifier, MOST_LISTED) if identifier else []


def key_of(database: Database, study_uid: str, patient_id: str) -> str:
    """The key of one of a study's objects, or nothing."""
    sql = "SELECT key FROM instances WHERE study_uid = ? AND patient_id = ? LIMIT 1"
    return (study_uid and database.value(sql, study_uid, patient_id)) or ""


def study_of(database: Database, stored: StoredInstance) -> StudySelector:
    """The study that an object belongs to, also if it names only the accession number."""
    instance = stored.instance
    named = StudySelector(instance.patient.id, stored.key, instance.study_uid, instance.accession)
    return replace(named, study_uid=database.value(f"SELECT max(study_uid) {_OF_STUDY}", **asdict(named)) or "")


def object_groups(database: Database, study: StudySelector) -> list[ObjectGroup]:
    sql = f"""SELECT kind, peer, reason, failed, file != '' AS held, last_taught NOT NULL AS taught,
              count(*) AS objects, max(received) AS received {_OF_STUDY}
              GROUP BY 1, 2, 3, 4, 5, 6 ORDER BY received LIMIT {MOST_LISTED}"""
    return database.select(ObjectGroup, sql, **asdict(study))


def readable_keys(database: Database, study: StudySelector, kind: str) -> list[str]:
    """The keys of a study's objects of one kind whose files can be opened."""
    sql = f"SELECT DISTINCT key {_OF_STUDY} AND kind = :kind AND file != '' AND NOT failed LIMIT {MOST_LISTED}"
    return database.column(sql, kind=kind, **asdict(study))


def jobs_of(database: Database, patient_id: str) -> list[JobState]:
    sql = f"SELECT kind || ' job' AS what, state, reason FROM jobs WHERE patient_id = ? LIMIT {MOST_LISTED}"
    return database.select(JobState, sql, patient_id) if patient_id else []
