"""Writes an answer's objects and queues them, in one step with closing its requests."""

import logging
import secrets
from collections.abc import Sequence
from dataclasses import dataclass

from likecase import phrasing
from likecase.cases import Answer, Patient
from likecase.dicom.writing.answers import write_answer
from likecase.dicom.writing.encoding import encode
from likecase.dicom.writing.envelope import role_of
from likecase.library.store import Store
from likecase.pipeline.answering.delivery import destinations
from likecase.settings import Settings
from likecase.storage import answers, deliveries, history, instances, requests
from likecase.storage.answers import StoredAnswer
from likecase.storage.audit import AuditLog
from likecase.storage.database import Database
from likecase.storage.digests import digest, study_tag
from likecase.storage.disk import remove, sync
from likecase.storage.instances import StoredInstance
from likecase.storage.requests import Request
from likecase.wording import caption

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Question:
    """The requests that one answer closes."""

    peer: str
    requests: Sequence[Request]
    digest: str
    """It is the same whenever the same peer sends the same objects."""
    replaces: str = ""
    """The ID of an answer that was made from a part of them."""


@dataclass(frozen=True)
class AnswerSaver:
    database: Database
    store: Store
    settings: Settings
    audit: AuditLog

    def repeat_recent(self, question: Question) -> bool:
        """Send a recent answer to the same question again, if there is one, as for a lost acknowledgement."""
        since = self.database.clock.now() - self.settings.node.wait_seconds
        with self.database.transaction():
            earlier = answers.to_question(self.database, self._asked(question))
            return self._repeat([one for one in earlier if one.voted and one.created > since], question.requests)

    def repeat_resent(self, resent: Sequence[Request], history: Sequence[Request]) -> bool:
        """Close requests that only repeat earlier ones, if the copies came before the answer or after a crash.

        This covers a part of a question, and one whose answer had no vote.
        """
        answered = {one.version: one for one in history if one.closed}
        pairs = [(one, answered[one.version]) for one in resent if one.version in answered]
        started, wait = self.database.layout.last_start(), self.settings.node.wait_seconds
        overtaken = all(copy.arrived < (first.closed or 0) for copy, first in pairs)
        across_start = all(
            first.arrived < started < (first.closed or 0) + wait and copy.arrived < started + wait
            for copy, first in pairs
        )
        if len(pairs) < len(resent) or not (overtaken or across_start):
            return False
        if answer_id := pairs[0][1].answer:
            with self.database.transaction():
                earlier = answers.by_id(self.database, answer_id)
                # A notice is not repeated across a start, which may have been made to mend its cause.
                return self._repeat([earlier] if earlier and (overtaken or earlier.cited) else [], resent)
        requests.close(self.database, resent)
        return True

    def save(self, question: Question, answer: Answer, sources: Sequence[StoredInstance], asker: Patient) -> bool:
        """Keep and queue an answer, in the study of the first of `sources`.

        Returns False, and keeps nothing, if the request or a case that the answer shows was erased meanwhile.
        """
        database = self.database
        shown = [(r.vote, r.box, r.frame, [(m.reference, caption(m)) for m in r.shown]) for r in answer.results]
        content = digest(shown, answer.notes)
        with database.transaction():
            same = [one for one in answers.to_question(database, self._asked(question)) if one.content == content]
            if self._repeat(same, question.requests):
                return True
        stored = StoredAnswer(
            id=secrets.token_hex(16),
            question=self._asked(question),
            content=content,
            peer=question.peer,
            patient_id=asker.id,
            issuer=asker.issuer,
            study_uid=sources[0].instance.study_uid,
            created=database.clock.now(),
            voted=any(phrasing.wording(answer.kind, result).has_answered(result) for result in answer.results),
            summary=phrasing.verdict(answer.kind, answer.results[0]) if answer.results else answer.notes[0],
            cited=tuple(sorted({match.reference for result in answer.results for match in result.shown})),
        )
        kept = False
        # An erasure takes this lock too, so that it never meets a folder that has no row yet.
        with database.layout.lock("answers"):
            try:
                self._write(stored.id, answer, sources, question)
                kept = self._record(stored, answer, question.requests)
            finally:
                if not kept:
                    remove(database.layout.answers / stored.id)
        if kept:
            log.info("Answered %s (%s, answer %s)", question.peer, answer.kind, stored.id[:12])
        return kept

    def _asked(self, question: Question) -> str:
        """A digest of a question and the objects chosen for its answer, since only those are written."""
        return question.digest + self._choice_digest(question.peer)

    def _choice_digest(self, asker: str) -> str:
        return digest(*sorted({tuple(sorted(objects)) for objects in destinations(self.settings, asker).values()}))

    def _roles(self, answer_id: str) -> dict[str, str]:
        """The role of each of an answer's files, by name, in the order to send."""
        paths = sorted((self.database.layout.answers / answer_id).glob("*.dcm"))
        return {path.name: path.stem.partition("-")[2] for path in paths}

    def _files(self, stored: StoredAnswer) -> dict[str, list[str]]:
        """The files of an answer that each destination has chosen, or else its page of text."""
        roles = self._roles(stored.id)

        def having(wanted: Sequence[str]) -> list[str]:
            return [name for name, role in roles.items() if role in wanted]

        chosen = destinations(self.settings, stored.peer)
        return {title: having(objects) or having(["page"]) for title, objects in chosen.items()}

    def _repeat(self, earlier: Sequence[StoredAnswer], closed: Sequence[Request]) -> bool:
        same_choice = (one for one in earlier[:1] if one.question.endswith(self._choice_digest(one.peer)))
        if earlier := [one for one in same_choice if self._roles(one.id)]:
            history.add_for_answer(self.database, earlier[0].id, "repeated", "", earlier[0].peer)
            self._queue(earlier[0], closed)
        return bool(earlier)

    def _queue(self, stored: StoredAnswer, closed: Sequence[Request]) -> None:
        deliveries.queue(self.database, stored.id, {} if self.settings.node.trial else self._files(stored))
        requests.close(self.database, closed, stored.id)
        if self.settings.node.trial:
            history.add_for_answer(self.database, stored.id, "not sent", "trial mode is on")

    def _record(self, stored: StoredAnswer, answer: Answer, closed: Sequence[Request]) -> bool:
        database = self.database
        # `forget` sweeps the answers after it has erased the cases, so one of us sees the other's work.
        with database.transaction():
            if not requests.exists(database, closed[0]) or not all(self.store.find_case(one) for one in stored.cited):
                return False
            answers.add(database, stored)
            history.add_for_answer(database, stored.id, "answered", stored.summary, stored.peer)
            for result in answer.results:
                if result.proposed and result.box:
                    answers.add_proposal(database, stored.patient_id, result.image_uid, result.box)
            self._queue(stored, closed)
            study = study_tag(stored.study_uid)
            self.audit("answered", stored.peer, study=study, answer=stored.id, cases=stored.cited)
        return True

    def _write(self, answer_id: str, answer: Answer, sources: Sequence[StoredInstance], question: Question) -> None:
        sender = self.settings.peer(sources[0].peer)
        datasets = write_answer(
            answer,
            phrasing.wordings(),
            instances.files(sources),
            uid_seed=answer_id,
            choices=list(destinations(self.settings, question.peer).values()),
            replaces=question.replaces,
            replaced_roles=self._roles(question.replaces).values() if question.replaces else (),
            sr_class=self.settings.answers.sr_class,
            character_set=sender.character_set if sender else "",
        )
        folder = self.database.layout.answers / answer_id
        folder.mkdir(mode=0o700)
        for place, dataset in enumerate(datasets, 1):
            (folder / f"{place:02}-{role_of(dataset)}.dcm").write_bytes(encode(dataset))
        for path in folder.iterdir():
            sync(path)
        sync(folder)
        sync(folder.parent)
