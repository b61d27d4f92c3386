"""The console's pages with 1,000 and with 100,000 cases: `python -m benchmarks.console FOLDER`.

The libraries are synthetic and built without the encoder, so they show speed and nothing else.
"""

import multiprocessing
import sys
import time
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path

import numpy as np
import psutil
import requests

from likecase.cases import Box, Exam, Instance, Patient, Region
from likecase.console.accounts import Accounts
from likecase.console.process import serving_console
from likecase.demo import phantoms
from likecase.demo.hospital import free_ports
from likecase.kinds.mammography.features import pack_patch
from likecase.mammo import encoder
from likecase.mammo.patches import Patch
from likecase.pipeline.home import Home
from likecase.search.prepared import PreparedCase
from likecase.search.quantizer import CoarseQuantizer
from likecase.settings import Peer, Settings
from likecase.storage import feedback, history, instances, jobs
from likecase.storage.deliveries import Delivery
from likecase.storage.digests import digest
from likecase.storage.instances import StoredInstance

SIZES, BATCH, REPEATS = (1_000, 100_000), 1_000, 30
SHAPES, MARGINS = ("oval", "round", "irregular"), ("circumscribed", "obscured", "spiculated", "ill-defined")


def build(home: Home, size: int) -> None:
    """Nine regions to each exam. One region in four is a mass, and every mass and exam has a report."""
    random, engine = np.random.default_rng(0), home.engine
    patch = Patch(random.integers(90, 160, (32, 32), np.uint8), (1.0, -9.0))
    (encoding,) = encoder.encode([patch])
    length = len(encoding.lesion_vector)
    vectors = random.normal(size=(size, len(encoding.vector))).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    count, material, reports = CoarseQuantizer.cells_for(size), pack_patch(patch), list(phantoms.REPORTED.values())
    models = {"quantizer": vars(CoarseQuantizer.fit(vectors[:20_000], count))} if count > 1 else {}
    engine.regions.fit_image_models = lambda *_: models  # type: ignore[method-assign,assignment]
    engine.regions.described = lambda prepared, _: prepared  # type: ignore[method-assign,assignment]
    for first in range(0, size, BATCH):
        numbers = range(first, first + BATCH)
        features = {n: {"vector": vectors[n], "lesion_vector": vectors[n, :length]} for n in numbers if n % 10}
        engine.regions.update([PreparedCase(_region(n), "x", material, features[n], withheld=False) for n in features])
        exams = [Exam(id=f"E{n}", patient=Patient(f"P{n}"), report=reports[n // 10 % 6]) for n in numbers[::10]]
        engine.exams.update(list(map(PreparedCase, exams)))
        if not first:
            engine.regions.train()
            engine.exams.train()
    with home.database.transaction():
        for number in range(size):
            _record(home, number)


def _region(n: int) -> Region:
    known = {"id": f"R{n}", "patient": Patient(f"P{n}"), "box": Box(0, 0, 9, 9), "study_uid": f"1.{n}"}
    if n % 4 != 1:
        return Region(label="normal", **known)  # type: ignore[arg-type]
    shape, margins = SHAPES[n % 3], MARGINS[n // 4 % 4]
    report = f"There is a {shape} mass with {margins} margins."
    return Region(label="mass", shape=shape, margins=margins, report=report, **known)  # type: ignore[arg-type]


def _record(home: Home, n: int) -> None:
    """An object that asked, its answer and history, a job and feedback. One object and job in ten have failed."""
    database, key, patient, uid, failed, now = home.database, digest(n), f"P{n}", f"1.{n}", n % 10 == 9, time.time()
    instance = Instance(uid=uid, kind="mammogram", patient=Patient(patient), study_uid=uid, accession=f"A{n}")
    state = {"last_sent": n, "last_taught": n, "reason": "x" * failed, "failed": failed, "received": now}
    instances.put(
        database,
        StoredInstance(version=key, key=key, digest=key, instance=instance, path=Path(key), peer="PACS", **state),
    )
    hers = {"patient_id": patient, "peer": "PACS", "study_uid": uid}
    rows: dict[str, dict[str, object]] = {
        "receipts": {"arrival": key, "version": key, "peer": "PACS", "asks": 1, "received": now},
        "asks": {
            "arrival": key,
            "key": key,
            "version": key,
            "kind": "mammogram",
            "received": now,
            "closed": now,
            "answer": key,
        }
        | hers,
        "answers": {"id": key, "question": key, "content": key, "created": now, "voted": 1, "summary": "x", "cited": ""}
        | hers,
    }
    for table, row in rows.items():
        database.insert(table, **row)
    sent = Delivery(answer=key, file="1.dcm", peer="PACS", state="sent", since=now, due=now)
    database.insert("deliveries", **asdict(sent))
    history.add_for_answer(database, key, "answered", "x", "PACS")
    jobs.schedule(database, jobs.LearnPatient(patient))
    jobs.settle(
        database,
        jobs.Job(n + 1, jobs.LearnPatient(patient), 0, 0, 0),
        jobs.Failure("x") if failed else jobs.Retry("x", parked=True),
    )
    given = {"reference": "M-22222222", "user": "bench", "helpful": True, "rank": 1, "score": 0.5, "created": now}
    feedback.put(database, feedback.Feedback(query=key, box="1 1 1 1", **given))


class Client:
    def __init__(self, home: Home, address: str) -> None:
        accounts = Accounts(home.database)
        if not accounts.users():
            accounts.add("bench", "admin", "never used to log in")
        self._session, self._address = requests.Session(), address
        self._session.trust_env = False
        self._session.headers["Authorization"] = f"Bearer {accounts.new_token(accounts.require('bench'))}"
        with home.engine.regions.transaction() as transaction:
            self._reference = transaction.by_patient_id("P501")[0].reference

    def load(self, path: str, form: dict[str, str] | None) -> None:
        address = self._address + path.format(self._reference)
        status = self._session.request("POST" if form else "GET", address, data=form, timeout=300).status_code
        assert status == (503 if path == "/health" else 200)  # Only the console runs, not the node.

    def cost(self, path: str, form: dict[str, str] | None) -> float:
        """The console's processor seconds for one load, which other work on a shared computer disturbs least."""
        self.load(path, form)
        before = _spent()
        for _ in range(REPEATS):
            self.load(path, form)
        return (_spent() - before) / REPEATS


def _spent() -> float:
    return sum(sum(psutil.Process(child.pid).cpu_times()[:2]) for child in multiprocessing.active_children())


PAGES: dict[str, tuple[str, dict[str, str] | None]] = {
    "Status": ("/status", None),
    "Work, failed": ("/work", None),
    "Work, waiting": ("/work?state=waiting", None),
    "Peers": ("/peers", None),
    "Studies": ("/studies", None),
    "Images": ("/images", None),
    "A study, by accession number": ("/find", {"sought": "A501"}),
    "Cases": ("/cases", None),
    "Cases, filtered": ("/cases?label=mass&margin=spiculated", None),
    "Cases, a late page": ("/cases?before=100", None),
    "Exams, by finding": ("/cases?kind=exams&finding=pleural+effusion", None),
    "A case": ("/cases/{}", None),
    "Cases like this one": ("/cases/{}/similar", None),
    "Reports, by words": ("/reports", {"words": "spiculated mass, no effusion"}),
    "Feedback": ("/marks", None),
    "Health": ("/health", None),
    "Metrics": ("/metrics", None),
}


def main(folder: Path) -> None:
    with ExitStack() as stack:
        clients = []
        for size, port in zip(SIZES, free_ports(2), strict=True):
            (path := folder / f"console-{size}").mkdir(parents=True, exist_ok=True)
            home = Home(path, Settings(peers=(Peer(ae_title="PACS", host="127.0.0.1"),)).changed("console", port=port))
            if not home.database.run("SELECT 1 FROM marks LIMIT 1"):
                build(home, size)
            clients.append(Client(home, stack.enter_context(serving_console(home))))
        for client in clients:
            client.cost(*PAGES["Cases like this one"])  # Until both have loaded all that they need.
        print("| Page | 1,000 cases | 100,000 cases |\n|---|--:|--:|")
        for name, page in PAGES.items():
            costs = (f"{client.cost(*page) * 1000:.1f} ms" for client in clients)
            print(f"| {name} | {' | '.join(costs)} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
