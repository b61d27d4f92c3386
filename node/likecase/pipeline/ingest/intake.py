"""Admits what lies in the inbox: reads each object's facts, records them, and schedules the work that follows."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from likecase.cases import Instance, Merge, Origin, Patient, Report
from likecase.dicom.reading.instances import read_damaged, read_instance
from likecase.errors import UnusableError
from likecase.network.hl7.messages import read_message
from likecase.pipeline.ingest.recording import ReadObject, record
from likecase.pipeline.jobs.heartbeat import Heartbeat
from likecase.settings import Hl7Settings, Settings
from likecase.storage import contacts, identities, instances, jobs, receipts, requests
from likecase.storage.audit import AuditLog
from likecase.storage.database import Database
from likecase.storage.digests import data_set_digest, digest, study_tag
from likecase.storage.disk import remove, sync
from likecase.storage.inbox import Arrival
from likecase.storage.instances import StoredInstance

_NOBODY = Instance(uid="", kind="unused", patient=Patient(""), study_uid="")


@dataclass(frozen=True)
class _ReadMerge:
    arrival: Arrival
    merge: Merge


@dataclass(frozen=True)
class Intake:
    database: Database
    settings: Settings
    audit: AuditLog

    def admit(self, names: Sequence[str], heartbeat: Heartbeat, refusal: str = "") -> None:
        """Admit files of the inbox. With a `refusal`, only their patient and study are read, and they are set aside."""
        names = [name for name in names if (self.database.layout.inbox / name).exists()]
        reads: list[ReadObject | _ReadMerge] = []
        for name in names:
            with heartbeat([name]):
                reads += self._read(Arrival.named(name), refusal)
        self._commit(names, reads)

    def admit_unread(self, name: str, reason: str) -> None:
        """Set aside a file that is not safe to parse."""
        if (self.database.layout.inbox / name).exists():
            self._commit([name], [self._damaged(Arrival.named(name), _NOBODY, reason)])

    def _read(self, arrival: Arrival, refusal: str) -> list[ReadObject | _ReadMerge]:
        path, peer = self.database.layout.inbox / arrival.name, self.settings.peer(arrival.origin.peer)
        overrides = {"issuer": peer.issuer, "character_set": peer.character_set} if peer else {}
        if not refusal:
            try:
                if arrival.suffix == ".hl7":
                    events = read_message(path.read_bytes(), self.settings.hl7 or Hl7Settings(hosts=("",)))
                    return [
                        _read_report(arrival, e) if isinstance(e, Report) else _ReadMerge(arrival, e) for e in events
                    ]
                instance = read_instance(path, self.settings.labels, **overrides)
                return [ReadObject(arrival, instance, arrival.key, data_set_digest(path))]
            except UnusableError as error:
                refusal = str(error)
        salvaged = _NOBODY
        with suppress(UnusableError):
            salvaged = read_damaged(path, **overrides)
        return [self._damaged(arrival, salvaged, refusal)]

    def _damaged(self, arrival: Arrival, salvaged: Instance, reason: str) -> ReadObject:
        content = data_set_digest(self.database.layout.inbox / arrival.name)
        return ReadObject(arrival, replace(salvaged, reason=reason), arrival.key, content, damaged=True)

    def _commit(self, names: Sequence[str], reads: Sequence[ReadObject | _ReadMerge]) -> None:
        """Record what was read. A file leaves the inbox last, so a crash only repeats work."""
        database, layout = self.database, self.database.layout
        with database.transaction():
            new = {name for name in names if not receipts.is_recorded(database, Arrival.named(name))}
            sent: Counter[tuple[Origin, str]] = Counter()
            recorded = []
            for read in reads:
                if isinstance(read, _ReadMerge):
                    identities.merge(database, read.merge)
                    self.audit("merged", read.arrival.origin.peer)
                    continue
                if stored := record(database, read):
                    recorded.append((read.arrival.origin, stored))
                if read.arrival.name in new:
                    sent[read.arrival.origin, read.instance.study_uid] += 1
            self._schedule(recorded)
            contacts.record_arrivals(database, map(Arrival.named, new))
            for (origin, study_uid), count in sent.items():
                event = "asked" if origin.asks else "sent"
                self.audit(event, origin.peer or "import", study=study_tag(study_uid), objects=count)
            sync(layout.instances)
        remove(*(layout.inbox / name for name in names))
        sync(layout.inbox)

    def _schedule(self, recorded: Sequence[tuple[Origin, StoredInstance]]) -> None:
        """Settle whose these objects are, and queue the answering and learning that they call for."""
        database = self.database
        for study in dict.fromkeys((stored.instance.study_uid, stored.instance.accession) for _, stored in recorded):
            identities.complete(database, *study)
        waits: dict[str, float | None] = {}
        for origin, stored in recorded:
            if (patient_id := instances.owner_id(database, stored.version)) is None:
                continue  # A later object has shown it to be an erased patient's.
            waits.setdefault(patient_id, None)
            if stored.taught and not origin.asks:
                waits[patient_id] = 0 if stored.instance.kind == "rejection" else self.settings.node.quiet_seconds
        for patient_id, wait in waits.items():
            requests.wake(database, patient_id)
            if wait is not None:
                jobs.schedule(database, jobs.LearnPatient(patient_id), seconds=wait)


def _read_report(arrival: Arrival, report: Report) -> ReadObject:
    instance = Instance(
        uid=report.id,
        kind="report",
        patient=report.patient,
        study_uid=report.study_uid,
        accession=report.accession,
        created=report.issued,
        report=report,
    )
    return ReadObject(arrival, instance, digest(report.id), "")
