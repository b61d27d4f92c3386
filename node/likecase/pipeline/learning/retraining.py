"""Retraining as the library grows."""

import logging

from likecase.kinds.engine import Engine
from likecase.kinds.registry import all_kinds
from likecase.pipeline.jobs.heartbeat import Heartbeat, progress_of
from likecase.pipeline.jobs.pool import Pool
from likecase.settings import Settings
from likecase.storage import jobs
from likecase.storage.database import Database
from likecase.storage.jobs import TrainKind

log = logging.getLogger(__name__)


def follow_growth(database: Database, engine: Engine, settings: Settings) -> None:
    """Queue the training that is due, and the next patient whose learning waits for room in the library."""
    for kind, index in engine.indexes.items():
        if index.needs_training() and not jobs.find(database, TrainKind(kind)):
            jobs.schedule(database, TrainKind(kind))
    has_room = any(kind.has_room(engine.store.state(kind.name), settings) for kind in all_kinds())
    if has_room and (parked := jobs.oldest_parked(database, "learn")):
        jobs.schedule(database, parked.subject)


def train(engine: Engine, pool: Pool, kind: str, heartbeat: Heartbeat) -> None:
    """Train new generations for a kind of case until none is due."""
    index = engine.indexes[kind]
    while index.needs_training():
        index.train(progress_of(heartbeat), pool.map)
        log.info("Switched to a new generation of the %s", kind)
