"""The SQLite file that records what was received, what is to be done and what was answered."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from likecase.errors import StorageError

FORMAT_VERSION = 1

_SCHEMA = """
CREATE TABLE instances (
    key TEXT PRIMARY KEY,        -- a digest of the SOP instance UID
    file TEXT NOT NULL,          -- empty once retention has deleted it, and for an HL7 report
    digest TEXT NOT NULL,
    kind TEXT NOT NULL,
    patient_id TEXT NOT NULL, issuer TEXT NOT NULL, study_uid TEXT NOT NULL, accession TEXT NOT NULL,
    peer TEXT NOT NULL, received REAL NOT NULL,
    reason TEXT NOT NULL,        -- why it was set aside, if it was
    failed INTEGER NOT NULL,     -- damaged, rather than sound but of no use
    facts BLOB NOT NULL,
    lesson BLOB                  -- the facts as they last came to the learning title
);
CREATE INDEX instances_by_patient ON instances (patient_id);
CREATE INDEX instances_by_study ON instances (study_uid);
CREATE INDEX instances_by_accession ON instances (accession);
CREATE INDEX instances_by_file ON instances (file);
CREATE INDEX instances_set_aside ON instances (failed) WHERE reason != '';

CREATE TABLE jobs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL, subject TEXT NOT NULL, patient_id TEXT NOT NULL,
    state TEXT NOT NULL,         -- queued, parked or failed
    due REAL NOT NULL, revision INTEGER NOT NULL, attempts INTEGER NOT NULL, reason TEXT NOT NULL,
    UNIQUE (kind, subject)
);
CREATE INDEX jobs_by_due ON jobs (kind, due) WHERE state != 'failed';

CREATE TABLE asks (
    arrival TEXT PRIMARY KEY, key TEXT NOT NULL, kind TEXT NOT NULL,
    peer TEXT NOT NULL, patient_id TEXT NOT NULL, study_uid TEXT NOT NULL,
    received REAL NOT NULL, fetched REAL NOT NULL DEFAULT 0,
    closed REAL, answer TEXT
);
CREATE INDEX asks_by_study ON asks (study_uid, peer);
CREATE INDEX asks_open ON asks (patient_id) WHERE closed IS NULL;

CREATE TABLE answers (
    id TEXT PRIMARY KEY, question TEXT NOT NULL, content TEXT NOT NULL,
    peer TEXT NOT NULL, patient_id TEXT NOT NULL, study_uid TEXT NOT NULL,
    created REAL NOT NULL, voted INTEGER NOT NULL, summary TEXT NOT NULL,
    cited TEXT NOT NULL          -- the references of the cases that it shows
);
CREATE INDEX answers_by_question ON answers (question);
CREATE INDEX answers_by_study ON answers (study_uid);

CREATE TABLE deliveries (
    answer TEXT NOT NULL REFERENCES answers ON DELETE CASCADE, file TEXT NOT NULL, peer TEXT NOT NULL,
    state TEXT NOT NULL,         -- queued, sent or failed
    since REAL NOT NULL, due REAL NOT NULL, attempts INTEGER NOT NULL, reason TEXT NOT NULL,
    PRIMARY KEY (answer, file, peer)
);
CREATE INDEX deliveries_by_state ON deliveries (state, peer, due);

CREATE TABLE proposals (
    patient_id TEXT NOT NULL, image_uid TEXT NOT NULL, x REAL, y REAL, width REAL, height REAL,
    PRIMARY KEY (patient_id, image_uid, x, y, width, height)
);
CREATE TABLE biopsies (
    patient_id TEXT NOT NULL, issuer TEXT NOT NULL, laterality TEXT NOT NULL, pathology TEXT NOT NULL,
    date TEXT NOT NULL,
    PRIMARY KEY (patient_id, issuer, laterality, date)
);
CREATE TABLE corrections (
    patient_id TEXT NOT NULL, kind TEXT NOT NULL, case_id TEXT NOT NULL,
    label TEXT,                  -- NULL withdraws the case
    PRIMARY KEY (kind, case_id)
);
CREATE INDEX corrections_by_patient ON corrections (patient_id);
CREATE TABLE merges (
    prior_id TEXT NOT NULL, prior_issuer TEXT NOT NULL, patient_id TEXT NOT NULL, issuer TEXT NOT NULL,
    PRIMARY KEY (prior_id, prior_issuer)
);
CREATE INDEX merges_by_survivor ON merges (patient_id);
CREATE TABLE backfilled (
    peer TEXT NOT NULL, item TEXT NOT NULL,   -- a day and modality, or a digest of a study UID and modality
    PRIMARY KEY (peer, item)
);
"""


class Ledger:
    """Safe to share between threads, and to open in several processes. A commit is on disk when it returns."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._local = threading.local()
        if not path.exists():
            path.touch(mode=0o600)
        is_new = not self._version()
        self.run("PRAGMA journal_mode = WAL")
        if is_new:
            with self.transaction():
                if not self._version():
                    for statement in _SCHEMA.split(";\n"):
                        self.run(statement)
                    self.run(f"PRAGMA user_version = {FORMAT_VERSION}")

    def _version(self) -> int:
        version = self.value("PRAGMA user_version")
        if version > FORMAT_VERSION:
            raise StorageError(
                f"{self.path} has format version {version} and this release reads {FORMAT_VERSION}: upgrade Likecase"
            )
        return version

    @property
    def _connection(self) -> sqlite3.Connection:
        if not hasattr(self._local, "connection"):
            connection = sqlite3.connect(self.path, timeout=60, isolation_level=None)
            connection.row_factory = sqlite3.Row
            connection.executescript("PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON")
            self._local.connection = connection
        return self._local.connection

    def run(self, sql: str, *values: object) -> list[sqlite3.Row]:
        try:
            return self._connection.execute(sql, values).fetchall()
        except sqlite3.DatabaseError as error:
            raise StorageError(f"the ledger cannot be read or written: {error}") from error

    def close(self) -> None:
        """Close this thread's connection."""
        self._connection.close()
        del self._local.connection

    def value(self, sql: str, *values: object) -> Any:
        """The first column of the first row, or None."""
        rows = self.run(sql, *values)
        return rows[0][0] if rows else None

    def transaction(self) -> AbstractContextManager[None]:
        """For writing. One inside another joins it."""
        return self._within("BEGIN IMMEDIATE")

    def snapshot(self) -> AbstractContextManager[None]:
        """For reads that must agree with each other."""
        return self._within("BEGIN")

    @contextmanager
    def _within(self, begin: str) -> Iterator[None]:
        if self._connection.in_transaction:
            yield
            return
        self.run(begin)
        try:
            yield
            self.run("COMMIT")
        finally:
            self._connection.rollback()
