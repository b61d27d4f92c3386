"""Writes an answer's objects and queues them, in one step with closing its request."""

import logging
import secrets
import shutil
import time
from collections.abc import Sequence
from dataclasses import astuple

from likecase import phrasing
from likecase.cases import Answer, Patient
from likecase.dicom.writing.answers import write_answer
from likecase.library.shelf import find_case
from likecase.pipeline import holdings, outbox, requests
from likecase.pipeline.disk import sync
from likecase.pipeline.holdings import Held
from likecase.pipeline.home import Home
from likecase.pipeline.inbox import digest, study_tag
from likecase.pipeline.requests import Ask

log = logging.getLogger(__name__)


def repeat_recent(home: Home, question: str, asks: Sequence[Ask]) -> bool:
    """A sender that missed our acknowledgement sends again. It gets the same objects again, and no second answer."""
    since = time.time() - home.settings.node.wait_seconds
    return _repeat(home, asks, "question = ? AND voted AND created > ?", question, since)


def repeat_resent(home: Home, asks: Sequence[Ask], history: Sequence[Ask]) -> bool:
    """The same for a part of a request, or one without a vote, if the copy came before the answer or after a crash."""
    answered = {(one.key, one.digest): one for one in history if one.closed}
    pairs = [(ask, answered[ask.key, ask.digest]) for ask in asks if (ask.key, ask.digest) in answered]
    started, wait = home.last_start(), home.settings.node.wait_seconds
    overtaken = all(ask.arrived < (first.closed or 0) for ask, first in pairs)
    across_start = all(
        first.arrived < started < (first.closed or 0) + wait and ask.arrived < started + wait for ask, first in pairs
    )
    if len(pairs) < len(asks) or not (overtaken or across_start):
        return False
    if answer_id := pairs[0][1].answer:
        # A notice is not repeated across a start, which may have been made to mend its cause.
        return _repeat(home, asks, "id = ? AND (? OR cited != '')", answer_id, overtaken)
    requests.close(home.ledger, asks)
    return True


def _repeat(home: Home, asks: Sequence[Ask], condition: str, *values: object) -> bool:
    with home.ledger.transaction():
        earlier = home.ledger.run(f"SELECT id, peer FROM answers WHERE {condition} ORDER BY created DESC", *values)
        if earlier:
            outbox.post(home, earlier[0]["id"], earlier[0]["peer"])
            requests.close(home.ledger, asks, earlier[0]["id"])
    return bool(earlier)


def keep(
    home: Home, peer: str, question: str, asks: Sequence[Ask], answer: Answer, sources: Sequence[Held], asker: Patient
) -> bool:
    """False if the request or a case that the answer shows was erased meanwhile, so that nothing was kept."""
    shown = [(r.vote, r.box, [(m.reference, phrasing.caption(m)) for m in r.matches]) for r in answer.results]
    content = digest(shown, answer.notes)
    if _repeat(home, asks, "question = ? AND content = ?", question, content):
        return True

    answer_id, ledger = secrets.token_hex(16), home.ledger
    references = sorted({match.reference for result in answer.results for match in result.matches})
    voted = any(result.matches if answer.kind == "reports" else result.vote.tallies for result in answer.results)
    summary = phrasing.verdict(answer.kind, answer.results[0]) if answer.results else answer.notes[0]
    kept = False
    try:
        _write(home, answer_id, answer, sources)
        # `forget` sweeps the answers after it has erased the cases, so one of us sees the other's work.
        with ledger.transaction():
            erased = not ledger.run("SELECT 1 FROM asks WHERE arrival = ?", asks[0].arrival)
            if erased or not all(find_case(home.store, reference) for reference in references):
                return False
            ledger.run(
                "INSERT INTO answers VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                *(answer_id, question, content, peer, asker.id, sources[0].instance.study_uid),
                *(time.time(), voted, summary, " ".join(references)),
            )
            for result in answer.results:
                if result.proposed and result.box:
                    sql = "REPLACE INTO proposals VALUES (?, ?, ?, ?, ?, ?)"
                    ledger.run(sql, asker.id, result.image_uid, *map(float, astuple(result.box)))
            outbox.post(home, answer_id, peer)
            requests.close(ledger, asks, answer_id)
            study = study_tag(sources[0].instance.study_uid)
            home.audit("answered", peer, study=study, answer=answer_id, cases=references)
        kept = True
    finally:
        if not kept:
            shutil.rmtree(home.answers / answer_id, ignore_errors=True)
    log.info("Answered %s (%s, answer %s)", peer, answer.kind, answer_id[:12])
    return True


def _write(home: Home, answer_id: str, answer: Answer, sources: Sequence[Held]) -> None:
    sender = home.settings.peer(sources[0].peer)
    datasets = write_answer(
        answer,
        holdings.files(sources),
        uid_seed=answer_id,
        sr_class=home.settings.answers.sr_class,
        character_set=sender.character_set if sender else "",
    )
    folder = home.answers / answer_id
    folder.mkdir(mode=0o700)
    for place, dataset in enumerate(datasets, 1):
        dataset.save_as(folder / f"{place}.dcm", enforce_file_format=True)
        sync(folder / f"{place}.dcm")
    sync(folder)
    sync(home.answers)
