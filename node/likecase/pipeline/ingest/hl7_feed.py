"""Runs the HL7 listener, with a worker that parses its messages and a count of what became of them."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from likecase.errors import StorageError
from likecase.network.hl7.listener import Hl7Listener
from likecase.network.hl7.messages import Outcome, Verdict, examine
from likecase.network.spool import Spool
from likecase.pipeline.jobs.heartbeat import Heartbeat
from likecase.pipeline.jobs.outcomes import Crash
from likecase.pipeline.jobs.worker import Worker
from likecase.settings import Hl7Settings, Settings
from likecase.storage import hl7_outcomes
from likecase.storage.database import Database
from likecase.storage.jobs import Retry

log = logging.getLogger(__name__)


@contextmanager
def receiving_hl7(
    settings: Settings, hl7: Hl7Settings, inbox: Spool, database: Database, refused: Callable[[str], None]
) -> Iterator[None]:
    """Keep the HL7 port open for the length of the block."""
    worker = Worker("hl7", settings.limits, partial(Hl7Settings, **dict(hl7)))
    listener = Hl7Listener(settings, inbox, partial(_examine_in, worker), partial(_count, database), refused)
    with ExitStack() as stack:
        stack.callback(worker.kill)
        listener.start()
        stack.callback(listener.stop)
        worker.start()
        yield


def _examine_in(worker: Worker[Hl7Settings], path: Path) -> Verdict:
    result = worker.attempt(_examine, path)
    if isinstance(result, Retry):
        return Verdict(Outcome.REJECTED, result.reason)
    if isinstance(result, Crash):
        return Verdict(Outcome.ERROR, result.reason)
    return result


def _examine(settings: Hl7Settings, heartbeat: Heartbeat, path: Path) -> Verdict:
    return examine(path, settings)


def _count(database: Database, outcome: Outcome) -> None:
    try:
        hl7_outcomes.add(database, outcome)
    except StorageError as error:  # On a full disk the sender must still get its acknowledgement.
        log.warning("An HL7 message was not counted: %s.", error)
