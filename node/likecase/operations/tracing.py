"""The history of one study, as its page and `likecase trace` both tell it."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import groupby
from typing import Any

from likecase.cases import IMAGE_KINDS, Patient
from likecase.errors import MissingError
from likecase.library.store import Store
from likecase.operations.outcomes import Outcome, answering_outcomes
from likecase.pipeline.learning.changes import label_of
from likecase.settings import NodeSettings
from likecase.storage import answers, deliveries, history, identities, instances, studies, uses, work
from likecase.storage.answers import StoredAnswer
from likecase.storage.database import Database
from likecase.storage.history import Event
from likecase.storage.studies import ObjectGroup, ReceiptGroup
from likecase.storage.work import WorkItem

_NOUNS = {
    "tomosynthesis": "tomosynthesis volume",
    "ct": "CT image",
    "selection": "key object selection",
    "rejection": "rejection note",
    "own": "returned answer",
    "unused": "other object",
}
_EVENT_WORDS = {
    "learnt": "Learnt the case {subject}: {detail}",
    "changed": "Learnt more of the case {subject}: {detail}",
    "removed": "Removed the case {subject}: {detail}",
    "corrected": "The case {subject} was {detail} by {who}",
    "answered": "Answered {who}: {detail}",
    "repeated": "Answered {who} with the same answer again",
    "not sent": "Not sent: {detail}",
    "delivered": "{detail}",
    "undelivered": "{detail}",
    "failed": "Failed: {detail}",
    "retried": "Retried by {who}: {detail}",
    "dismissed": "Dismissed by {who}: {detail}",
    "erased": "The node's copy of the answer was erased, since {detail}",
}


@dataclass(frozen=True)
class Entry:
    """One line of a study's history."""

    time: float
    event: str
    text: str


@dataclass(frozen=True, kw_only=True)
class Trace:
    patient: Patient
    accession: str
    study_uid: str
    outcomes: list[Outcome]
    """How each request ended or what it waits for, latest first. Or that nothing was asked."""
    was_asked: bool
    objects: list[ObjectGroup]
    work: list[WorkItem]
    """Its jobs that wait or have failed."""
    cases: list[dict[str, str]]
    unlearnt: list[str]
    """Why it gave no case, or no further one."""
    answers: list[dict[str, Any]]
    history: list[Entry]


def trace(database: Database, store: Store, node: NodeSettings, key: str) -> Trace:
    """What became of the study that an object belongs to. Raises MissingError if the object is gone."""
    with database.snapshot():
        if not (stored := instances.by_key(database, key)):
            raise MissingError("nothing of that study is held any more")
        patient, study = stored.instance.patient, studies.study_of(database, stored)
        # Answers and events stay under the ID that the patient had at the time.
        her_ids = {one.id for one in identities.all_of(database, patient)}
        names, receipts = studies.names_of(database, study), studies.receipt_groups(database, study)
        events, objects = history.of_study(database, names, her_ids), studies.object_groups(database, study)
        jobs = work.jobs_of_study(database, study, names)
        used = uses.of_study(database, patient, study.study_uid, study.accession)
        cases = [
            {"reference": record.reference, "label": label_of(record)}
            for record in store.cases_of(patient.id)
            if record.case.patient.may_be(patient)
            and (record.case.study_uid in names or (study.accession and record.case.accession == study.accession))
        ]
        return Trace(
            patient=patient,
            accession=study.accession,
            study_uid=study.study_uid,
            outcomes=answering_outcomes(database, node, study, receipts, events, jobs),
            was_asked=any(one.asks for one in receipts),
            objects=objects,
            work=jobs,
            cases=cases,
            unlearnt=list(_why_unlearnt(node, objects, jobs, used, has_cases=bool(cases))),
            answers=[_answer(database, one) for one in answers.of_study(database, study.study_uid, her_ids)],
            history=_entries(node, receipts, events),
        )


def count_of(number: int, kind: str) -> str:
    """A number of objects of one kind in words, such as "2 CT images"."""
    return f"{number:,} {_NOUNS.get(kind, kind)}{'s' * (number != 1)}"


def _why_unlearnt(
    node: NodeSettings, objects: list[ObjectGroup], jobs: list[WorkItem], used: list[uses.Use], *, has_cases: bool
) -> Iterator[str]:
    taught = [group for group in objects if group.taught]
    unused = dict.fromkeys(group.reason for group in objects if group.reason and not group.superseded)
    yield from (f"an object was set aside: {reason}" for reason in unused)
    untaught = dict.fromkeys(f"a {use.what[:-1]} taught nothing: {use.reason}" for use in used if use.reason)
    yield from untaught
    if learning := [job for job in jobs if job.what == "learn job"]:
        yield f"learning {'has failed' if learning[0].state == 'failed' else 'is not done'}: {learning[0].reason}"
    elif not taught:
        yield f"nothing sound was sent to {node.ae_title}, and a request never teaches"
    elif not (has_cases or untaught):
        kinds = {group.kind for group in taught}
        if kinds.isdisjoint(IMAGE_KINDS):
            yield "none of its images has come to be learnt from"
        elif not kinds & {"drawing", "report"}:
            yield "no drawing or report has come for its images"
        else:
            yield "its drawings and reports give no sure label"


def _answer(database: Database, answer: StoredAnswer) -> dict[str, Any]:
    sent = dict.fromkeys((one.peer, one.state, one.reason) for one in deliveries.of_answer(database, answer.id))
    return {
        **{name: getattr(answer, name) for name in ("id", "peer", "created", "summary", "cited")},
        "deliveries": [{"peer": peer, "state": state, "reason": reason} for peer, state, reason in sent],
    }


def _entries(node: NodeSettings, receipts: list[ReceiptGroup], events: list[Event]) -> list[Entry]:
    """Receipts and events in the order of time. Those that follow each other in the same words make one line."""
    entries = [Entry(one.time, one.event, _EVENT_WORDS[one.event].format(**asdict(one))) for one in events]
    for one in receipts:
        title = "the HL7 port" if one.by_hl7 else node.ask_ae_title if one.asks else node.ae_title
        route = f"from {one.peer} to {title}" if one.peer else "by import"
        entries.append(Entry(one.received, "received", f"Received {count_of(one.objects, one.kind)} {route}"))
    runs = [
        list(run)
        for _, run in groupby(sorted(entries, key=lambda one: one.time), lambda one: (one.text, one.time // 60))
    ]
    return [Entry(run[0].time, run[0].event, run[0].text + f" ({len(run)} times)" * (len(run) > 1)) for run in runs]
