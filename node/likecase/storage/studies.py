"""What came of each study, and from whom. These queries only read."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

from likecase.storage.database import Database
from likecase.storage.digests import digest
from likecase.storage.history import StudyName
from likecase.storage.instances import StoredInstance
from likecase.storage.jobs import AnswerStudy, FetchImages, Subject

MOST_LISTED = 100
SHORT_KEY = 12
"""How many characters of a key or of an answer's ID the logs and `likecase jobs` show."""

_ARRIVALS = """
    SELECT rowid AS position, patient_id, study_uid, accession, peer, kind, number AS objects, changed AS received,
           (SELECT key FROM instances i INDEXED BY instances_by_patient
            WHERE (i.patient_id, i.study_uid, i.accession) = (a.patient_id, a.study_uid, a.accession)) AS key
    FROM arrivals a WHERE {} ORDER BY changed DESC, rowid DESC LIMIT ?
"""
# An HL7 report names only the accession number.
_IS_OF_STUDY = """
    patient_id = :patient_id AND (issuer = '' OR :issuer IN ('', issuer))
    AND (key = :key OR study_uid = :study_uid AND :study_uid != ''
         OR accession = :accession AND :accession != '' AND '' IN (study_uid, :study_uid))
"""
_OBJECTS = "instances INDEXED BY instances_by_patient"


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
    issuer: str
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
    superseded: bool
    """Whether a later copy stands for them, or staff have dismissed their failure."""
    held: bool
    taught: bool
    objects: int
    received: float


@dataclass(frozen=True)
class ReceiptGroup:
    """The objects of one kind that one peer sent to one title within a minute."""

    kind: str
    peer: str
    asks: bool
    by_hl7: bool
    objects: int
    received: float


@dataclass(frozen=True)
class RequestGroup:
    """The requests of one peer that are open, or that ended alike."""

    peer: str
    is_open: bool
    answer: str | None
    names_images: bool
    received: float


@dataclass(frozen=True)
class LatestObject:
    """The object that came last of those that a job is about."""

    key: str
    patient_id: str
    issuer: str
    study_uid: str
    received: float

    @property
    def study_name(self) -> StudyName:
        return StudyName(self.patient_id, self.issuer, self.study_uid or self.key)


def recent(database: Database, before: tuple[float, int], kinds: Sequence[str], most: int) -> list[StudyArrival]:
    """The latest arrivals before a time and position, of these kinds of object or of any."""
    condition = "(changed, rowid) < (?, ?)"
    if not kinds:
        return database.select(StudyArrival, _ARRIVALS.format(condition), *before, most)
    sql = _ARRIVALS.format(f"{condition} AND kind = ?")
    found = [row for kind in kinds for row in database.select(StudyArrival, sql, *before, kind, most)]
    return sorted(found, key=lambda row: (row.received, row.position), reverse=True)[:most]


def find(database: Database, identifier: str) -> list[StudyArrival]:
    """The arrivals that an identifier names, latest first.

    It may be an accession number or a patient ID in any letter case, an ID that was merged into another, the UID of a
    study or an object, or the start of an object's key or an answer's ID.
    """
    if not identifier:
        return []
    named = """accession = ?1 COLLATE NOCASE OR patient_id = ?1 COLLATE NOCASE OR study_uid = ?1
               OR patient_id IN (SELECT patient_id FROM merges WHERE prior_id = ?1)"""
    if found := database.select(StudyArrival, _ARRIVALS.format(named), identifier, MOST_LISTED):
        return found
    start = identifier.lower() if len(identifier) >= SHORT_KEY else "~"
    sql = """SELECT key, patient_id, study_uid, accession FROM instances
             WHERE key = ?1 OR key BETWEEN ?2 AND ?2 || '~'
             OR study_uid IN (SELECT study_uid FROM answers WHERE id BETWEEN ?2 AND ?2 || '~') LIMIT 1"""
    for key, *study in database.run(sql, digest(identifier), start):
        sql = _ARRIVALS.format("(patient_id, study_uid, accession) = (?, ?, ?)")
        found = [replace(row, key=key) for row in database.select(StudyArrival, sql, *study, MOST_LISTED)]
    return found


def key_of(database: Database, study_uid: str, patient_id: str) -> str:
    """The key of one of a study's objects, or nothing."""
    sql = "SELECT key FROM instances WHERE study_uid = ? AND patient_id = ? LIMIT 1"
    return (study_uid and database.value(sql, study_uid, patient_id)) or ""


def study_of(database: Database, stored: StoredInstance) -> StudySelector:
    """The study that an object belongs to, also if it names only the accession number."""
    one = stored.instance
    named = StudySelector(one.patient.id, one.patient.issuer, stored.key, one.study_uid, one.accession)
    sql = f"SELECT max(study_uid), max(accession) FROM {_OBJECTS} WHERE {_IS_OF_STUDY}"
    study_uid, accession = database.run(sql, **asdict(named))[0]
    return replace(named, study_uid=study_uid or "", accession=one.accession or accession or "")


def names_of(database: Database, study: StudySelector) -> list[str]:
    """What the history and the requests call a study: its UID, and the keys of its objects that name none."""
    sql = f"SELECT DISTINCT iif(study_uid = '', key, study_uid) FROM {_OBJECTS} WHERE {_IS_OF_STUDY}"
    return database.column(sql, **asdict(study))


def object_groups(database: Database, study: StudySelector) -> list[ObjectGroup]:
    """A study's objects as they stand now, oldest first."""
    sql = f"""SELECT kind, peer, reason, failed, superseded, file != '' AS held, last_taught NOT NULL AS taught,
              count(*) AS objects, max(received) AS received FROM {_OBJECTS} WHERE {_IS_OF_STUDY}
              GROUP BY 1, 2, 3, 4, 5, 6, 7 ORDER BY received LIMIT {MOST_LISTED}"""
    return database.select(ObjectGroup, sql, **asdict(study))


def receipt_groups(database: Database, study: StudySelector) -> list[ReceiptGroup]:
    """Every time that something of a study came, oldest first."""
    sql = f"""SELECT kind, r.peer, asks, arrival LIKE '%.hl7' AS by_hl7, count(*) AS objects,
              min(r.received) AS received FROM {_OBJECTS} CROSS JOIN receipts r USING (version) WHERE {_IS_OF_STUDY}
              GROUP BY 1, 2, 3, 4, CAST(r.received / 60 AS INTEGER) ORDER BY min(r.id)"""
    return database.select(ReceiptGroup, sql, **asdict(study))


def request_groups(database: Database, study: StudySelector) -> list[RequestGroup]:
    """What was asked about a study, latest first."""
    sql = f"""SELECT peer, closed IS NULL AS is_open, answer, max(kind IN ('drawing', 'selection')) AS names_images,
              max(received) AS received FROM asks WHERE version IN (SELECT version FROM {_OBJECTS} WHERE {_IS_OF_STUDY})
              GROUP BY 1, 2, 3 ORDER BY max(rowid) DESC LIMIT {MOST_LISTED}"""
    return database.select(RequestGroup, sql, **asdict(study))


def image_keys(database: Database, study: StudySelector) -> list[str]:
    """The keys of a study's mammograms that can be opened, and of its CT slices."""
    sql = f"""SELECT DISTINCT key FROM {_OBJECTS} WHERE {_IS_OF_STUDY}
              AND kind IN ('mammogram', 'tomosynthesis', 'ct') AND file != '' AND NOT failed"""
    return database.column(sql, **asdict(study))


def latest_of_job(database: Database, subject: Subject) -> LatestObject | None:
    """The last object of a job's study. Learning covers a patient ID, so its study is the one that was taught last."""
    condition = "last_taught NOT NULL ORDER BY last_taught"
    study: tuple[str, ...] = ()
    if isinstance(subject, AnswerStudy | FetchImages):
        # A drawing may lie in another study than the image that is fetched for it.
        condition, study = "TRUE ORDER BY ? IN (study_uid, key) DESC, last_sent", (subject.study_uid,)
    elif not subject.patient_id:
        return None
    sql = f"SELECT key, patient_id, issuer, study_uid, received FROM {_OBJECTS} WHERE patient_id = ? AND {condition}"
    return next(iter(database.select(LatestObject, f"{sql} DESC LIMIT 1", subject.patient_id, *study)), None)


def count_unreadable(database: Database) -> int:
    """How many objects were too damaged to tell their patient or study."""
    sql = "SELECT count(*) FROM instances WHERE patient_id = '' AND study_uid = '' AND NOT superseded"
    return database.value(sql)
