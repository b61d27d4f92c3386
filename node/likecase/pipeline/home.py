"""The folder that holds likecase.toml and all data."""

import errno
import fcntl
import json
import os
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import BaseFileLock, FileLock, Timeout

from likecase.library.store import Store, open_store
from likecase.pipeline.inbox import Inbox
from likecase.pipeline.ledger import Ledger
from likecase.settings import Settings, read_settings

if TYPE_CHECKING:
    from likecase.pipeline.pool import Pool
    from likecase.search.engine import Engine

SETTINGS_FILE, LEDGER_FILE, AUDIT_FILE = "likecase.toml", "ledger.sqlite", "audit.log"


class Home:
    def __init__(self, path: Path, settings: Settings | None = None) -> None:
        self.path = path.absolute()
        self.settings = settings or read_settings(self.path / SETTINGS_FILE)
        self.store: Store = open_store(self.path / "library")
        self.ledger = Ledger(self.path / LEDGER_FILE)
        self.held, self.answers, self.scratch = (self._folder(name) for name in ("held", "answers", "scratch"))
        self.inbox = Inbox(self._folder("inbox"), self.scratch, self.settings.limits.free_disk_mb << 20)
        self.inbox.library_has_room = self.store.has_room

    def _folder(self, name: str) -> Path:
        (self.path / name).mkdir(mode=0o700, exist_ok=True)
        return self.path / name

    @cached_property
    def engine(self) -> "Engine":
        """Loaded on first use, because the methods take a second to import."""
        from likecase.search.engine import Engine

        return Engine(self.store.folder, self.settings)

    @cached_property
    def pool(self) -> "Pool":
        from likecase.pipeline.pool import Pool

        return Pool(self.settings.cluster)

    def close(self) -> None:
        if "pool" in vars(self):
            self.pool.close()

    def lock(self, name: str) -> BaseFileLock:
        return FileLock(self.path / f"{name}.lock", mode=0o600, thread_local=False)

    def is_served(self) -> bool:
        try:
            with self.lock("serve").acquire(timeout=0):
                return False
        except Timeout:
            return True

    def note_start(self) -> None:
        (self.path / "started").touch(mode=0o600)

    def last_start(self) -> float:
        """When `serve` last started, or 0."""
        return path.stat().st_mtime if (path := self.path / "started").exists() else 0

    def audit(self, event: str, who: str, **details: object) -> None:
        """Append a line to the audit log. Details are counts, case references and digests, never identifiers."""
        entry = {"time": datetime.now(UTC).isoformat(timespec="seconds"), "event": event, "who": who, **details}
        line = json.dumps(entry).encode() + b"\n"
        with open(self.path / AUDIT_FILE, "ab", 0, opener=lambda path, flags: os.open(path, flags, 0o600)) as log:
            fcntl.flock(log, fcntl.LOCK_EX)
            if (written := log.write(line)) < len(line):
                log.truncate(log.tell() - written)
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
