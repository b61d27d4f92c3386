"""kill -9, at random moments of each kind of work."""

import os
import random
import signal
import subprocess
import threading
import time
from collections import Counter, deque
from contextlib import suppress
from pathlib import Path

import pytest

from likecase.demo import objects, phantoms
from likecase.library.tables import number_key
from likecase.storage import counts, instances, jobs
from tests.faults.rig import PATIENCE, body, drawn, lists_by_study, phantom, processes, quiet_home, sending
from tests.support.node import COMMAND, await_idle, cases, encoded, log_of, start, study, teach
from tests.support.operations import verify
from tests.support.peers import stand_in_pacs, wait_until

WORKERS = {"receiving": "intake", "indexing": "learn", "training": "train", "switching": "train", "answering": "answer"}
QUICK = [
    ("receiving", "group"),
    ("receiving", "worker"),
    ("indexing", "worker"),
    ("training", "worker"),
    ("switching", "group"),
    ("answering", "worker"),
    ("sending", "node"),
    ("receiving", "node"),
]
ROUND = {
    "node or group": {
        "starting": 2,
        "receiving": 7,
        **dict.fromkeys(["indexing", "training", "switching", "answering", "sending"], 1),
    },
    "worker": {"receiving": 10, "indexing": 8, "training": 2, "switching": 2, "answering": 4},
}
"""40 kills in one home. A whole node takes longest to come back, so it is killed less often."""
ROUNDS = 5


class Ordeal:
    """A node with a sender that resends what was not acknowledged, and a PACS that takes the answers."""

    def __init__(self, home, rng):
        self.home, self.rng = home, rng
        self.lessons, self.questions, self.acknowledged = [], [], []
        self.unsent = deque()
        self.storing = threading.Event()
        self.node = None

    def add_work(self):
        seed = len(self.questions)
        hers, asker = study(f"P{seed}"), study(f"ASKER{seed}")
        image, mass = drawn(hers, seed % 8)
        lesson = [image, mass, objects.drawing(image, phantom(seed % 8).normals[:2], "normal")]
        lesson.append(objects.report(hers, "There is an oval mass in the left breast. BI-RADS 4."))
        if seed == 1:
            negative, chest, (volume, text) = study("NEGATIVE"), study("CHEST"), phantoms.chest(0)
            lesson += [objects.mammogram(negative, phantom(0, False).image), objects.report(negative, "BI-RADS 1.")]
            lesson += [*objects.ct_series(chest, volume), objects.report(chest, text)]
        self.rng.shuffle(lesson)
        # The drawing goes first, as its image alone would be a request too if the node stayed down for long.
        image, drawing = drawn(asker, 9, None)
        question = self.rng.choice([[drawing, image]] * 2 + [[image], [objects.report(asker, "An oval mass.")]])
        self.lessons += lesson
        self.questions.append(asker.uid)
        self.unsent += [*((one, False) for one in lesson), *((one, True) for one in question)]

    def send(self):
        with suppress(OSError):
            while self.unsent:
                with sending(self.home, asks=(asks := self.unsent[0][1])) as store:
                    while self.unsent and self.unsent[0][1] == asks:
                        dataset = self.unsent[0][0]
                        assert store(dataset.SOPInstanceUID, body(encoded(dataset))) == 0
                        self.acknowledged.append(self.unsent.popleft()[0])

    def ensure_running(self):
        if self.node is None:
            self.node = start(self.home)
        assert self.node.poll() is None, log_of(self.home).read_text()

    def strike(self, moment, victim):
        """Returns whether the kill met the moment, rather than the idleness after it."""
        self.add_work()
        self.ensure_running()
        has_come, within = self.sign_of(moment)
        sender = threading.Thread(target=self.send)
        sender.start()
        deadline = time.monotonic() + PATIENCE
        while not (met := has_come()) and (self.unsent or self.home.status.pending()):
            assert time.monotonic() < deadline, self.home.status.problems()
            time.sleep(0.002 if moment == "receiving" else 0.01)
        time.sleep(self.rng.uniform(0, within))
        if victim == "worker":
            workers = wait_until(lambda: [one for one in processes(self.node.pid) if one.is_worker], PATIENCE)
            busy = [one for one in workers if one.name == WORKERS[moment]]
            with suppress(ProcessLookupError):
                os.kill(self.rng.choice(busy or workers).pid, signal.SIGKILL)
        else:
            self.kill(os.killpg if victim == "group" else os.kill)
        sender.join()
        if moment == "receiving" and victim != "worker" and self.acknowledged and self.rng.random() < 0.5:
            # The last response was lost on its way.
            last = self.acknowledged[-1]
            self.unsent.appendleft((last, last.StudyInstanceUID in self.questions))
        return bool(met)

    def kill(self, how=os.killpg):
        node, self.node = self.node, None
        how(node.pid, signal.SIGKILL)
        node.wait()
        wait_until(lambda: not processes(node.pid), PATIENCE)

    def sign_of(self, moment):
        """A test for the start of a kind of work, and the seconds after it within which to kill."""
        if moment == "starting":
            return lambda: True, 1
        if moment == "receiving":
            count = len(self.acknowledged) + self.rng.randrange(len(self.unsent))
            return lambda: len(self.acknowledged) >= count, 0.01
        if moment == "indexing":
            due = "SELECT 1 FROM jobs WHERE kind = 'learn' AND state = 'queued' AND due < ?"
            return lambda: self.has_worker(moment) and self.home.database.run(due, time.time()), 0.1
        if moment == "answering":
            earlier = set(self.home.layout.answers.iterdir())
            return lambda: set(self.home.layout.answers.iterdir()) - earlier, 0.02
        if moment == "sending":
            self.storing.clear()
            return self.storing.is_set, 0.02
        return self.sign_of_training(moment)

    def sign_of_training(self, moment):
        def state():
            with self.home.store.transaction("regions") as transaction:
                return transaction.state, transaction.tables["models"].keys_under(
                    number_key(transaction.state.generation + 1)
                )

        self.send()
        wait_until(lambda: state()[0].count(), PATIENCE)
        with self.home.store.transaction("regions", write=True) as transaction:
            transaction.update_state(index_config=transaction.state.index_config | {"outdated": "yes"})
        jobs.schedule(self.home.database, jobs.TrainKind("regions"))
        if moment == "training":
            lock = self.home.store.folder / "regions.training"
            return lambda: lock.exists() and f":{lock.stat().st_ino} " in Path("/proc/locks").read_text(), 0.2
        # The new generation's models are stored, and its indexes are about to replace the live ones.
        return lambda: state()[1], 0.1

    def has_worker(self, moment):
        """One that has loaded its libraries, and so is at work if there is any."""
        found = processes(self.node.pid)
        return any(one.name == WORKERS[moment] and one.megabytes > 80 for one in found)


def random_round(rng):
    kills = [
        (moment, rng.choice(victims.split(" or ")))
        for victims, moments in ROUND.items()
        for moment in Counter(moments).elements()
    ]
    return rng.sample(kills, len(kills))


def kill_the_first_start(home, rng):
    """While the library and the ledger are being made."""
    first = home.path.with_name("first")
    first.mkdir()
    (first / "likecase.toml").write_bytes((home.path / "likecase.toml").read_bytes())
    with subprocess.Popen([*COMMAND, "--home", first, "serve"], process_group=0) as node:
        sign = first / rng.choice(["library", "ledger.sqlite"])
        while node.poll() is None and not sign.exists():
            time.sleep(0.0005)
        os.killpg(node.pid, signal.SIGKILL)
    return type(home)(first)


def survive(folder, kills, rng):
    def on_store(event):
        ordeal.storing.set()
        time.sleep(0.01)
        return 0

    with stand_in_pacs(on_store=on_store) as pacs:
        undisturbed = quiet_home(folder / "undisturbed", pacs.port, node={"quiet_seconds": 0.2})
        ordeal = Ordeal(home := kill_the_first_start(undisturbed, rng), rng)
        try:
            met = Counter(kill for kill in kills if ordeal.strike(*kill))
            ordeal.ensure_running()
            ordeal.send()
            await_idle(home, PATIENCE)
        finally:
            if ordeal.node:
                ordeal.kill(os.kill)

    assert not ordeal.unsent
    assert home.status.problems()["failed"] == []
    for dataset in ordeal.acknowledged:
        assert body(instances.by_uid(home.database, dataset.SOPInstanceUID).path.read_bytes()) == body(encoded(dataset))
    answers = lists_by_study(pacs)
    assert {uid: len(found) for uid, found in answers.items()} == dict.fromkeys(ordeal.questions, 1)
    assert len({one.SOPInstanceUID for one in pacs.stored}) == counts.total(home.database, "deliveries", "sent")
    teach(undisturbed, *ordeal.lessons)
    for kind in ("regions", "exams"):
        assert cases(home, kind) == cases(undisturbed, kind) != []
    assert verify(home) == []
    return met + Counter(instances=len(ordeal.acknowledged), requests=len(answers), cases=len(cases(home)))


@pytest.mark.timeout(7200)
def test_kills_lose_nothing_and_answer_nothing_twice(tmp_path, long, monkeypatch):
    rng, totals = random.Random(0), Counter()
    if long:  # The first kills then meet numba compiling.
        monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "numba"))
    rounds = [random_round(rng) for _ in range(ROUNDS)] if long else [QUICK]
    for number, kills in enumerate(rounds):
        totals += survive(tmp_path / str(number), kills, rng)
        print(f"After {(number + 1) * len(kills)} kills:", dict(totals), flush=True)
