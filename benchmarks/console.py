"""The console's pages with 1,000 and with 100,000 cases: `python -m benchmarks.console FOLDER`.

The libraries are synthetic and built without the encoder, so they show speed and nothing else.
"""

import multiprocessing
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import msgspec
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
from likecase.storage.digests import digest

SIZES, BATCH, REPEATS = (1_000, 100_000), 1_000, 50
SHAPES, MARGINS = ("oval", "round", "irregular"), ("circumscribed", "obscured", "spiculated", "ill-defined")


def build(home: Home, size: int) -> None:
    """Nine regions to each exam. One region in four is a mass, and every mass and exam has a report."""
    random, engine = np.random.default_rng(0), home.engine
    patch = Patch(random.integers(90, 160, (32, 32), np.uint8), (1.0, -9.0))
    vectors = random.normal(size=(size, len(encoder.encode([patch])[0].vector))).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    count, material, reports = CoarseQuantizer.cells_for(size), pack_patch(patch), list(phantoms.REPORTED.values())
    models = {"cells": vars(CoarseQuantizer.fit(vectors[:20_000], count))} if count > 1 else {}
    engine.regions.fit_image_models = lambda *_: models  # type: ignore[method-assign,assignment]
    for first in range(0, size, BATCH):
        numbers = range(first, first + BATCH)
        engine.regions.update(
            [PreparedCase(_region(n), "x", material, {"vector": vectors[n]}) for n in numbers if n % 10]
        )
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
    """An object, a job, an answer, a delivery and a mark. Of the first two, one in ten has failed."""
    key, patient, uid, failed, now = digest(n), f"P{n}", f"1.{n}", n % 10 == 9, time.time()
    facts = msgspec.msgpack.encode(Instance(uid=uid, kind="mammogram", patient=Patient(patient), study_uid=uid))
    rows = {
        "instances": (
            key,
            key,
            key,
            "mammogram",
            patient,
            "",
            uid,
            f"A{n}",
            "PACS",
            now,
            "x" * failed,
            failed,
            facts,
            None,
        ),
        "jobs": (None, "learn", patient, patient, "failed" if failed else "parked", now, 0, 0, "x"),
        "answers": (key, key, key, "PACS", patient, uid, now, 1, "x", ""),
        "deliveries": (key, "1.dcm", "PACS", "sent", now, now, 0, ""),
        "marks": (key, "1 1 1 1", "M-22222222", "bench", 1, 1, 0.5, now),
    }
    for table, values in rows.items():
        home.database.run(f"INSERT INTO {table} VALUES ({', '.join('?' * len(values))})", *values)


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
        self._session.request("POST" if form else "GET", address, data=form, timeout=300).raise_for_status()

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
    "Reports, by words": ("/reports", {"words": "spiculated mass"}),
    "Feedback": ("/marks", None),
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
