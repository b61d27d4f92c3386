"""The running node: its listeners, and the loops that admit, learn, answer and deliver."""

import logging
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

from filelock import Timeout

from likecase.cases import Origin
from likecase.errors import StorageError
from likecase.kinds.registry import rules_name, training_due
from likecase.network.catch_up import catch_ups
from likecase.network.dimse.storage_scp import StorageScp
from likecase.pipeline import retention, watching
from likecase.pipeline.answering import delivery
from likecase.pipeline.home import Home
from likecase.pipeline.ingest import fetching
from likecase.pipeline.ingest.hl7_feed import receiving_hl7
from likecase.pipeline.jobs.clock_steps import ClockWatcher
from likecase.pipeline.jobs.memory import release_memory
from likecase.pipeline.jobs.scheduler import every
from likecase.pipeline.loops import Loops
from likecase.storage import contacts, deliveries, jobs, relearning, releases, requests
from likecase.storage.audit import AuditLog
from likecase.storage.database import Database
from likecase.storage.inbox import Inbox
from likecase.storage.jobs import TrainKind
from likecase.text.reading import Reader

log = logging.getLogger(__name__)

MAINTENANCE_SECONDS = 3600
TRIM_SECONDS = 5


@contextmanager
def serving(home: Home, stopped: Callable[[], bool] = lambda: False) -> Iterator[None]:
    """Run the node for the length of the block. Raises StorageError if one is already running on the home.

    Once `stopped` says so, it waits no longer for a command to hand its work over.
    """
    settings, database = home.settings, home.database
    with ExitStack() as stack:
        # `status` takes the lock for an instant to see whether it is free.
        if not _take(home, "serve", stack, 1):
            if not home.layout.is_locked("stand-in"):
                raise StorageError(f"another `likecase serve` is already running on {home.path}")
            with home.layout.lock("successor"):
                if not _await_lock(home, "serve", stack, stopped):
                    yield
                    return
        retention.remove_partial_files(home.layout)
        restart_quiet_periods(database, settings.node.quiet_seconds)
        home.layout.record_start(home.clock.now())

        refused = partial(_record_refusal, database, home.audit)
        receiver = StorageScp(settings, home.inbox, refused, partial(_record_release, database, home.inbox))
        receiver.start()
        stack.callback(receiver.stop)
        if settings.hl7:
            stack.enter_context(receiving_hl7(settings, settings.hl7, home.inbox, database, refused))
        log.info(
            "Listening on port %d as %s and %s", settings.node.port, settings.node.ae_title, settings.node.ask_ae_title
        )

        if not (_take(home, "work", stack) or _await_lock(home, "work", stack, stopped)):
            yield
            return
        loops = Loops(home, stack)
        loops.add_answering()
        loops.add_jobs("fetch", partial(fetching.fetch, database, home.inbox, settings))
        loops.add_worker("erase")
        deliveries.hurry(database)
        loops.scheduler.add_loop(partial(delivery.fail_unreachable, database, settings))
        loops.scheduler.add_loop(ClockWatcher(database).step)
        for peer in delivery.reachable_peers(settings):
            loops.scheduler.add_loop(partial(delivery.deliver, database, settings, peer))
            loops.scheduler.add_loop(every(watching.DOWN_SECONDS, partial(watching.watch, database, settings, peer)))
        for catch_up in catch_ups(settings):
            loops.scheduler.add_loop(every(catch_up.interval, catch_up.announce))
        loops.scheduler.add_loop(lambda: 0 if relearning.queue_some(database) else math.inf)
        interval = min(MAINTENANCE_SECONDS, settings.node.retention_days * 86_400)
        loops.scheduler.add_loop(every(interval, partial(_maintain, home)))
        loops.scheduler.add_loop(every(TRIM_SECONDS, release_memory))
        yield


@contextmanager
def standing_in(home: Home) -> Iterator[Callable[[], None]]:
    """Run the node for a command, unless one is running. Yields a function that lets a waiting `serve` take over."""
    with ExitStack() as stack:
        if not home.layout.is_served():
            stack.enter_context(serving(home))
            _take(home, "stand-in", stack, 1)

        def hand_over() -> None:
            if home.layout.is_locked("successor"):
                stack.close()

        yield hand_over


def drain(home: Home, progress: Callable[[int], None] = lambda left: None, *, learn: bool = True) -> None:
    """Return once the inbox is admitted and, with `learn`, learnt from. Unless a node is running, do that work too."""
    with ExitStack() as stack:
        loops, hurried_start, unread = None, None, set(home.inbox.names())
        while True:
            unread.intersection_update(home.inbox.names())
            left = len(unread)
            # A node that starts has every job wait anew.
            if learn and not left and hurried_start != (start := home.layout.last_start()):
                jobs.hurry(home.database, "learn")
                hurried_start = start
            if learn:
                left += jobs.count_due(home.database, "learn", "train", within=1)
            progress(left)
            if not left:
                return
            if home.layout.is_served():
                stack.close()  # The node takes over, as only it answers.
                loops = None
            elif loops is None and _take(home, "work", stack):
                loops = Loops(home, stack)
            time.sleep(0.1)


def _take(home: Home, lock: str, stack: ExitStack, seconds: float = 0) -> bool:
    """Hold one of the home's locks until `stack` closes. Returns False if another keeps it for so many seconds."""
    try:
        stack.enter_context(home.layout.lock(lock).acquire(timeout=seconds))
    except Timeout:
        return False
    return True


def _await_lock(home: Home, lock: str, stack: ExitStack, stopped: Callable[[], bool]) -> bool:
    """Take a lock once the command that has it lets go. Returns False if the node is stopped first."""
    log.info("Waiting for another command to hand its work over")
    while not _take(home, lock, stack, 0.2):
        if stopped():
            return False
    log.info("Took the work over")
    return True


def restart_quiet_periods(database: Database, quiet_seconds: float) -> None:
    """Start every wait anew. While the node was down nobody could send, so that silence shows no study to be whole."""
    with database.transaction():
        requests.restart_waits(database)
        jobs.restart_waits(database, "learn", quiet_seconds)
        for kind in ("train", "erase"):  # The clock may have been set back meanwhile.
            jobs.restart_waits(database, kind, 0)


def _record_refusal(database: Database, audit: AuditLog, reason: str) -> None:
    with suppress(OSError):  # On a full disk the sender must still get its status. The log has the refusal too.
        audit("refused", "", reason=reason)
    with suppress(StorageError):
        contacts.record_refusal(database, reason)
        database.close()  # Each caller has a thread of its own.


def _record_release(database: Database, inbox: Inbox, peer: str, uids: Sequence[str]) -> None:
    try:
        releases.add(database, peer, uids)
    except StorageError as error:
        log.warning("A request from %s waits for its study to be quiet, because %s", peer, error)
    finally:
        database.close()  # Each association has a thread of its own.
    inbox.on_arrival(Origin(peer, asks=True))


def _maintain(home: Home) -> None:
    retention.expire(home.database, home.store, home.settings.node.retention_days)
    terminology = Reader(home.settings.text.terminologies).name
    if patients := relearning.adopt(home.database, rules_name(terminology)):
        log.info("The rules for reading reports have changed: learning again from %d patients", patients)
    for kind in training_due(home.store, home.settings, terminology):
        jobs.schedule(home.database, TrainKind(kind))
