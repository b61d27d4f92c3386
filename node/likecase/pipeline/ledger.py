"""The SQLite file that records what was received, what is to be done and what was answered."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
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
CREATE INDEX instances_set_aside ON instances (failed, key) WHERE reason != '' AND file != '';

CREATE TABLE jobs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL, subject TEXT NOT NULL, patient_id TEXT NOT NULL,
    state TEXT NOT NULL,         -- queued, parked or failed
    due REAL NOT NULL, revision INTEGER NOT NULL, attempts INTEGER NOT NULL, reason TEXT NOT NULL,
    UNIQUE (kind, subject)
);
CREATE INDEX jobs_by_due ON jobs (kind, due) WHERE state != 'failed';
CREATE INDEX jobs_by_state ON jobs (state);
CREATE INDEX jobs_by_patient ON jobs (patient_id);

CREATE TABLE asks (
    arrival TEXT PRIMARY KEY, key TEXT NOT NULL, kind TEXT NOT NULL,
    peer TEXT NOT NULL, patient_id TEXT NOT NULL, study_uid TEXT NOT NULL,
    received REAL NOT NULL, fetched REAL NOT NULL DEFAULT 0,
    closed REAL, answer TEXT,
    digest TEXT NOT NULL DEFAULT '',
    trouble TEXT NOT NULL DEFAULT ''  -- why the search for it broke down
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
CREATE INDEX deliveries_in_order ON deliveries (state, answer);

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

CREATE TABLE users (name TEXT PRIMARY KEY COLLATE NOCASE, role TEXT NOT NULL, password_hash TEXT NOT NULL);
CREATE TABLE credentials (
    digest TEXT PRIMARY KEY, user TEXT NOT NULL COLLATE NOCASE REFERENCES users ON DELETE CASCADE,
    kind TEXT NOT NULL,          -- session or token
    created REAL NOT NULL, used REAL NOT NULL
);
CREATE TABLE marks (
    query TEXT NOT NULL,         -- a case reference, the key of an image, or a digest of the words sought
    box TEXT NOT NULL, reference TEXT NOT NULL, user TEXT NOT NULL,
    helpful INTEGER NOT NULL, rank INTEGER NOT NULL, score REAL NOT NULL, created REAL NOT NULL,
    PRIMARY KEY (query, box, user, reference)
);
CREATE INDEX marks_by_reference ON marks (reference);

-- Triggers keep these two, so that nothing is counted when a page is shown.
CREATE TABLE counts (
    what TEXT NOT NULL, peer TEXT NOT NULL, state TEXT NOT NULL, reason TEXT NOT NULL,
    number INTEGER NOT NULL, changed REAL NOT NULL,
    PRIMARY KEY (what, peer, state, reason)
);
CREATE TABLE arrivals (
    patient_id TEXT NOT NULL, study_uid TEXT NOT NULL, accession TEXT NOT NULL, peer TEXT NOT NULL, kind TEXT NOT NULL,
    number INTEGER NOT NULL, changed REAL NOT NULL,
    PRIMARY KEY (patient_id, study_uid, accession, peer, kind)
);
CREATE INDEX arrivals_by_time ON arrivals (changed);
CREATE INDEX arrivals_by_kind ON arrivals (kind, changed);
CREATE INDEX arrivals_by_accession ON arrivals (accession);
"""


def _counting(table: str, into: str, watched: str, when: str, **groups: str) -> str:
    """Triggers that count a table's rows by groups. In the expressions, @ stands for the row."""
    names, values = ", ".join(groups), ", ".join(groups.values())
    add = (
        f"INSERT INTO {into} ({names}, number, changed) VALUES ({values}, 1, {when}) "
        f"ON CONFLICT ({names}) DO UPDATE SET number = number + 1, changed = max(changed, excluded.changed);"
    ).replace("@", "NEW.")
    take = (
        f"UPDATE {into} SET number = number - 1 WHERE ({names}) = ({values}); "
        f"DELETE FROM {into} WHERE ({names}) = ({values}) AND number = 0;"
    ).replace("@", "OLD.")
    events = {"INSERT": add, "DELETE": take, f"UPDATE OF {watched}": f"{take} {add}"}
    return "".join(
        f"CREATE TRIGGER {into}_{table}_{event[:6]} AFTER {event} ON {table} BEGIN {body} END;\n"
        for event, body in events.items()
    )


_SCHEMA += (
    _counting(
        *("instances", "counts", "file, reason, failed", "@received"),
        what="'objects'",
        peer="@peer",
        state="iif(@file = '', 'read', iif(@reason = '', 'held', iif(@failed, 'failed', 'unused')))",
        reason="iif(@file = '' OR @failed, '', @reason)",
    )
    + _counting("jobs", "counts", "state", "0", what="'jobs'", peer="''", state="@state", reason="''")
    + _counting("answers", "counts", "peer", "0", what="'answers'", peer="@peer", state="'kept'", reason="''")
    + _counting("deliveries", "counts", "state", "0", what="'deliveries'", peer="@peer", state="@state", reason="''")
    + _counting("marks", "counts", "helpful", "0", what="'marks'", peer="''", state="''", reason="''")
    + _counting(
        *("instances", "arrivals", "patient_id", "@received"),
        **{name: f"@{name}" for name in ("patient_id", "study_uid", "accession", "peer", "kind")},
    )
)


@contextmanager
def _as_storage_error() -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        raise StorageError(f"the ledger cannot be read or written: {error}") from error


class Ledger:
    """Safe to share between threads, and to open in several processes. A commit is on disk when it returns."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._local = threading.local()
        if not path.exists():
            path.touch(mode=0o600)
        is_new = not self._version_untouched()
        self.run("PRAGMA journal_mode = WAL")
        if is_new:
            with self.transaction():
                if not self.value("PRAGMA user_version"):
                    for statement in _SCHEMA.split(";\n"):
                        self.run(statement)
                    self.run(f"PRAGMA user_version = {FORMAT_VERSION}")

    def _version_untouched(self) -> int:
        """Refuses a newer format. A connection that may write would fold a pending journal into the file."""
        mode = "ro" if Path(f"{self.path}-wal").exists() else "rw"
        address = f"{self.path.absolute().as_uri()}?mode={mode}"
        with _as_storage_error(), closing(sqlite3.connect(address, timeout=60, uri=True)) as connection:
            (version,) = connection.execute("PRAGMA user_version").fetchone()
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
            connection.execute("PRAGMA recursive_triggers = ON")  # Or else REPLACE would not count the row it deletes.
            connection.execute(f"PRAGMA journal_size_limit = {64 << 20}")
            self._local.connection = connection
        return self._local.connection

    def run(self, sql: str, *values: object) -> list[sqlite3.Row]:
        with _as_storage_error():
            return self._connection.execute(sql, values).fetchall()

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
        with _as_storage_error():
            joins = self._connection.in_transaction
        if joins:
            yield
            return
        self.run(begin)
        try:
            yield
            self.run("COMMIT")
        finally:
            self._connection.rollback()
