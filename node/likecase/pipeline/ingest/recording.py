"""Records one object that was read: as a version, with its receipt, and as a request if it asks."""

import logging
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from likecase.cases import Instance, Patient
from likecase.storage import exclusions, history, identities, instances, receipts, requests, schema
from likecase.storage.database import Database
from likecase.storage.digests import digest
from likecase.storage.disk import remove
from likecase.storage.inbox import Arrival
from likecase.storage.instances import StoredInstance
from likecase.storage.table import ErasedInstance

log = logging.getLogger(__name__)

ANOTHER_PATIENTS_UID = "its SOP Instance UID belongs to an object of another patient"


@dataclass(frozen=True)
class ReadObject:
    """What was read from a file of the inbox."""

    arrival: Arrival
    instance: Instance
    key: str
    digest: str
    """It is empty for an HL7 report, which has no file of its own."""
    damaged: bool = False


def record(database: Database, read: ReadObject) -> StoredInstance | None:
    """Record an object within the caller's transaction, and link its file. Returns None if it is not to be kept."""
    if read.instance.kind == "own":  # It shows other patients' cases, which their erasure could not find in it.
        return None
    arrival, teaches = read.arrival, not read.arrival.origin.asks
    if teaches and (erasures := exclusions.erasures(database, exclusions.names_of(read.instance))):
        _exclude_study(database, read.instance, min(erasures))
        if not _is_awaited(database, read.instance):
            log.info("Dropped an object from %s, whose patient or study was erased", arrival.origin.peer or "import")
            return None
        teaches = False
    others = instances.versions_of(database, read.key)
    patient = identities.current(database, read.instance.patient)
    if not read.damaged and _is_anothers(database, patient, others, teaches=teaches):
        refused = replace(read.instance, kind="unused", reason=ANOTHER_PATIENTS_UID)
        read = replace(read, instance=refused, key=digest(read.key, read.digest), damaged=True)
        others = instances.versions_of(database, read.key)

    version = digest(read.key, read.digest, read.damaged)
    earlier = next((one for one in others if one.version == version), None)
    is_new = not receipts.is_recorded(database, arrival)
    receipt = receipts.add(database, arrival, version)
    stored = StoredInstance(
        version=version,
        key=read.key,
        digest=read.digest,
        instance=replace(read.instance, patient=patient),
        path=_link(database, arrival, version, earlier) if read.digest else None,
        peer=arrival.origin.peer,
        received=database.clock.now(),
        last_sent=receipt,
        last_taught=receipt if teaches and not read.damaged else None,
        reason=read.instance.reason,
        failed=read.damaged,
    )
    if earlier:
        stored = _combined(earlier, stored, is_new=is_new)
    instances.put(database, stored)
    if stored.failed:
        history.add_for_version(database, version, "failed", f"an object was set aside: {stored.reason}")
        log.warning("Set aside object %s from %s: %s", stored.key[:12], stored.peer or "import", stored.reason)
    if arrival.origin.asks and stored.instance.kind != "rejection":
        requests.add(database, arrival, stored)
    return stored


def _exclude_study(database: Database, instance: Instance, erasure: str) -> None:
    """Keep out the rest of an erased patient's new study, also where it lacks her issuer or ID."""
    patient, study_uid = instance.patient, instance.study_uid
    if not study_uid or not patient.is_identified:
        return
    vague = Patient(patient.id), Patient.unidentified(study_uid)
    names = [exclusions.own_study_name(patient.id, study_uid), exclusions.any_issuer_name(vague[1].id)]
    if instance.accession:
        names.append(exclusions.accession_name(vague[0], instance.accession))
    exclusions.add(database, names, erasure)
    # A drawing may have come before its image.
    for one in instances.of_study(database, study_uid):
        if one.taught and one.instance.drawings and (owner := one.instance.patient) in vague:
            remove(*schema.remove_rows(database, ErasedInstance(one.version, one.key, one.instance.uid, owner.id)))
            requests.wake(database, owner.id)


def _is_awaited(database: Database, instance: Instance) -> bool:
    """Whether an open request names this image. An erased patient may be asked about, though not learnt from."""
    patient_id = identities.current(database, instance.patient).id
    asked = (instances.by_version(database, version) for version in requests.open_versions(database, patient_id))
    return any(
        instance.uid in (*one.instance.references, *(drawing.image_uid for drawing in one.instance.drawings))
        for one in asked
        if one
    )


def _is_anothers(database: Database, patient: Patient, others: list[StoredInstance], *, teaches: bool) -> bool:
    """Whether a UID is taken by another patient. A copy that only asked takes it from no object that teaches."""
    # The patient of a damaged copy may have been misread.
    owners = {one.instance.patient for one in others if one.taught or not (teaches or one.failed)}
    owners = {one for one in owners if one != patient and one.is_identified and patient.is_identified}
    return any(not any(map(patient.may_be, identities.all_of(database, owner))) for owner in owners)


def _link(database: Database, arrival: Arrival, version: str, earlier: StoredInstance | None) -> Path:
    """Give a version its file, unless it has one that can be read."""
    if earlier and earlier.path and not earlier.failed and earlier.path.exists():
        return earlier.path
    layout = database.layout
    path = (earlier and earlier.path) or layout.instances / f"{version}{arrival.suffix}"
    partial = layout.scratch / f"{version}.link"
    with suppress(FileExistsError):
        partial.hardlink_to(layout.inbox / arrival.name)
    partial.replace(path)
    partial.unlink(missing_ok=True)  # A rename between two links of one file does nothing.
    return path


def _combined(earlier: StoredInstance, again: StoredInstance, *, is_new: bool) -> StoredInstance:
    """A version that has come again. It gets another try, but a copy that asks changes nothing that was taught."""
    kept = earlier if earlier.taught and not again.taught else again
    before, now = earlier.instance.patient, kept.instance.patient
    # An ID or an issuer that its study had supplied stays.
    patient = now if now.issuer and now.is_identified else before if earlier.taught or not again.taught else now
    return replace(
        kept,
        instance=replace(kept.instance, patient=patient),
        path=again.path,
        received=again.received if is_new else earlier.received,
        last_sent=max(earlier.last_sent, again.last_sent),
        last_taught=max(earlier.last_taught or 0, again.last_taught or 0) or None,
        reason=again.reason if earlier.failed else kept.reason,
        failed=again.failed,
    )
