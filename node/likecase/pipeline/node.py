"""The running node: listeners, crew and outbox."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

from filelock import Timeout

from likecase.errors import StorageError
from likecase.library.shelf import open_shelf
from likecase.library.store import KINDS
from likecase.network.dimse.storage_scp import StorageScp
from likecase.network.hl7.listener import Hl7Listener
from likecase.pipeline import fetching, jobs, outbox, requests, upkeep
from likecase.pipeline.crew import Crew
from likecase.pipeline.home import Home

log = logging.getLogger(__name__)

UPKEEP_SECONDS = 3600


@contextmanager
def serving(home: Home) -> Iterator[None]:
    """Run the node for the length of the block."""
    settings = home.settings
    with ExitStack() as stack:
        try:
            # `status` takes the lock for an instant to see whether it is free.
            stack.enter_context(home.lock("serve").acquire(timeout=1))
        except Timeout:
            raise StorageError(f"another `likecase serve` is already running on {home.path}") from None
        for partial_file in home.scratch.glob("*.part"):
            with suppress(FileNotFoundError):  # An import may be at work there.
                if partial_file.stat().st_mtime < time.time() - 5:
                    partial_file.unlink()
        home.note_start()
        _restart_quiet_periods(home)

        receiver = StorageScp(settings, home.inbox, refused=partial(_audit_refusal, home))
        receiver.start()
        stack.callback(receiver.stop)
        if settings.hl7:
            listener = Hl7Listener(settings, home.inbox)
            listener.start()
            stack.callback(listener.stop)
        log.info(
            "Listening on port %d as %s and %s", settings.node.port, settings.node.ae_title, settings.node.ask_ae_title
        )

        stack.enter_context(home.lock("work"))
        crew = Crew(home)
        stack.callback(crew.stop)
        crew.start()
        crew.add_workers("answer", warm=True)
        crew.add_jobs("fetch", partial(fetching.fetch, home))
        for peer in outbox.open_destinations(home):
            crew.add_lane(partial(outbox.deliver, home, peer))
        crew.add_lane(_every(min(UPKEEP_SECONDS, settings.node.retention_days * 86_400), partial(_keep_up, home)))
        yield


def _audit_refusal(home: Home, reason: str) -> None:
    with suppress(OSError):  # On a full disk the sender must still get its status. The log has the refusal too.
        home.audit("refused", "", reason=reason)


def _restart_quiet_periods(home: Home) -> None:
    """While the node was down nobody could send, so that silence does not show that a study is complete."""
    now = time.time()
    with home.ledger.transaction():
        waiting = home.ledger.run("UPDATE asks SET received = ? WHERE closed IS NULL RETURNING patient_id", now)
        for patient_id in {row[0] for row in waiting}:
            requests.wake_waiting(home.ledger, patient_id)
        sql = "UPDATE jobs SET due = ? WHERE kind = 'learn' AND state = 'queued'"
        home.ledger.run(sql, now + home.settings.node.quiet_seconds)


def _keep_up(home: Home) -> None:
    upkeep.expire(home)
    for kind in KINDS:
        with open_shelf(home.store, kind) as shelf:
            if shelf.state.recipe:
                jobs.schedule(home.ledger, "train", kind)


def _every(seconds: float, work: Callable[[], None]) -> Callable[[], float]:
    due = 0.0

    def step() -> float:
        nonlocal due
        if time.time() >= due:
            work()
            due = time.time() + seconds
        return due - time.time()

    return step


def work_off(home: Home, progress: Callable[[int], None] = lambda left: None, *, learn: bool = True) -> None:
    """Return when the inbox is admitted and learnt from, by the running node or else by a crew of our own."""
    with ExitStack() as stack:
        crew, hurried, unread = None, False, set(home.inbox.names())
        while True:
            unread.intersection_update(home.inbox.names())
            left = len(unread)
            if learn and not left and not hurried:
                home.ledger.run("UPDATE jobs SET due = 0 WHERE kind = 'learn' AND state = 'queued' AND reason = ''")
                hurried = True
            if learn:
                sql = "SELECT count(*) FROM jobs WHERE kind IN ('learn', 'train') AND state = 'queued' AND due < ?"
                left += home.ledger.value(sql, time.time() + 1)
            progress(left)
            if not left:
                return
            if crew is None:
                with suppress(Timeout):
                    stack.enter_context(home.lock("work").acquire(timeout=0))
                    crew = Crew(home)
                    stack.callback(crew.stop)
                    crew.start()
            time.sleep(0.1)
