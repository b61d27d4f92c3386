"""What an upgrade from format 1 needs the received files for, and so cannot do in a migration step."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from likecase.cases import Case
from likecase.dicom.reading.instances import read_damaged, read_instance
from likecase.dicom.reading.provenance import may_bear_text
from likecase.dicom.reading.series import slices_of
from likecase.errors import UnusableError
from likecase.library.store import Store
from likecase.pipeline.jobs.heartbeat import Heartbeat
from likecase.settings import Settings
from likecase.storage import identities, instances, jobs
from likecase.storage.database import Database
from likecase.storage.instances import StoredInstance

log = logging.getLogger(__name__)


def finish_upgrade(database: Database, store: Store, kind: str, settings: Settings) -> None:
    """Withhold the pixels whose held files put them in doubt, and queue every patient to be learnt from again.

    It runs before anything is shown, and again if it was cut short.
    """
    with store.transaction(kind) as cases:
        learnt = (record for record in cases.records() if record.source and record.case.study_uid)
        doubted = [one.number for one in learnt if any(map(may_bear_text, _pictured(database, one.case)))]
    _identify_damaged(database, settings)
    with database.transaction():
        for patient_id in instances.taught_patient_ids(database):
            jobs.schedule(database, jobs.LearnPatient(patient_id))
    with store.transaction(kind, write=True) as cases:
        for number in doubted:
            cases.set_withheld(number, True)
        cases.update_state(provenance_unchecked=False)


def read_again(database: Database, settings: Settings, patient_id: str, heartbeat: Heartbeat) -> None:
    """Replace the facts that an earlier release read from a patient's sound files with this release's reading."""
    for stored in instances.read_by_earlier_release(database, patient_id):
        if stored.path and not stored.failed:
            try:
                with heartbeat([stored.version]):
                    instance = read_instance(stored.path, settings.labels, **_overrides(settings, stored))
            except UnusableError as error:
                log.warning("Object %s keeps the facts that were read before the upgrade: %s", stored.key[:12], error)
                instance = stored.instance
            instances.replace_facts(database, stored, instance)


def _pictured(database: Database, case: Case) -> Iterator[Path]:
    """The held files that a case's pictures may come from: a region's image, or a slice of each axial series."""
    if image_uid := getattr(case, "image_uid", ""):
        image = instances.by_uid(database, image_uid, case.patient)
        yield from instances.files([image] if image else [])
        return
    series = {one.instance.series_uid: one for one in instances.of_study(database, case.study_uid) if one.readable}
    for path in instances.files(one for one in series.values() if one.instance.kind == "ct"):
        try:
            if slices_of(path):
                yield path
        except UnusableError:
            yield path


def _identify_damaged(database: Database, settings: Settings) -> None:
    """Give their patient to the damaged objects that format 1 kept without one, so that her erasure finds them."""
    for stored in instances.read_by_earlier_release(database, ""):
        try:
            instance = read_damaged(stored.path, **_overrides(settings, stored)) if stored.path else stored.instance
        except UnusableError:
            instance = stored.instance
        instance = replace(instance, kind="unused", reason=stored.instance.reason)
        instances.replace_facts(database, stored, instance, identities.current(database, instance.patient))


def _overrides(settings: Settings, stored: StoredInstance) -> dict[str, str]:
    peer = settings.peer(stored.peer)
    return {"issuer": peer.issuer, "character_set": peer.character_set} if peer else {}
