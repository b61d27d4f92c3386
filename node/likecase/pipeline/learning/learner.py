"""Brings one patient's cases in line with all the evidence about her.

It starts from the whole evidence each time, so the order in which things came, and how often, makes no difference.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from likecase.cases import Biopsy, Case
from likecase.kinds.engine import Engine
from likecase.kinds.evidence import Evidence
from likecase.kinds.registry import all_kinds, rules_name
from likecase.kinds.review import Review
from likecase.pipeline.jobs.heartbeat import Heartbeat, no_heartbeat
from likecase.pipeline.jobs.outcomes import Crash, outcome_of
from likecase.pipeline.jobs.pool import Pool
from likecase.pipeline.learning import retraining
from likecase.pipeline.learning.doubts import queue_change
from likecase.pipeline.learning.extraction import Extraction
from likecase.pipeline.learning.updating import CaseUpdate
from likecase.pipeline.learning.uses import uses_of
from likecase.pipeline.upgrading import read_again
from likecase.settings import Settings
from likecase.storage import answers, biopsies, corrections, doubts, identities, instances, jobs, relearning, uses
from likecase.storage.corrections import Correction
from likecase.storage.database import Database
from likecase.storage.doubts import StoredDoubt
from likecase.storage.instances import StoredInstance
from likecase.storage.jobs import LearnPatient, Retry
from likecase.text.content import read_content

log = logging.getLogger(__name__)

MOST_PASSES = 3


@dataclass(frozen=True)
class _Snapshot:
    """What the database holds about one patient ID at one moment."""

    ids: list[str]
    """The ID, and those that were merged with it."""
    received: list[StoredInstance]
    biopsies: list[Biopsy]
    corrections: list[Correction]
    doubts: list[StoredDoubt]

    @property
    def decided(self) -> list[StoredDoubt]:
        return [one for one in self.doubts if one.accepted is not None]

    @property
    def version(self) -> object:
        """What must not change while she is learnt from. It leaves out the reasons, which learning itself writes."""
        received = [(one.version, one.last_taught, one.instance.patient, one.failed) for one in self.received]
        return received, self.biopsies, self.corrections, self.decided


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
        read_again(self.database, self.settings, patient_id, self.heartbeat)
        self._take_over_merged(patient_id)
        for _ in range(MOST_PASSES):
            snapshot = self._snapshot(patient_id)
            try:
                postponed = self._learn_once(patient_id, snapshot)
            except Exception:
                if not self._set_aside_unreadable_reports(snapshot.received):
                    raise
                continue
            # An image may have proved damaged, so that an earlier version of it now counts.
            if self._snapshot(patient_id).version == snapshot.version:
                retraining.follow_growth(self.database, self.engine, self.settings)
                return Retry(postponed, parked=True) if postponed else None
        return Retry("her evidence is still changing", 0)

    def relearn(self, patient_id: str) -> None:
        """Apply a change in a patient's evidence now. If that is cut short, the node does it later."""
        jobs.schedule(self.database, LearnPatient(patient_id), seconds=self.settings.limits.job_seconds)
        job = jobs.find(self.database, LearnPatient(patient_id))
        outcome = self.learn(patient_id)
        if job:
            jobs.settle(self.database, job, outcome)

    def _take_over_merged(self, patient_id: str) -> None:
        """Move her cases from the IDs merged into this one. Learnt anew, they would lose references and corrections."""
        for alias in identities.aliases(self.database, patient_id) - {patient_id}:
            owners = {record.case.patient for record in self.engine.store.cases_of(alias)}
            if any(identities.current(self.database, owner).id == patient_id for owner in owners):
                self._learn_once(alias, self._snapshot(alias))

    def _learn_once(self, patient_id: str, snapshot: _Snapshot) -> str:
        """Learn from each patient who has this ID. Returns why some of it must wait, if it must."""
        database, postponed = self.database, ""
        proposals = answers.proposals(database, snapshot.ids)
        extraction = Extraction(database, self.pool, self.settings, self.heartbeat)
        known = {one.instance.patient for one in snapshot.received} | {biopsy.patient for biopsy in snapshot.biopsies}
        known |= {
            identities.current(database, record.case.patient) for record in self.engine.store.cases_of(patient_id)
        }
        learnt: list[tuple[Evidence, list[Case]]] = []
        for hers in identities.distinct_patients(known):
            received = [one for one in snapshot.received if one.instance.patient in hers]
            results = [biopsy for biopsy in snapshot.biopsies if biopsy.patient in hers]
            evidence = Evidence(received, results, proposals, self.engine.reader, Review(snapshot.decided))
            cases: list[Case] = []
            for kind in all_kinds():
                index, labeller = self.engine.indexes[kind.name], kind.labeller()
                corrected = {one.case_id: one for one in snapshot.corrections if one.kind == kind.name}
                update = CaseUpdate(database, index, labeller, patient_id, hers, evidence, extraction, corrected)
                cases += update.run(lambda: self._snapshot(patient_id).version == snapshot.version)
                postponed = postponed or update.postponed
            extraction.fetch_missing_images(evidence)
            learnt.append((evidence, cases))
        self._record(patient_id, snapshot, learnt, extraction)
        return postponed

    def _record(
        self, patient_id: str, snapshot: _Snapshot, learnt: Sequence[tuple[Evidence, list[Case]]], files: Extraction
    ) -> None:
        """Store the doubts that were raised, and what became of each report and drawing."""
        database, most = self.database, self.settings.node.review_queue
        queued = [one for one in snapshot.doubts if one.accepted is None]
        room = most - doubts.count_waiting(database) + len(queued)
        change = queue_change(self.engine, files, [evidence for evidence, _ in learnt], queued, room)
        used = [use for evidence, cases in learnt for use in uses_of(evidence, cases)]
        with database.transaction():
            # She may have been erased meanwhile, or another process may have queued these doubts.
            if (now := self._snapshot(patient_id)).version == snapshot.version:
                uses.put(database, patient_id, used)
                relearning.note_first_rules(database, rules_name(self.engine.reader.name))
                if now.doubts == snapshot.doubts:
                    change.store(database, most)

    def _set_aside_unreadable_reports(self, received: Sequence[StoredInstance]) -> bool:
        """Find the reports that the reader fails on, so that each costs only itself. Returns whether there were any."""
        found = 0
        for one in received:
            if one.instance.report and not one.failed:
                try:
                    with self.heartbeat([one.version]):
                        read_content(self.engine.reader, one.instance.report.text, one.instance.report.about)
                except Exception as error:
                    if isinstance(crash := outcome_of(error), Crash):
                        log.warning("Set aside report %s from %s: %s", one.key[:12], one.peer or "import", crash.reason)
                        found += instances.set_aside(self.database, [one.version], crash.reason, failed=True)
        return bool(found)

    def _snapshot(self, patient_id: str) -> _Snapshot:
        database = self.database
        with database.snapshot():
            ids = sorted(identities.aliases(database, patient_id))
            received, results = (
                instances.evidence_of(database, patient_id),
                biopsies.of_patients(database, [patient_id]),
            )
            corrected = corrections.of_patients(database, ids)
            return _Snapshot(ids, received, results, corrected, doubts.of_patients(database, ids))
