"""Retraining as the library grows."""

import logging

from likecase.library.shelf import open_shelf
from likecase.pipeline.jobs.heartbeat import Heartbeat
from likecase.pipeline.jobs.pool import Pool
from likecase.search.engine import Engine
from likecase.storage import jobs
from likecase.storage.database import Database
from likecase.storage.jobs import TrainKind

log = logging.getLogger(__name__)


def room_for_normals(engine: Engine, more_masses: int = 0) -> int:
    with open_shelf(engine.store, "regions") as shelf:
        allowed = engine.regions.settings.mammography.normals_per_mass * (shelf.state.count("mass") + more_masses)
        return int(allowed) - shelf.state.count("normal")


def follow_growth(database: Database, engine: Engine) -> None:
    """Queue the training that is due, and let the next negative study in if there is room for its normals."""
    for kind, catalogue in engine.catalogues.items():
        if catalogue.needs_training() and not jobs.find(database, TrainKind(kind)):
            jobs.schedule(database, TrainKind(kind))
    if room_for_normals(engine) >= 1 and (parked := jobs.oldest_parked(database, "learn")):
        jobs.schedule(database, parked.subject)


def train(engine: Engine, pool: Pool, kind: str, heartbeat: Heartbeat) -> None:
    """Train new generations for a kind of case until none is due."""
    catalogue = next(catalogue for catalogue in engine.catalogues.values() if catalogue.kind == kind)

    def alive(cases: int) -> None:
        with heartbeat([]):
            pass

    while catalogue.needs_training():
        catalogue.train(alive, pool.map)
        log.info("Switched to a new generation of the %s", kind)
