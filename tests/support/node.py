"""A home to test with: run as the real `likecase serve`, or stepped through in this process."""

import io
import json
import signal
import subprocess
import sys
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import NamedTemporaryFile

import pytest
from pydicom import dcmread

from likecase.cases import Origin, Patient
from likecase.clock import Clock
from likecase.demo import objects, phantoms
from likecase.dicom.writing.answers import read_lines
from likecase.pipeline import handlers, retention
from likecase.pipeline.erasure import Eraser
from likecase.pipeline.home import Home
from likecase.pipeline.jobs.dispatcher import Dispatcher
from likecase.pipeline.jobs.heartbeat import no_heartbeat
from likecase.pipeline.node import drain
from tests.support.peers import HOST, free_port, is_listening, wait_until

COMMAND = [sys.executable, "-m", "likecase"]


class AdjustableClock(Clock):
    """The system's clock, which a test can move."""

    offset = 0

    def advance(self, seconds):
        self.offset += round(seconds * 1e9)

    def nanoseconds(self):
        return super().nanoseconds() + self.offset


def likecase(home, *arguments, check=True):
    """Runs the command line, and returns the finished process."""
    command = [*COMMAND, *(["--home", str(home)] if home else []), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=900)
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def json_lines(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def make_home(path, pacs_port=None, *, peers=None, **sections):
    """A home on loopback with a short quiet period. Each keyword is a section of the settings."""
    sections["node"] = {"host": HOST, "port": free_port(), "quiet_seconds": 0.5, **sections.get("node", {})}
    sections.setdefault("console", {"enabled": False})
    sections["limits"] = {"free_disk_mb": 10, **sections.get("limits", {})}
    peers = peers or [{"ae_title": "PACS", "host": HOST, "port": pacs_port or free_port(), "fetch": "none"}]
    tables = [*((f"[{name}]", values) for name, values in sections.items()), *(("[[peers]]", peer) for peer in peers)]
    lines = [line for head, values in tables for line in (head, *(f"{k} = {json.dumps(v)}" for k, v in values.items()))]
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    (path / "likecase.toml").write_text("\n".join(lines))
    home = Home(path, clock=AdjustableClock())
    home.open()
    return home


def start(home):
    """Starts `likecase serve` in a process group of its own. Its log is serve.log, beside the home."""
    home.clock.offset = 0  # The node has the system's clock.
    with log_of(home).open("ab") as log:
        process = subprocess.Popen([*COMMAND, "--home", home.path, "serve"], stdout=log, stderr=log, process_group=0)
    wait_until(lambda: process.poll() is not None or is_listening(home.settings.node.port), 120)
    assert process.poll() is None, log_of(home).read_text()
    return process


def log_of(home):
    return home.path.parent / "serve.log"


@contextmanager
def served(home):
    process = start(home)
    try:
        yield process
    finally:
        process.send_signal(signal.SIGTERM)
        try:
            process.wait(60)
        finally:
            process.kill()


def await_idle(home, seconds=400):
    wait_until(lambda: not home.status.pending(), seconds)


def encoded(dataset):
    buffer = io.BytesIO()
    dataset.save_as(buffer, enforce_file_format=True)
    return buffer.getvalue()


def saved(folder, datasets):
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{dataset.SOPInstanceUID}.dcm" for dataset in datasets]
    for dataset, path in zip(datasets, paths, strict=True):
        path.write_bytes(encoded(dataset))
    return paths


def arrive(inbox, raw, uid, origin, suffix=".dcm"):
    """Puts bytes into the inbox, as the network would."""
    with NamedTemporaryFile(dir=inbox.scratch, suffix=".part", delete=False) as file:
        file.write(raw)
    inbox.keep(Path(file.name), uid, origin, suffix)


def receive(home, datasets, *, asks=False, peer="PACS"):
    """Puts objects in the inbox, as the receiver would."""
    for dataset in datasets:
        arrive(home.inbox, encoded(dataset), dataset.SOPInstanceUID, Origin(peer, asks))


def admit(home, names=None):
    handlers.admit(home, no_heartbeat, home.inbox.names() if names is None else names)


def work(home, *, minutes=2, kinds=("learn", "answer")):
    """Admits the inbox, lets `minutes` pass, and runs the jobs that are due, all in this process."""

    def run(job):
        try:
            return handlers.run_job(home, no_heartbeat, job.subject)
        except Exception as error:  # The dispatcher would take it for a crash, and go on.
            raise pytest.fail.Exception(repr(error)) from error

    admit(home)
    home.clock.advance(minutes * 60)
    dispatcher = Dispatcher(home.database)
    for kind in kinds:
        assert any(dispatcher.run_next(kind, run) > 0 for _ in range(1000))


def _admit_unless_served(home):
    drain(home, learn=False) if home.layout.is_served() else admit(home)


def expire(home):
    """Lets retention pass."""
    home.clock.advance((home.settings.node.retention_days + 1) * 86_400)
    retention.expire(home.database, home.store, home.settings.node.retention_days)


def records(home, kind="regions"):
    with home.store.transaction(kind) as stored:
        return sorted(stored.records(), key=lambda record: record.case.id)


def files_holding(home, *secrets):
    """The names of the home's files in which any of these texts stands."""
    files = (path for path in home.path.rglob("*") if path.is_file() and not path.name.endswith(("-shm", "lock.mdb")))
    # Closing a file that SQLite has open would drop this process's locks on it, so another process reads.
    command = ["grep", "-laF", *(part for secret in secrets for part in ("-e", secret)), *files]
    return [Path(line).name for line in subprocess.run(command, capture_output=True, text=True).stdout.splitlines()]


def eraser(home):
    return Eraser(
        home.database, home.engine, home.audit, partial(_admit_unless_served, home), relearn=home.learner().relearn
    )


def teach(home, *datasets):
    receive(home, datasets)
    work(home)


def ask(home, *datasets, minutes=2):
    """The objects of the answers that these objects bring about."""
    earlier = set(home.layout.answers.iterdir())
    receive(home, datasets, asks=True)
    work(home, minutes=minutes)
    return [
        dcmread(path) for folder in set(home.layout.answers.iterdir()) - earlier for path in sorted(folder.iterdir())
    ]


def is_list(dataset):
    return dataset.Modality == "SR" and dataset.ConceptNameCodeSequence[0].CodeValue not in ("126000", "111036")


def list_text(answer):
    """The text of the one list SR among an answer's objects."""
    (listed,) = filter(is_list, answer)
    return "\n".join(read_lines(listed))


def cases(home, kind="regions"):
    with home.engine.indexes[kind].transaction() as transaction:
        return sorted((record.case for record in transaction.records()), key=lambda case: case.id)


def study(name, /, issuer="", **more):
    return objects.Study(Patient(name, issuer), **{"name": f"Name^Of{name}", "accession": f"ACC-{name}", **more})


def mammogram(of, seed=0, *, mass=True, side="L", view="CC"):
    """A phantom, and its DICOM object in the study `of`."""
    phantom = phantoms.mammogram(seed, mass=mass)
    return phantom, objects.mammogram(of, phantom.image, side, view)


def labelled_studies(count, first=0):
    """For each of `count` patients an image and drawings: a mass for every other one, and two normal regions."""
    for seed in range(first, first + count):
        phantom, image = mammogram(study(f"P{seed}"), seed, mass=seed % 2 == 0)
        yield image
        yield objects.drawing(image, phantom.normals[:2], "normal")
        if phantom.mass:
            yield objects.drawing(image, [phantom.mass], "mass")
