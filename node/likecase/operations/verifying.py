"""Checks that the database, the received files and the library agree, and rebuilds what can be derived."""

import logging

from likecase.kinds.engine import Engine
from likecase.search.checking import find_faults, repair
from likecase.search.prepared import Progress
from likecase.storage import instance_files, instances, jobs
from likecase.storage.database import Database

log = logging.getLogger(__name__)


def verify(database: Database, engine: Engine) -> list[str]:
    """A line for each fault that is found."""
    faults = [f"database: {line}" for line in database.faults()]
    if absent := instance_files.missing(database):
        faults.append(f"held: {len(absent)} received files are missing")
    return faults + [f"{kind}: {fault}" for kind, index in engine.indexes.items() for fault in find_faults(index)]


def rebuild(database: Database, engine: Engine, progress: Progress) -> None:
    """Make the lookups, the counts and a new generation from the stored cases alone."""
    instance_files.release_missing(database)
    for kind, index in engine.indexes.items():
        with index.transaction(write=True) as cases:
            if lost := repair(cases):
                log.warning("%d %s are lost. Those whose files are still held will be learnt again.", lost, kind)
                _learn_everyone_again(database)
        index.train(progress, afresh=True)


def _learn_everyone_again(database: Database) -> None:
    with database.transaction():
        for patient_id in instances.taught_patient_ids(database):
            jobs.schedule(database, jobs.LearnPatient(patient_id))
