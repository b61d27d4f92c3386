"""Brings one patient's cases in line with all the evidence about her.

It starts from the whole evidence each time, so the order in which things came, and how often, makes no difference.
"""

from dataclasses import dataclass

from likecase.cases import Biopsy, Patient
from likecase.kinds.engine import Engine
from likecase.kinds.evidence import Evidence
from likecase.kinds.registry import all_kinds
from likecase.pipeline.jobs.heartbeat import Heartbeat, no_heartbeat
from likecase.pipeline.jobs.pool import Pool
from likecase.pipeline.learning import retraining
from likecase.pipeline.learning.extraction import Extraction
from likecase.pipeline.learning.updating import CaseUpdate
from likecase.settings import Settings
from likecase.storage import answers, biopsies, corrections, identities, instances, jobs
from likecase.storage.corrections import Correction
from likecase.storage.database import Database
from likecase.storage.instances import StoredInstance
from likecase.storage.jobs import LearnPatient, Retry


@dataclass(frozen=True)
class _Snapshot:
    """What the database holds about one patient ID at one moment."""

    ids: list[str]
    """The ID, and those that were merged with it."""
    received: list[StoredInstance]
    biopsies: list[Biopsy]
    corrections: list[Correction]

    @property
    def version(self) -> object:
        """What must not change while she is learnt from. It leaves out the reasons, which learning itself writes."""
        return [(one.instance.uid, one.received) for one in self.received], self.biopsies, self.corrections


@dataclass(frozen=True)
class Learner:
    """Learns from one patient ID at a time, for every kind of case."""

    database: Database
    engine: Engine
    pool: Pool
    settings: Settings
    heartbeat: Heartbeat = no_heartbeat

    def learn(self, patient_id: str) -> Retry | None:
        """Store the cases that her evidence calls for, and remove the others. Returns a Retry if some must wait."""
        snapshot = self._snapshot(patient_id)
        proposals = answers.proposals(self.database, snapshot.ids)
        evidence = Evidence(snapshot.received, snapshot.biopsies, proposals, self.engine.reader)
        extraction = Extraction(self.database, self.pool, self.settings, self.heartbeat)
        postponed = ""
        for kind in all_kinds():
            update = CaseUpdate(self.database, self.engine.indexes[kind.name], patient_id, evidence, extraction)
            labels = {one.case_id: one.label for one in snapshot.corrections if one.kind == kind.name}
            update.run(kind.labeller(), labels, lambda: self._snapshot(patient_id).version == snapshot.version)
            postponed = postponed or update.postponed
        extraction.fetch_missing_images(evidence)
        retraining.follow_growth(self.database, self.engine, self.settings)
        return Retry(postponed, parked=True) if postponed else None

    def relearn(self, patient_id: str) -> None:
        """Apply a change in a patient's evidence now. If that is cut short, the node does it later."""
        jobs.schedule(self.database, LearnPatient(patient_id), seconds=self.settings.limits.job_seconds)
        job = jobs.find(self.database, LearnPatient(patient_id))
        outcome = self.learn(patient_id)
        if job:
            jobs.settle(self.database, job, outcome)

    def _snapshot(self, patient_id: str) -> _Snapshot:
        database = self.database
        ids = sorted({patient.id for patient in identities.all_of(database, Patient(patient_id))} | {patient_id})
        received = instances.of_patient(database, patient_id)
        return _Snapshot(ids, received, biopsies.of_patients(database, ids), corrections.of_patients(database, ids))
