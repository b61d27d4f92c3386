"""Decides when a request is complete, and has it answered once."""

import logging
import time
from collections.abc import Sequence

from likecase.cases import Answer
from likecase.errors import UnusableError
from likecase.pipeline import answers, fetching, holdings, requests
from likecase.pipeline.composing import Composer
from likecase.pipeline.holdings import Held
from likecase.pipeline.home import Home
from likecase.pipeline.inbox import digest
from likecase.pipeline.jobs import Unfinished, Watch
from likecase.pipeline.requests import POINTERS, Ask

log = logging.getLogger(__name__)

FETCH_AGAIN_SECONDS = 60


def answer_study(home: Home, subject: str, watch: Watch) -> Unfinished | None:
    """Answer what one peer has asked about one study, as far as it is complete."""
    # What still lies in the inbox has come, so a wait is over only once the intake has read past its end.
    read_to = home.inbox.read_to()
    peer, asks = requests.peer_of(subject), requests.asks_of(home.ledger, subject)
    waits = [
        _answer_pointer(home, peer, ask, read_to, watch)
        for ask in asks
        if ask.kind in POINTERS
        and not ask.closed
        and not answers.repeat_resent(home, [ask], requests.asks_of(home.ledger, subject))
    ]
    waits.append(_answer_rest(home, peer, requests.asks_of(home.ledger, subject), read_to, watch))
    return min(filter(None, waits), key=lambda wait: wait.seconds, default=None)


def _left(until: float, read_to: float) -> float:
    """The seconds until a wait is to be looked at again, or 0 if it is over."""
    if until <= read_to:
        return 0
    return left if (left := until - time.time()) > 0 else 1


def _answer_pointer(home: Home, peer: str, ask: Ask, read_to: float, watch: Watch) -> Unfinished | None:
    pointer = holdings.by_key(home, ask.key)
    if pointer is None or pointer.path is None:
        requests.close(home.ledger, [ask])
        return None
    wanted = fetching.wanted_by(pointer.instance)
    named = [held for want in wanted if (held := holdings.by_uid(home, want.uid)) and held.path]
    missing = [want for want in wanted if want.uid not in {held.instance.uid for held in named}]
    left = _left(ask.received + home.settings.node.wait_seconds, read_to)
    if missing and left and not ask.trouble:
        if time.time() - ask.fetched >= FETCH_AGAIN_SECONDS:
            fetching.order(home, peer, pointer.instance.patient, missing)
            requests.note_fetch(home.ledger, ask)
        return Unfinished("queued", "waiting for the images that it names", min(left, FETCH_AGAIN_SECONDS))

    composer = Composer(home, pointer, watch)
    if missing:
        composer.note(
            f"{len(missing)} of the {len(wanted)} images that the request names never reached Likecase. "
            f"Send the images to {home.settings.node.ask_ae_title} along with it."
        )
    return _reply(home, peer, [ask], [pointer], composer, named)


def _answer_rest(home: Home, peer: str, asks: Sequence[Ask], read_to: float, watch: Watch) -> Unfinished | None:
    """Images and reports. They are a request once the study is quiet, unless they came along with a pointer."""
    rest = [ask for ask in asks if ask.kind not in POINTERS and not ask.closed]
    if not rest:
        return None
    quiet, now = home.settings.node.quiet_seconds, time.time()
    pointers = [ask for ask in asks if ask.kind in POINTERS and (ask.closed or now) > rest[0].arrived - quiet]
    has_ct = any(ask.kind == "ct" for ask in rest)
    if pointers and not (has_ct and all(ask.kind == "drawing" for ask in pointers)):
        requests.close(home.ledger, rest)
        return None
    if left := _left(rest[-1].received + quiet, read_to):
        return Unfinished("queued", "waiting for the study to be quiet", left)
    if answers.repeat_resent(home, rest, asks):
        return None
    sent = [
        held for key in dict.fromkeys(ask.key for ask in rest) if (held := holdings.by_key(home, key)) and held.path
    ]
    if not sent:
        requests.close(home.ledger, rest)
        return None
    sent.sort(key=lambda held: (held.failed, held.instance.uid))
    return _reply(home, peer, rest, sent, Composer(home, sent[0], watch), sent)


def _reply(
    home: Home, peer: str, asks: Sequence[Ask], sent: Sequence[Held], composer: Composer, material: Sequence[Held]
) -> Unfinished | None:
    question = digest(peer, *sorted(held.instance.uid + held.digest for held in sent))
    if answers.repeat_recent(home, question, asks):
        return None

    def keep(answer: Answer) -> Unfinished | None:
        kept = answers.keep(home, peer, question, asks, answer, composer.sources, composer.asker)
        return None if kept else Unfinished("queued", "a case was erased while the answer was made", 1)

    if not (trouble := next((ask.trouble for ask in asks if ask.trouble), "")):
        try:
            return keep(composer.answer(material))
        except UnusableError as error:
            trouble = str(error)
    try:
        return keep(Answer(kind="notice", notes=(f"The request cannot be answered: {trouble}.",)))
    except UnusableError as error:
        log.warning("A request from %s cannot be answered, not even with the reason: %s", peer, error)
        requests.close(home.ledger, asks)
        return None
