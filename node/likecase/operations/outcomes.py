"""Says how the requests about a study ended or what they wait for, and what to do about it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from likecase.clock import local_time
from likecase.settings import NodeSettings
from likecase.storage import answers, deliveries, studies
from likecase.storage.database import Database
from likecase.storage.history import Event
from likecase.storage.studies import ReceiptGroup, RequestGroup, StudySelector
from likecase.storage.work import ADVICE, WorkItem

State = Literal["delivered", "answered", "waiting", "failed", "not sent", "not asked", "unknown"]


@dataclass(frozen=True)
class Outcome:
    state: State
    text: str
    advice: str = ""


def answering_outcomes(
    database: Database,
    node: NodeSettings,
    study: StudySelector,
    receipts: Sequence[ReceiptGroup],
    events: Sequence[Event],
    jobs: Sequence[WorkItem],
) -> list[Outcome]:
    """One outcome for each open request and each delivery of an answer, latest first. There is always at least one."""
    requests, found = studies.request_groups(database, study), []
    has_drawing = any(request.names_images for request in requests)
    for request in requests:
        if request.is_open:
            found.append(_of_open(database, request, jobs))
        elif request.answer:
            found += _of_answer(database, request.answer, events)
        elif request.names_images or not has_drawing:  # Images that come along with a drawing get its answer.
            reasons = [
                event.detail for event in events if event.event == "failed" and event.time > request.received - 1
            ]
            if reasons or not any(other.answer for other in requests):
                text = f"{request.peer} asked, but no answer could be made{f': {reasons[-1]}' if reasons else ''}"
                found.append(Outcome("failed", text, "send a sound copy again"))
    if found:
        return list(dict.fromkeys(found))
    if asked := [one for one in receipts if one.asks and one.kind != "rejection"]:
        return [
            Outcome(
                "unknown", f"{asked[-1].peer} asked at {local_time(asked[-1].received)}. The outcome is past retention"
            )
        ]
    text = f"no request has come. What is sent to {node.ae_title} is learnt from, and never answered"
    return [Outcome("not asked", text, f"for an answer, send the study or a drawing to {node.ask_ae_title}")]


def _of_open(database: Database, request: RequestGroup, jobs: Sequence[WorkItem]) -> Outcome:
    answering = [job for job in jobs if job.what == "answer job" and job.peer == request.peer]
    if answering and answering[0].state == "failed":
        return Outcome(
            "failed", f"{request.peer} asked, but answering failed: {answering[0].reason}", answering[0].advice
        )
    if not database.layout.is_served():
        return Outcome("waiting", f"{request.peer} asked, but the node is not running", "have it started")
    text = f"{request.peer} asked, and the request is {answering[0].reason if answering else 'waiting for its turn'}"
    fetches = [job for job in jobs if job.what == "fetch job" and job.state != "queued"]
    if fetches:
        return Outcome("waiting", f"{text}. Fetching them failed: {fetches[0].reason}", ADVICE["fetch job"])
    return Outcome("waiting", text)


def _of_answer(database: Database, answer_id: str, events: Sequence[Event]) -> Iterator[Outcome]:
    its = [event for event in events if event.subject == answer_id]
    if not (answer := answers.by_id(database, answer_id)):
        delivered = "".join(f". {event.detail}" for event in its if event.event == "delivered")
        fate = (
            "was erased, since it showed an erased case"
            if any(e.event == "erased" for e in its)
            else "is past retention"
        )
        yield Outcome("answered", f"an answer was made{delivered}. The node's copy {fate}")
        return
    made = f"answered at {local_time(answer.created)}"
    progress = deliveries.progress(database, answer_id)
    if not progress:
        yield Outcome("not sent", f"{made}, while trial mode was on", "ask again once trial mode is off")
    for one in progress:
        if one.state == "sent":
            yield Outcome(
                "delivered", f"{made}. {one}", "look for its new series in the study, which may need reloading"
            )
        elif one.state == "queued":
            yield Outcome("waiting", f"{made}. {one}", ADVICE["waiting delivery"] if one.reason else "")
        else:
            yield Outcome("failed", f"{made}. {one}", ADVICE["delivery"] if one.state == "failed" else "ask again")
