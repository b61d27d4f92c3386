"""A home: the folder that holds likecase.toml and all data, and the parts that work on it."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from likecase.clock import Clock
from likecase.kinds.registry import all_kinds, open_library
from likecase.library.store import Store
from likecase.pipeline.jobs.heartbeat import Heartbeat, no_heartbeat
from likecase.pipeline.jobs.pool import Pool
from likecase.pipeline.status import Status
from likecase.settings import Settings, read_settings
from likecase.storage import migrations, restoring, schema
from likecase.storage.audit import AuditLog
from likecase.storage.database import Database
from likecase.storage.inbox import Inbox
from likecase.storage.layout import Layout

if TYPE_CHECKING:
    from likecase.kinds.engine import Engine
    from likecase.pipeline.learning.learner import Learner


class Home:
    """Wires the parts together. Constructing it only reads the settings: each part opens when it is first used."""

    def __init__(self, path: Path, settings: Settings | None = None, clock: Clock | None = None) -> None:
        self.path = path.absolute()
        self.layout = Layout(self.path)
        self.settings = settings or read_settings(self.layout.settings)
        self.clock = clock or Clock()
        self.audit = AuditLog(self.layout.audit_log, self.clock)
        self.pool = Pool(self.settings.cluster)
        self._storage: tuple[Store, Database] | None = None

    def open(self) -> tuple[Store, Database]:
        """Open the library and the database, and create or migrate them if need be.

        Raises StorageError, with both untouched, if either has a newer format.
        """
        if self._storage is None:
            restoring.complete(self.layout)
            migrations.require_readable(self.layout)
            self._storage = open_library(self.layout.library), schema.open_database(self.layout, self.clock)
            self.layout.create_folders()
        return self._storage

    @property
    def store(self) -> Store:
        return self.open()[0]

    @property
    def database(self) -> Database:
        return self.open()[1]

    @cached_property
    def inbox(self) -> Inbox:
        reserve = self.settings.limits.free_disk_mb << 20
        return Inbox(self.layout.inbox, self.layout.scratch, reserve, self.store.has_room, self.clock)

    @cached_property
    def status(self) -> Status:
        return Status(self.database, self.inbox, self.store, self.settings)

    @cached_property
    def engine(self) -> "Engine":
        from likecase.kinds.engine import Engine  # The methods take a second to import.
        from likecase.pipeline.upgrading import finish_upgrade

        for kind in all_kinds():
            if self.store.state(kind.name).provenance_unchecked:
                finish_upgrade(self.database, self.store, kind.name, self.settings)
        return Engine(self.store.folder, self.settings)

    def learner(self, heartbeat: Heartbeat = no_heartbeat) -> "Learner":
        from likecase.pipeline.learning.learner import Learner  # It imports the methods too.

        return Learner(self.database, self.engine, self.pool, self.settings, heartbeat)

    def close(self) -> None:
        self.pool.close()
