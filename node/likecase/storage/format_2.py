"""The step from format 1 to format 2. It spells out the tables as format 2 has them, and never changes."""

import re

import msgspec

from likecase.cases import Origin
from likecase.storage.database import Database
from likecase.storage.digests import digest
from likecase.storage.inbox import Arrival

_TABLES = (
    """CREATE TABLE instances (
        version TEXT PRIMARY KEY, key TEXT NOT NULL, digest TEXT NOT NULL, file TEXT NOT NULL, kind TEXT NOT NULL,
        patient_id TEXT NOT NULL, issuer TEXT NOT NULL, study_uid TEXT NOT NULL, accession TEXT NOT NULL,
        peer TEXT NOT NULL, received REAL NOT NULL, last_sent INTEGER NOT NULL, last_taught INTEGER,
        superseded INTEGER NOT NULL, reason TEXT NOT NULL, failed INTEGER NOT NULL,
        facts BLOB NOT NULL, facts_version INTEGER NOT NULL)""",
    """CREATE TABLE receipts (
        id INTEGER PRIMARY KEY AUTOINCREMENT, arrival TEXT NOT NULL,
        version TEXT NOT NULL REFERENCES instances ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED,
        peer TEXT NOT NULL, asks INTEGER NOT NULL, received REAL NOT NULL, UNIQUE (arrival, version))""",
    """CREATE TABLE retired_cases (
        kind TEXT NOT NULL, case_id TEXT NOT NULL, reference TEXT NOT NULL,
        patient_id TEXT NOT NULL, issuer TEXT NOT NULL, study_uid TEXT NOT NULL, image_uid TEXT NOT NULL,
        x REAL, y REAL, width REAL, height REAL, PRIMARY KEY (kind, case_id))""",
)

# Format 1 let what only asked serve as evidence, beside what taught. The cases that it gave must keep their grounds.
_WAS_EVIDENCE = """
    lesson NOT NULL OR NOT failed AND (kind = 'rejection' OR kind IN ('mammogram', 'ct', 'unused') AND EXISTS (
        SELECT 1 FROM instances_1 other WHERE other.patient_id = old.patient_id AND other.lesson NOT NULL
        AND other.kind IN ('drawing', 'report')
        AND (other.study_uid = old.study_uid OR other.accession = old.accession AND old.accession != '')))
"""
_DRAWN_ID = re.compile(r"(.+)/(-?\d+),(-?\d+),(\d+),(\d+)")


def upgrade(database: Database) -> None:
    database.run("ALTER TABLE instances RENAME TO instances_1")
    database.run("CREATE INDEX instances_1_by_study ON instances_1 (patient_id, kind)")
    for statement in _TABLES:
        database.run(statement)
    _copy_instances(database)
    _complete_issuers(database)
    database.run("ALTER TABLE asks ADD COLUMN version TEXT NOT NULL DEFAULT ''")
    # Format 1 answered a request from the last copy of its object, and kept no other.
    database.run("CREATE INDEX instances_2_by_key ON instances (key)")
    database.run(
        """UPDATE asks SET version = coalesce(
               (SELECT version FROM instances WHERE instances.key = asks.key AND NOT superseded), '')"""
    )
    database.run("ALTER TABLE answers ADD COLUMN issuer TEXT NOT NULL DEFAULT ''")
    _retire_withdrawn(database)
    _add_evidence(database)
    database.run("DROP INDEX instances_2_by_key")
    database.run("DROP TABLE instances_1")


def _add_evidence(database: Database) -> None:
    """Format 1 did not tell a benign biopsy from a benign follow-up, and staff could not correct a pathology."""
    database.run("ALTER TABLE corrections ADD COLUMN pathology TEXT NOT NULL DEFAULT ''")
    database.run("ALTER TABLE biopsies ADD COLUMN certainty TEXT NOT NULL DEFAULT ''")
    database.run("UPDATE biopsies SET certainty = 'biopsy' WHERE pathology != 'benign'")


def _copy_instances(database: Database) -> None:
    """Give each object its versions and a receipt. The node's own output is left out, and its files become strays."""
    for rowid in database.column("SELECT rowid FROM instances_1 WHERE kind != 'own' ORDER BY received"):
        (row,) = database.run(f"SELECT *, {_WAS_EVIDENCE} AS evidence FROM instances_1 old WHERE rowid = ?", rowid)
        columns = dict(row)
        lesson, evidence = columns.pop("lesson"), columns.pop("evidence")
        if lesson and _without_patient(lesson) != _without_patient(row["facts"]):
            # A copy that asked has displaced the file of the one that taught, whose facts are all that is left.
            taught = msgspec.msgpack.decode(lesson)
            displaced = {name: taught[name] for name in ("kind", "study_uid", "accession", "reason")}
            displaced |= {"digest": digest(row["digest"]), "file": "", "facts": lesson, "failed": False}
            _add_version(database, columns | displaced, taught=True, superseded=True)
            evidence = False
        _add_version(database, columns, taught=bool(evidence), superseded=bool(row["failed"] and not row["file"]))


def _without_patient(facts: bytes) -> object:
    return msgspec.msgpack.decode(facts) | {"patient": None}


def _add_version(database: Database, columns: dict[str, object], *, taught: bool, superseded: bool) -> None:
    key, received = str(columns["key"]), float(str(columns["received"]))
    version = digest(key, columns["digest"], bool(columns["failed"] and not taught))
    # A file kept the name that it had in the inbox.
    name = (
        str(columns["file"]) or Arrival(int(received * 1e9), key, Origin(str(columns["peer"]), not taught), ".dcm").name
    )
    asks = Arrival.named(name).origin.asks
    database.insert("receipts", arrival=name, version=version, peer=columns["peer"], asks=asks, received=received)
    receipt = database.value("SELECT last_insert_rowid()")
    numbers = {"last_sent": receipt, "last_taught": receipt if taught else None}
    database.insert("instances", **columns, **numbers, version=version, superseded=superseded, facts_version=1)


def _complete_issuers(database: Database) -> None:
    """Give objects without an issuer that of the rest of their study, where that is one."""
    for column, lacks in (("study_uid", "TRUE"), ("accession", "study_uid = ''")):
        database.run(
            f"""UPDATE instances SET issuer = known.named FROM (
                    SELECT patient_id AS id, {column} AS study, max(issuer) AS named FROM instances
                    WHERE issuer != '' AND {column} != '' GROUP BY 1, 2 HAVING min(issuer) = max(issuer)) AS known
                WHERE issuer = '' AND patient_id = known.id AND {column} = known.study AND {lacks}"""
        )


def _retire_withdrawn(database: Database) -> None:
    """Record where each withdrawn case lay. Format 1 kept only its ID, which spells the image and the first box."""
    for patient_id, kind, case_id in database.run(
        "SELECT patient_id, kind, case_id FROM corrections WHERE label IS NULL"
    ):
        drawn = _DRAWN_ID.fullmatch(case_id)
        uid = case_id.rpartition("/")[0] or case_id
        sql = "SELECT issuer, study_uid FROM instances WHERE key = ? OR study_uid = ? LIMIT 1"
        issuer, study_uid = next(iter(database.run(sql, digest(uid), uid)), ("", ""))
        database.insert(
            "retired_cases",
            kind=kind,
            case_id=case_id,
            reference="",
            patient_id=patient_id,
            issuer=issuer,
            study_uid=study_uid,
            image_uid=drawn[1] if drawn else "",
            **(dict(zip(("x", "y", "width", "height"), map(float, drawn.groups()[1:]), strict=True)) if drawn else {}),
        )
