"""Admits what lies in the inbox: reads each object's facts, records them, and schedules the work that follows."""

import hashlib
import logging
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from likecase.cases import Instance, Merge, Patient, Report
from likecase.dicom.reading.instances import read_damaged, read_instance
from likecase.errors import UnusableError
from likecase.network.hl7.messages import read_message
from likecase.pipeline import holdings, identities, jobs, requests
from likecase.pipeline.disk import sync
from likecase.pipeline.home import Home
from likecase.pipeline.inbox import Arrival, digest, study_tag
from likecase.settings import Hl7Settings

log = logging.getLogger(__name__)

ANOTHER_PATIENTS_UID = "its SOP Instance UID belongs to an object of another patient"
_NOBODY = Instance(uid="", kind="unused", patient=Patient(""), study_uid="")


@dataclass(frozen=True)
class _Read:
    arrival: Arrival
    content: Instance | Merge
    digest: str = ""
    failed: bool = False


def admit(home: Home, names: Sequence[str], watch: jobs.Watch, refusal: str = "") -> None:
    """With a `refusal`, the files are set aside for that reason, and only their patient and study are read."""
    names = [name for name in names if (home.inbox.folder / name).exists()]
    reads = []
    for name in names:
        with watch([name]):
            reads += _read(home, Arrival.named(name), refusal)
    _commit(home, names, reads)


def admit_unread(home: Home, name: str, reason: str) -> None:
    """Set aside a file that is not safe to open."""
    if (home.inbox.folder / name).exists():
        _commit(home, [name], [_Read(Arrival.named(name), replace(_NOBODY, reason=reason), failed=True)])


def _read(home: Home, arrival: Arrival, refusal: str) -> list[_Read]:
    path = home.inbox.folder / arrival.name
    peer = home.settings.peer(arrival.origin.peer)
    overrides = {"issuer": peer.issuer, "character_set": peer.character_set} if peer else {}
    if not refusal:
        try:
            if arrival.suffix == ".hl7":
                events = read_message(path.read_bytes(), home.settings.hl7 or Hl7Settings(hosts=("",)))
                return [_Read(arrival, _as_instance(one) if isinstance(one, Report) else one) for one in events]
            return [_Read(arrival, read_instance(path, home.settings.labels, **overrides), _content_digest(path))]
        except UnusableError as error:
            refusal = str(error)
    salvaged = _NOBODY
    with suppress(UnusableError):
        salvaged = read_damaged(path, **overrides)
    return [_Read(arrival, replace(salvaged, reason=refusal), _content_digest(path), failed=True)]


def _as_instance(report: Report) -> Instance:
    return Instance(
        uid=report.id,
        kind="report",
        patient=report.patient,
        study_uid=report.study_uid,
        accession=report.accession,
        created=report.issued,
        report=report,
    )


def _content_digest(path: Path) -> str:
    """Of the data set alone, as the file meta differs from sender to sender (PS3.10 7.1)."""
    with path.open("rb") as file:
        head = file.read(144)
        file.seek(144 + int.from_bytes(head[140:], "little") if head[132:136] == b"\2\0\0\0" else 0)
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def _commit(home: Home, names: Sequence[str], reads: Sequence[_Read]) -> None:
    """A file leaves the inbox only once its second name and its row are on disk, so a crash only repeats work."""
    for name in names:
        with suppress(FileExistsError):
            (home.held / name).hardlink_to(home.inbox.folder / name)
    sync(home.held)
    superseded = set(names)
    sent: Counter[tuple[str, bool, str]] = Counter()
    with home.ledger.transaction():
        for read in reads:
            if isinstance(read.content, Merge):
                identities.merge(home.ledger, read.content)
                home.audit("merged", read.arrival.origin.peer)
                continue
            instance = replace(read.content, patient=identities.current(home.ledger, read.content.patient))
            superseded.add(_record(home, read, instance))
            sent[read.arrival.origin.peer, read.arrival.origin.asks, instance.study_uid] += 1
        kept = {
            name for name in superseded if not name or home.ledger.run("SELECT 1 FROM instances WHERE file = ?", name)
        }
    for (peer, asks, study_uid), count in sent.items():
        home.audit("asked" if asks else "sent", peer or "import", study=study_tag(study_uid), objects=count)
    for name in superseded - kept:
        (home.held / name).unlink(missing_ok=True)
    for name in names:
        (home.inbox.folder / name).unlink()
    sync(home.inbox.folder)


def _record(home: Home, read: _Read, instance: Instance) -> str:
    """Returns the name of the file that this one replaces, if any."""
    arrival, failed = read.arrival, read.failed
    is_message = arrival.suffix == ".hl7" and not failed
    key = digest(instance.uid) if is_message else arrival.key
    old = holdings.by_key(home, key)
    if old and not _may_replace(old, instance.patient, failed=failed):
        key, failed = digest(key, read.digest), True
        instance = replace(instance, kind="unused", reason=instance.reason if read.failed else ANOTHER_PATIENTS_UID)
        old = holdings.by_key(home, key)
    patient = instance.patient
    if old and old.instance.patient.may_be(patient) and not patient.issuer:
        patient = old.instance.patient
    lesson = None if failed else (old and old.lesson) if arrival.origin.asks else instance
    # A file that `retry` brings back may now be read as another object than before.
    home.ledger.run("DELETE FROM instances WHERE file = ? AND key != ?", arrival.name, key)
    home.ledger.run(
        "REPLACE INTO instances VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        *(key, "" if is_message else arrival.name, read.digest, instance.kind),
        *(patient.id, patient.issuer, instance.study_uid, instance.accession, arrival.origin.peer, time.time()),
        *(instance.reason, failed, msgspec.msgpack.encode(instance), lesson and msgspec.msgpack.encode(lesson)),
    )
    if failed:
        log.warning("Set aside object %s from %s: %s", key[:12], arrival.origin.peer or "import", instance.reason)
    if instance.kind != "own":
        if arrival.origin.asks and instance.kind != "rejection":
            requests.open_ask(home.ledger, arrival, key, read.digest, instance)
        requests.wake_waiting(home.ledger, patient.id)
        if not failed:
            wait = 0 if instance.kind == "rejection" else home.settings.node.quiet_seconds
            if not arrival.origin.asks or instance.kind == "rejection" or _has_lessons(home, patient):
                jobs.schedule(home.ledger, "learn", patient.id, patient.id, seconds=wait)
    return old.path.name if old and old.path else ""


def _may_replace(old: holdings.Held, patient: Patient, *, failed: bool) -> bool:
    """Neither a damaged copy nor another patient's object may take the place of one that was ever sound."""
    if old.instance.patient.may_be(patient):
        return old.failed or not failed
    # The patient of a damaged object may have been misread, so a sound one prevails.
    return old.failed and not old.lesson and not failed


def _has_lessons(home: Home, patient: Patient) -> bool:
    """Whether something that was taught may be waiting for the pixels that came with a request."""
    return bool(home.ledger.run("SELECT 1 FROM instances WHERE patient_id = ? AND lesson NOT NULL LIMIT 1", patient.id))
