"""How many HL7 messages have had each outcome. Many leave no other trace, since they are not kept."""

from likecase.storage.database import Database
from likecase.storage.table import Table

TABLES = (
    Table(
        name="hl7_outcomes",
        columns="outcome TEXT PRIMARY KEY, number INTEGER NOT NULL",
        removed_by={},  # It names no patient.
    ),
)


def add(database: Database, outcome: str) -> None:
    database.run(
        "INSERT INTO hl7_outcomes (outcome, number) VALUES (?, 1) "
        "ON CONFLICT (outcome) DO UPDATE SET number = number + 1",
        outcome,
    )


def totals(database: Database) -> dict[str, int]:
    """The outcomes that have occurred, commonest first."""
    return {row["outcome"]: row["number"] for row in database.run("SELECT * FROM hl7_outcomes ORDER BY number DESC")}
