"""Admits what lies in the inbox: reads each object's facts, records them, and schedules the work that follows."""

import logging
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from likecase.cases import Instance, Merge, Patient, Report
from likecase.dicom.reading.instances import read_damaged, read_instance
from likecase.errors import UnusableError
from likecase.network.hl7.messages import read_message
from likecase.pipeline.jobs.heartbeat import Heartbeat
from likecase.settings import Hl7Settings, Settings
from likecase.storage import identities, instances, jobs, requests
from likecase.storage.audit import AuditLog
from likecase.storage.database import Database
from likecase.storage.digests import data_set_digest, digest, study_tag
from likecase.storage.disk import remove, sync
from likecase.storage.inbox import Arrival
from likecase.storage.instances import StoredInstance

log = logging.getLogger(__name__)

ANOTHER_PATIENTS_UID = "its SOP Instance UID belongs to an object of another patient"
_NOBODY = Instance(uid="", kind="unused", patient=Patient(""), study_uid="")


@dataclass(frozen=True)
class _Read:
    arrival: Arrival
    content: Instance | Merge
    digest: str = ""
    failed: bool = False


@dataclass(frozen=True)
class Intake:
    database: Database
    settings: Settings
    audit: AuditLog

    def admit(self, names: Sequence[str], heartbeat: Heartbeat, refusal: str = "") -> None:
        """Admit files of the inbox. With a `refusal`, only their patient and study are read, and they are set aside."""
        names = [name for name in names if (self.database.layout.inbox / name).exists()]
        reads = []
        for name in names:
            with heartbeat([name]):
                reads += self._read(Arrival.named(name), refusal)
        self._commit(names, reads)

    def admit_unread(self, name: str, reason: str) -> None:
        """Set aside a file that is not safe to open."""
        if (self.database.layout.inbox / name).exists():
            self._commit([name], [_Read(Arrival.named(name), replace(_NOBODY, reason=reason), failed=True)])

    def _read(self, arrival: Arrival, refusal: str) -> list[_Read]:
        path, peer = self.database.layout.inbox / arrival.name, self.settings.peer(arrival.origin.peer)
        overrides = {"issuer": peer.issuer, "character_set": peer.character_set} if peer else {}
        if not refusal:
            try:
                if arrival.suffix == ".hl7":
                    events = read_message(path.read_bytes(), self.settings.hl7 or Hl7Settings(hosts=("",)))
                    return [_Read(arrival, _as_instance(one) if isinstance(one, Report) else one) for one in events]
                return [_Read(arrival, read_instance(path, self.settings.labels, **overrides), data_set_digest(path))]
            except UnusableError as error:
                refusal = str(error)
        salvaged = _NOBODY
        with suppress(UnusableError):
            salvaged = read_damaged(path, **overrides)
        return [_Read(arrival, replace(salvaged, reason=refusal), data_set_digest(path), failed=True)]

    def _commit(self, names: Sequence[str], reads: Sequence[_Read]) -> None:
        """Record what was read. A file leaves the inbox last, so a crash only repeats work."""
        database, layout = self.database, self.database.layout
        for name in names:
            with suppress(FileExistsError):
                (layout.instances / name).hardlink_to(layout.inbox / name)
        sync(layout.instances)
        superseded = set(names)
        sent: Counter[tuple[str, bool, str]] = Counter()
        with database.transaction():
            for read in reads:
                if isinstance(read.content, Merge):
                    identities.merge(database, read.content)
                    self.audit("merged", read.arrival.origin.peer)
                    continue
                instance = replace(read.content, patient=identities.current(database, read.content.patient))
                superseded.add(self._record(read, instance))
                sent[read.arrival.origin.peer, read.arrival.origin.asks, instance.study_uid] += 1
            unnamed = [name for name in superseded if name and not instances.names_file(database, name)]
        for (peer, asks, study_uid), count in sent.items():
            self.audit("asked" if asks else "sent", peer or "import", study=study_tag(study_uid), objects=count)
        remove(*(layout.instances / name for name in unnamed), *(layout.inbox / name for name in names))
        sync(layout.inbox)

    def _record(self, read: _Read, instance: Instance) -> str:
        """Record one object, and schedule what follows. Returns the name of the file that it replaces, if any."""
        database, arrival, failed = self.database, read.arrival, read.failed
        is_message = arrival.suffix == ".hl7" and not failed
        key = digest(instance.uid) if is_message else arrival.key
        old = instances.by_key(database, key)
        if old and not _may_replace(old, instance.patient, failed=failed):
            key, failed = digest(key, read.digest), True
            instance = replace(instance, kind="unused", reason=instance.reason if read.failed else ANOTHER_PATIENTS_UID)
            old = instances.by_key(database, key)
        patient = instance.patient
        if old and old.instance.patient.may_be(patient) and not patient.issuer:
            patient = old.instance.patient
        stored = StoredInstance(
            key=key,
            instance=instance,
            taught=None if failed else (old.taught if old else None) if arrival.origin.asks else instance,
            path=None if is_message else database.layout.instances / arrival.name,
            digest=read.digest,
            peer=arrival.origin.peer,
            received=database.clock.now(),
            reason=instance.reason,
            failed=failed,
        )
        instances.put(database, stored, patient)
        if failed:
            log.warning("Set aside object %s from %s: %s", key[:12], arrival.origin.peer or "import", instance.reason)
        if instance.kind != "own":
            self._schedule(arrival, stored)
        return old.path.name if old and old.path else ""

    def _schedule(self, arrival: Arrival, stored: StoredInstance) -> None:
        database, patient_id = self.database, stored.instance.patient.id
        is_rejection = stored.instance.kind == "rejection"
        if arrival.origin.asks and not is_rejection:
            requests.add(database, arrival, stored.key, stored.digest, stored.instance)
        requests.wake(database, patient_id)
        # Something that was taught may be waiting for the pixels that came with a request.
        teaches = not arrival.origin.asks or is_rejection or instances.has_taught(database, patient_id)
        if teaches and not stored.failed:
            wait = 0 if is_rejection else self.settings.node.quiet_seconds
            jobs.schedule(database, jobs.LearnPatient(patient_id), seconds=wait)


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


def _may_replace(old: StoredInstance, patient: Patient, *, failed: bool) -> bool:
    """Neither a damaged copy nor another patient's object may take the place of one that was ever sound."""
    if old.instance.patient.may_be(patient):
        return old.failed or not failed
    # The patient of a damaged object may have been misread, so a sound one prevails.
    return old.failed and not old.taught and not failed
