"""What asks is admitted before what teaches."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from likecase.cases import Origin
from likecase.pipeline.ingest.batching import BATCH_BETWEEN_QUESTIONS, IntakeBatcher
from likecase.pipeline.jobs.precedence import Precedence
from likecase.pipeline.jobs.worker import Worker
from likecase.settings import Limits
from likecase.storage.digests import digest
from likecase.storage.inbox import Arrival, Inbox
from likecase.storage.jobs import GAVE_WAY
from tests.support.node import arrive
from tests.support.peers import wait_until


class Intake:
    """Notes each batch. `meanwhile` runs within those that teach."""

    def __init__(self, folder):
        self.inbox, self.batches, self.uids, self.meanwhile = Inbox(folder, folder, 0), [], {}, lambda: None
        self.batcher = IntakeBatcher(self.inbox, self.admit, self.interrupt, print, Precedence(), threading.Event())
        self.batcher.step()

    def receive(self, uid, *, asks=False, suffix=".dcm"):
        self.uids[digest(uid)] = uid
        arrive(self.inbox, b"", uid, Origin("PACS", asks), suffix)

    def interrupt(self):
        self.interrupted = True

    def admit(self, names, refusal):
        self.interrupted = False
        if not Arrival.named(names[0]).origin.asks:
            self.meanwhile()
        if self.interrupted:
            return GAVE_WAY
        self.batches.append([self.uids[Arrival.named(name).key] for name in names])
        for name in names:
            (self.inbox.folder / name).unlink()
        return None


@pytest.mark.parametrize(
    ("earlier", "suffix", "batches"),
    [
        ("image", ".dcm", [["asked"], ["image"]]),
        ("merge", ".hl7", [["merge", "asked"]]),
        ("asked", ".dcm", [["asked"] * 2]),
    ],
)
def test_a_question_passes_images_but_no_message_and_no_copy_of_itself(tmp_path, earlier, suffix, batches):
    intake = Intake(tmp_path)
    intake.receive(earlier, suffix=suffix)
    intake.receive("asked", asks=True)
    for _ in batches:
        intake.batcher.step()
    assert intake.batches == batches


def test_questions_interrupt_a_batch_but_cannot_stop_the_learning(tmp_path):
    intake, taught = Intake(tmp_path), [f"image {number}" for number in range(BATCH_BETWEEN_QUESTIONS + 2)]
    for uid in taught:
        intake.receive(uid)
    intake.meanwhile = lambda: intake.receive("asked", asks=True)
    for _ in range(7):
        intake.batcher.step()
    assert intake.batches == [["asked"], taught[:-2], ["asked"], ["asked"], taught[-2:]]


def open_files(context, heartbeat, count, begun):
    for _ in range(count):
        with heartbeat(["file"]):
            begun.touch()
            time.sleep(0.01)
    return count


def test_an_interrupt_ends_a_workers_call_and_spares_the_next(tmp_path):
    worker = Worker("test", Limits(), dict)
    with ThreadPoolExecutor() as pool:
        call = pool.submit(worker.attempt, open_files, 6000, tmp_path / "begun")
        wait_until((tmp_path / "begun").exists, 120)
        worker.interrupt()
        assert call.result() == GAVE_WAY
    worker.interrupt()
    assert worker.attempt(open_files, 2, tmp_path / "begun") == 2
    worker.close()
