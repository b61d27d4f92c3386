"""Looking at the review queue, and deciding its doubts. Each is audited."""

from typing import TYPE_CHECKING

from likecase.errors import MissingError
from likecase.storage import doubts, identities, jobs
from likecase.storage.audit import AuditLog
from likecase.storage.database import Database
from likecase.storage.digests import study_tag
from likecase.storage.doubts import StoredDoubt

if TYPE_CHECKING:
    from likecase.pipeline.learning.learner import Learner


def waiting(database: Database, audit: AuditLog, who: str, after: int = 0, most: int = -1) -> list[StoredDoubt]:
    """The open doubts with an ID above `after`, oldest first."""
    if found := doubts.waiting(database, after, most):
        audit("reviewed", who, doubts=[one.id for one in found])
    return found


def look_up(database: Database, audit: AuditLog, doubt_id: int, who: str) -> StoredDoubt:
    """One doubt, open or decided. Raises MissingError if there is none."""
    stored = _require(database, doubt_id)
    audit("reviewed", who, doubts=[stored.id])
    return stored


def record_decision(database: Database, audit: AuditLog, doubt_id: int, accepted: bool, who: str) -> str:
    """Accept or reject a doubt, and queue its patient's learning. Returns her ID, or raises MissingError."""
    with database.transaction():
        doubt = _require(database, doubt_id).doubt
        doubts.decide(database, doubt_id, accepted)
        patient_id = identities.current(database, doubt.patient).id
        jobs.schedule(database, jobs.LearnPatient(patient_id))
        audit("accepted" if accepted else "rejected", who, doubts=[doubt_id], study=study_tag(doubt.study_uid))
    return patient_id


def decide(learner: "Learner", audit: AuditLog, doubt_id: int, accepted: bool, who: str) -> None:
    """Accept or reject a doubt, and return once the library follows that."""
    learner.relearn(record_decision(learner.database, audit, doubt_id, accepted, who))


def _require(database: Database, doubt_id: int) -> StoredDoubt:
    if stored := doubts.by_id(database, doubt_id):
        return stored
    raise MissingError(f"no doubt has the ID {doubt_id}: it is mistyped, or later evidence has settled it")
