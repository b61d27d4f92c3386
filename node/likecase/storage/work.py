"""Lists of what has failed or is waiting, across objects, jobs and deliveries. They only read."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Literal

from likecase.cases import Patient
from likecase.storage import counts, deliveries, identities, jobs, studies
from likecase.storage.database import Database
from likecase.storage.studies import MOST_LISTED, StudySelector

WorkState = Literal["failed", "waiting"]

ADVICE = {
    "object": "send it again from the PACS. If the cause lay in the node, such as a limit, mend that and retry",
    "delivery": "mend the cause at the peer or in the settings, and retry",
    "waiting delivery": "it is tried again by itself. See that the peer runs, and lets this node store",
    "fetch job": "send the images from the PACS, or let this node retrieve them and retry",
    "job": "mend the cause and retry. If it fails again, look into the node's log",
}
_WAITS_FOR = {"learn job": "waiting for its study to be quiet", "delivery": "waiting to be sent"}

_JOBS = "SELECT kind || ' job' AS what, id, '' AS peer, reason, state FROM jobs"
_JOBS_IN = _JOBS + " WHERE state = '{}' AND id > CAST(? AS INTEGER) ORDER BY id"
_DELIVERIES = """SELECT 'delivery' AS what, substr(answer, 1, 12) AS id, peer, max(reason) AS reason, state,
                 min(since) AS time FROM deliveries WHERE state = '{}' AND answer > ?
                 GROUP BY answer, peer ORDER BY answer"""
_OBJECTS = """SELECT 'object' AS what, substr(key, 1, 12) AS id, peer, reason, 'failed' AS state,
              received AS time, key AS study FROM instances WHERE failed AND NOT superseded AND key > ? ORDER BY key"""
_SOURCES: dict[WorkState, tuple[str, ...]] = {
    "failed": (_OBJECTS, _JOBS_IN.format("failed"), _DELIVERIES.format("failed")),
    "waiting": (_JOBS_IN.format("queued"), _DELIVERIES.format("queued"), _JOBS_IN.format("parked")),
}


@dataclass(frozen=True)
class WorkItem:
    what: str
    id: int | str
    """What `likecase retry` and `likecase dismiss` take."""
    peer: str
    reason: str
    state: str = ""
    time: float = 0
    """When its object came or its delivery was queued, or 0."""
    study: str = ""
    """The key of an object of its study, which `likecase trace` takes."""
    advice: str = ""
    progress: str = ""
    """For a delivery, how much of its answer has arrived."""


def page(database: Database, state: WorkState, cursor: str, most: int) -> tuple[list[WorkItem], str]:
    """A page of work, and the cursor of the next page if there is one."""
    first, _, after = cursor.partition("-")
    found: list[tuple[int, WorkItem]] = []
    for source, sql in enumerate(_SOURCES[state]):
        if str(source) >= first and len(found) <= most:
            # An ID is the start of a key, and a tilde sorts after the rest of it.
            items = database.select(WorkItem, f"{sql} LIMIT ?", f"{after}~" if str(source) == first else "", most + 1)
            found += [(source, item) for item in items]
    following = f"{found[most - 1][0]}-{found[most - 1][1].id}" if len(found) > most else ""
    return [_completed(database, item) for _, item in found[:most]], following


def jobs_of_study(database: Database, study: StudySelector, names: Collection[str]) -> list[WorkItem]:
    """The jobs that concern a study with these names: its own, and the learning of its patient but no namesake's."""
    found = []
    sql = f"{_JOBS} WHERE patient_id = ? LIMIT {MOST_LISTED}"
    for item in database.select(WorkItem, sql, study.patient_id):
        job = jobs.by_id(database, int(item.id))
        if job and (latest := studies.latest_of_job(database, job.subject)):
            learns_hers = job.subject.kind == "learn" and latest.issuer == study.issuer
            if learns_hers or latest.study_name.study in names:
                found.append(_completed(database, item))
    return found


def _completed(database: Database, item: WorkItem) -> WorkItem:
    """An item with its study, and with words for what it waits for and what to do."""
    if isinstance(item.id, int) and (job := jobs.by_id(database, item.id)):
        item = replace(item, peer=getattr(job.subject, "peer", ""))
        if latest := studies.latest_of_job(database, job.subject):
            item = replace(item, time=latest.received, study=latest.key)
    elif item.what == "delivery":
        sql = "SELECT id, study_uid, patient_id, issuer FROM answers WHERE id BETWEEN ?1 AND ?1 || '~'"
        for answer_id, study_uid, *patient in database.run(sql, item.id):
            key = studies.key_of(database, study_uid, identities.current(database, Patient(*patient)).id)
            got = (one for one in deliveries.progress(database, answer_id) if one.peer == item.peer)
            item = replace(item, study=key, progress="".join(f"{one.sent} of {one.objects} delivered" for one in got))
    if item.state == "failed":
        return replace(item, advice=ADVICE.get(item.what, ADVICE["job"]))
    advice = ADVICE["waiting delivery"] if item.what == "delivery" and item.reason else ""
    return replace(item, reason=item.reason or _WAITS_FOR.get(item.what, "waiting for its turn"), advice=advice)


def count_failed(database: Database) -> int:
    """How many objects, jobs and deliveries have failed, counting an answer's objects for one peer as one."""
    answers = database.value(f"SELECT count(*) FROM ({_DELIVERIES.format('failed')})", "")
    return answers + counts.total(database, "objects", "failed") + counts.total(database, "jobs", "failed")


@dataclass(frozen=True)
class Undelivered:
    """The answers that wait for one peer."""

    peer: str
    answers: int
    since: float
    reason: str
    """Why a try has failed, if one has."""


def undelivered(database: Database) -> list[Undelivered]:
    """What waits for each peer. An answer that has failed before waits since it was made, whatever was retried."""
    sql = """SELECT d.peer, count(DISTINCT answer) AS answers, min(iif(reason = '', since, created)) AS since,
             max(reason) AS reason FROM deliveries d CROSS JOIN answers ON id = answer
             WHERE state = 'queued' GROUP BY d.peer"""
    return database.select(Undelivered, sql)


def count_unanswered(database: Database, before: float) -> int:
    """How many studies have a request that is open, and has been since before a time."""
    return database.value("SELECT count(DISTINCT study_uid) FROM asks WHERE closed IS NULL AND received < ?", before)
