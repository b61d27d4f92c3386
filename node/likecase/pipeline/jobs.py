"""The durable queue. There is one job for a kind and subject, and every job can be run again safely."""

import math
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Literal

from likecase.pipeline.ledger import Ledger

JobKind = Literal["intake", "answer", "learn", "train", "fetch"]

Watch = Callable[[Sequence[str]], AbstractContextManager[None]]
"""Names the files that a job is about to open: if it crashes or hangs within, they are set aside and not the job."""


def unwatched(files: Sequence[str]) -> AbstractContextManager[None]:
    return nullcontext()


@dataclass(frozen=True)
class Job:
    id: int
    kind: JobKind
    subject: str
    revision: int = 0
    attempts: int = 0


@dataclass(frozen=True)
class Unfinished:
    """What becomes of a job that is not done. A parked one waits on the world, and does not count as pending."""

    state: Literal["queued", "parked", "failed"]
    reason: str
    seconds: float = math.inf
    attempted: bool = False


def schedule(ledger: Ledger, kind: JobKind, subject: str, patient_id: str = "", *, seconds: float = 0) -> None:
    """Queue a job, or start its wait anew. If it is running, it will run once more."""
    ledger.run(
        """INSERT INTO jobs VALUES (NULL, ?, ?, ?, 'queued', ?, 0, 0, '') ON CONFLICT (kind, subject) DO UPDATE
           SET state = 'queued', due = excluded.due, revision = revision + 1, attempts = 0, reason = ''""",
        *(kind, subject, patient_id, time.time() + seconds),
    )


def named(ledger: Ledger, kind: JobKind, subject: str) -> Job | None:
    sql = "SELECT id, kind, subject, revision, attempts FROM jobs WHERE kind = ? AND subject = ?"
    return next((Job(*row) for row in ledger.run(sql, kind, subject)), None)


def earliest(ledger: Ledger, kind: JobKind, running: Collection[int]) -> tuple[Job | None, float]:
    """The next job of a kind that is not running, and the seconds until it is due."""
    sql = "SELECT * FROM jobs WHERE kind = ? AND state != 'failed' ORDER BY due LIMIT ?"
    for row in ledger.run(sql, kind, len(running) + 1):
        if row["id"] not in running:
            return Job(row["id"], kind, row["subject"], row["revision"], row["attempts"]), row["due"] - time.time()
    return None, math.inf


def settle(ledger: Ledger, job: Job, outcome: Unfinished | None) -> None:
    """Record how a run ended, unless the job was scheduled again meanwhile."""
    if outcome is None:
        ledger.run("DELETE FROM jobs WHERE id = ? AND revision = ?", job.id, job.revision)
    else:
        ledger.run(
            "UPDATE jobs SET state = ?, reason = ?, due = ?, attempts = attempts + ? WHERE id = ? AND revision = ?",
            *(outcome.state, outcome.reason, time.time() + outcome.seconds, outcome.attempted, job.id, job.revision),
        )
