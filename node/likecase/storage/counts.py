"""Running counts of other tables' rows. Triggers keep them, so that nothing is counted when a page is shown."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from likecase.storage.database import Database
from likecase.storage.table import Table

Counted = Literal["objects", "jobs", "answers", "deliveries", "marks", "reports", "drawings", "relearning"]


@dataclass(frozen=True)
class _Counter:
    """Counts the rows of `table` into `into`, by groups. In the expressions, @ stands for the row."""

    table: str
    into: str
    watched: str
    """The columns whose change may move a row to another group."""
    time: str
    groups: Mapping[str, str]

    def triggers(self) -> list[str]:
        names, values = ", ".join(self.groups), ", ".join(self.groups.values())
        add = (
            f"INSERT INTO {self.into} ({names}, number, changed) VALUES ({values}, 1, {self.time}) "
            f"ON CONFLICT ({names}) DO UPDATE SET number = number + 1, changed = max(changed, excluded.changed);"
        ).replace("@", "NEW.")
        take = (
            f"UPDATE {self.into} SET number = number - 1 WHERE ({names}) = ({values}); "
            f"DELETE FROM {self.into} WHERE ({names}) = ({values}) AND number = 0;"
        ).replace("@", "OLD.")
        events = {"INSERT": add, "DELETE": take, f"UPDATE OF {self.watched}": f"{take} {add}"}
        return [
            f"CREATE TRIGGER {self.into}_{self.table}_{event[:6]} AFTER {event} ON {self.table} BEGIN {body} END"
            for event, body in events.items()
        ]

    def from_scratch(self) -> str:
        names, values = ", ".join(self.groups), ", ".join(self.groups.values())
        return (
            f"INSERT INTO {self.into} ({names}, number, changed) "
            f"SELECT {values}, count(*), max({self.time}) FROM {self.table} GROUP BY {values}"
        ).replace("@", "")


def _by_state(table: str, what: Counted, watched: str, time: str = "0", **groups: str) -> _Counter:
    return _Counter(
        table, "counts", watched, time, {"what": f"'{what}'", "peer": "''", "state": "''", "reason": "''"} | groups
    )


_COUNTERS = (
    _by_state(
        *("instances", "objects", "file, reason, failed, superseded, peer, received", "@received"),
        peer="@peer",
        state="iif(@superseded, 'superseded', iif(@failed, 'failed', "
        "iif(@file = '', 'read', iif(@reason = '', 'held', 'unused'))))",
        reason="iif(@file = '' OR @failed OR @superseded, '', @reason)",
    ),
    _by_state("jobs", "jobs", "state", state="@state"),
    _by_state("answers", "answers", "peer", peer="@peer", state="'kept'"),
    _by_state("deliveries", "deliveries", "state", peer="@peer", state="@state"),
    _Counter(
        "uses", "counts", "outcome", "0", {"what": "@what", "peer": "''", "state": "@outcome", "reason": "@reason"}
    ),
    _by_state("relearning", "relearning", "patient_id", state="'queued'"),
    _by_state("marks", "marks", "helpful"),
    _Counter(
        *("instances", "arrivals", "patient_id, study_uid, accession, peer, kind, received", "@received"),
        {name: f"@{name}" for name in ("patient_id", "study_uid", "accession", "peer", "kind")},
    ),
)


def _triggers(into: str) -> tuple[str, ...]:
    return tuple(trigger for counter in _COUNTERS if counter.into == into for trigger in counter.triggers())


TABLES = (
    Table(
        name="counts",
        columns="""
            what TEXT NOT NULL, peer TEXT NOT NULL, state TEXT NOT NULL, reason TEXT NOT NULL,
            number INTEGER NOT NULL, changed REAL NOT NULL,
            PRIMARY KEY (what, peer, state, reason)
        """,
        triggers=_triggers("counts"),
        removed_by={},  # A row goes with the last row that it counts.
    ),
    Table(
        name="arrivals",
        columns="""
            patient_id TEXT NOT NULL, study_uid TEXT NOT NULL, accession TEXT NOT NULL,
            peer TEXT NOT NULL, kind TEXT NOT NULL, number INTEGER NOT NULL, changed REAL NOT NULL,
            PRIMARY KEY (patient_id, study_uid, accession, peer, kind)
        """,
        indexes={
            "arrivals_by_time": "(changed)",
            "arrivals_by_kind": "(kind, changed)",
            "arrivals_by_study": "(study_uid)",
            "arrivals_by_accession": "(accession COLLATE NOCASE)",
            "arrivals_by_patient": "(patient_id COLLATE NOCASE)",
        },
        triggers=_triggers("arrivals"),
        removed_by={},  # A row goes with the last row that it counts.
    ),
)


@dataclass(frozen=True)
class Count:
    what: Counted
    peer: str
    state: str
    reason: str
    number: int
    changed: float
    """When the latest of these objects came. It is 0 for anything else."""


def every_count(database: Database) -> list[Count]:
    return database.select(Count, "SELECT * FROM counts")


def total(database: Database, what: Counted, *states: str) -> int:
    """How many there are in these states, or in any."""
    rows = database.select(Count, "SELECT * FROM counts WHERE what = ?", what)
    return sum(row.number for row in rows if row.state in states or not states)


def by_outcome(database: Database, what: Counted) -> list[Count]:
    """What learning made of the reports, or of the drawings, commonest first."""
    return database.select(Count, "SELECT * FROM counts WHERE what = ? ORDER BY number DESC, state", what)


def unused_objects(database: Database, most: int) -> list[Count]:
    """The objects that are sound but of no use, by peer and reason, commonest first."""
    sql = "SELECT * FROM counts WHERE what = 'objects' AND state = 'unused' ORDER BY number DESC LIMIT ?"
    return database.select(Count, sql, most)


def recount(database: Database) -> None:
    """Make all counts anew from the rows."""
    with database.transaction():
        for table in TABLES:
            database.run(f"DELETE FROM {table.name}")
        for counter in _COUNTERS:
            database.run(counter.from_scratch())
