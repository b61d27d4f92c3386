"""Decides when a request is complete, and has it answered once."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from likecase.cases import Answer
from likecase.dicom.reading.placing import needs_placing
from likecase.errors import UnusableError
from likecase.kinds.engine import Engine
from likecase.kinds.placing import placed
from likecase.pipeline.answering.arriving import Arrivals
from likecase.pipeline.answering.building import AnswerBuilder
from likecase.pipeline.answering.completeness import adds_nothing, answered_before, complete_at
from likecase.pipeline.answering.saving import AnswerSaver, Question
from likecase.pipeline.ingest import fetching
from likecase.pipeline.jobs.heartbeat import Heartbeat
from likecase.settings import Settings
from likecase.storage import answers, instances, requests
from likecase.storage.audit import AuditLog
from likecase.storage.database import Database
from likecase.storage.digests import digest
from likecase.storage.inbox import Inbox
from likecase.storage.instances import StoredInstance
from likecase.storage.jobs import GAVE_WAY, AnswerStudy, Failure, Retry
from likecase.storage.requests import Request

log = logging.getLogger(__name__)

FETCH_AGAIN_SECONDS = 60
LOOK_AGAIN_SECONDS = 0.05
"""While only the intake is waited for."""
FILE_IS_GONE = "the file of the request is missing from the home: send it again"


class Answerer:
    """One run of an answer job."""

    def __init__(
        self,
        database: Database,
        inbox: Inbox,
        engine: Engine,
        settings: Settings,
        audit: AuditLog,
        heartbeat: Heartbeat,
    ) -> None:
        self._database, self._engine, self._settings, self._heartbeat = database, engine, settings, heartbeat
        self._saver = AnswerSaver(database, engine.store, settings, audit)
        # What still lies in the inbox has come, so a wait is over only once the intake has read past its end.
        self._inbox, self._read_to, self._asks_read_to = inbox, inbox.read_to(), inbox.read_to(asks_only=True)
        self._failure: Failure | None = None

    def answer(self, subject: AnswerStudy) -> Retry | Failure | None:
        """Answer what one peer has asked about one study, as far as it is complete."""
        database = self._database
        waits = [
            self._answer_referencing(subject.peer, request)
            for request in requests.of_study(database, subject)
            if request.names_images
            and not request.closed
            and not self._saver.repeat_resent([request], requests.of_study(database, subject))
        ]
        waits.append(self._answer_rest(subject, requests.of_study(database, subject)))
        if not waits[-1]:
            self._engine.workspace.drop(subject)
        return min(filter(None, waits), key=lambda wait: wait.seconds, default=self._failure)

    def _seconds_left(self, until: float) -> float:
        """The seconds until a wait is to be looked at again, or 0 if it is over."""
        if until <= self._read_to:
            return 0
        return left if (left := until - self._database.clock.now()) > 0 else 1

    def _answer_referencing(self, peer: str, request: Request) -> Retry | None:
        """Answer a drawing or a selection, once the images that it names have come or the wait for them is over."""
        database, node = self._database, self._settings.node
        lead = instances.by_version(database, request.version)
        if lead is None or lead.path is None:
            return self._abandon([request], FILE_IS_GONE)
        lead = self._placed(lead)
        wanted = fetching.wanted_by(lead.instance)
        found = (instances.by_uid(database, want.uid, lead.instance.patient) for want in wanted if want.uid)
        named = [one for one in found if one and one.path]
        missing = [want for want in wanted if want.uid not in {one.instance.uid for one in named}]
        left = self._seconds_left(request.received + node.wait_seconds)
        if missing and left and not request.trouble:
            if database.clock.now() - request.fetched >= FETCH_AGAIN_SECONDS:
                # A whole series is fetched once: it may be all here, and still hold no slice for the drawing.
                again = [want for want in missing if want.uid or not request.fetched]
                fetching.order(database, self._settings, peer, lead.instance.patient, again)
                requests.record_fetch(database, request)
            # A drawing between two slices is placed once its series is quiet, and no arrival will say so.
            patience = FETCH_AGAIN_SECONDS if all(want.uid for want in missing) else max(node.quiet_seconds, 1)
            return Retry("waiting for the images that it names", min(left, patience))

        notes = []
        if missing:
            notes.append(
                f"{len(missing)} of the {len(wanted)} images that the request names never reached Likecase. "
                f"Send the images to {node.ask_ae_title} along with it."
            )
        return self._reply(_question(peer, [request], [lead]), lead, named, notes)

    def _placed(self, lead: StoredInstance) -> StoredInstance:
        """The object with its drawings on their images, as far as those have come."""
        if not needs_placing(lead.instance):
            return lead
        hers = instances.of_patient(self._database, lead.instance.patient.id)
        last = max((one.received for one in hers if one.instance.kind == "ct"), default=0)
        return placed([lead], hers, complete=not self._seconds_left(last + self._settings.node.quiet_seconds))[0]

    def _answer_rest(self, subject: AnswerStudy, history: Sequence[Request]) -> Retry | None:
        """Answer images and reports once they look complete, unless they came along with a referencing object."""
        database, peer, workspace = self._database, subject.peer, self._engine.workspace
        rest = [one for one in history if not one.names_images and not one.closed]
        if not rest:
            return None
        node, now = self._settings.node, database.clock.now()
        quiet = node.quiet_seconds
        along = [one for one in history if one.names_images and (one.closed or now) > rest[0].arrived - quiet]
        if along or adds_nothing(database, history, rest, quiet):
            requests.close(database, rest)
            return None
        earlier, arrivals = answered_before(history, rest, node.wait_seconds), Arrivals.of(workspace, subject)
        until = complete_at(database, self._inbox, self._settings, arrivals, rest, late=bool(earlier))
        if until > self._asks_read_to:
            return self._wait(arrivals, rest, until)
        if self._saver.repeat_resent(rest, history):
            return None
        found = (instances.by_version(database, request.version) for request in [*earlier, *rest])
        copies = [one for one in found if one and one.path]
        # Of several copies under one UID, the last sound one counts.
        sent = list({one.key: one for one in sorted(copies, key=lambda one: not one.failed)}.values())
        if not sent:
            return self._abandon(rest, FILE_IS_GONE)
        sent.sort(key=lambda one: (one.failed, one.instance.uid))
        if earlier and (replaced := answers.by_id(database, earlier[-1].answer or "")):
            made = f"{datetime.fromtimestamp(replaced.created):%H:%M}"
            note = f"This replaces Likecase's answer of {made}, which was made before the rest of the study came."
            return self._reply(replace(_question(peer, rest, sent), replaces=replaced.id), sent[0], sent, [note])
        return self._reply(_question(peer, rest, sent), sent[0], sent)

    def _wait(self, arrivals: Arrivals, waiting: Sequence[Request], until: float) -> Retry:
        """Use the wait for the rest of a study to describe what has come."""
        database = self._database
        troubled = any(one.trouble for one in waiting)
        if not (troubled or arrivals.describe_ahead(database, self._engine.workspace, self._heartbeat, waiting)):
            return GAVE_WAY
        left = max(until - database.clock.now(), LOOK_AGAIN_SECONDS)
        return Retry("waiting for the study to be quiet", min(left, arrivals.listings.look_again()))

    def _reply(
        self, question: Question, lead: StoredInstance, material: Sequence[StoredInstance], notes: Sequence[str] = ()
    ) -> Retry | None:
        if self._saver.repeat_recent(question):
            return None
        builder = AnswerBuilder(self._database, self._engine, lead, self._heartbeat)

        def save(answer: Answer) -> Retry | None:
            saved = self._saver.save(question, answer, builder.sources, builder.asker)
            return None if saved else Retry("a case was erased while the answer was made", 1)

        if not (trouble := next((one.trouble for one in question.requests if one.trouble), "")):
            try:
                answer = builder.build(material, notes)
                if question.requests[0].names_images and any(map(self._has_sounder_version, material)):
                    return Retry("a copy of an image proved damaged, and another is held", 0)
                return save(answer)
            except UnusableError as error:
                trouble = str(error)
        try:
            return save(Answer(kind="notice", notes=(f"The request cannot be answered: {trouble}.",)))
        except UnusableError as error:
            log.warning("A request from %s cannot be answered, not even with the reason: %s", question.peer, error)
            if lead.failed:  # It is counted as a damaged object.
                requests.close(self._database, question.requests)
                return None
            return self._abandon(question.requests, str(error))

    def _has_sounder_version(self, used: StoredInstance) -> bool:
        """Whether an image has failed since it was chosen, and another copy can take its place."""
        versions = instances.versions_of(self._database, used.key)
        has_failed = not used.failed and any(one.failed and one.version == used.version for one in versions)
        return has_failed and any(one.readable and one.has_content for one in versions)

    def _abandon(self, unanswered: Sequence[Request], reason: str) -> Retry | None:
        """Close requests that cannot be answered, and have the job fail, so that they are counted."""
        with self._database.transaction():
            if requests.exists(self._database, unanswered[0]):
                self._failure = Failure(reason)
            requests.close(self._database, unanswered)
        return None


def _question(peer: str, closed: Sequence[Request], sent: Sequence[StoredInstance]) -> Question:
    return Question(peer, closed, digest(peer, *sorted(one.instance.uid + one.digest for one in sent)))
