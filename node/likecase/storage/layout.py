"""Where things lie in a home, and the locks that its processes share."""

import os
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

SETTINGS_FILE, DATABASE_FILE, AUDIT_FILE = "likecase.toml", "ledger.sqlite", "audit.log"


class Layout:
    """The paths of one home."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.settings = root / SETTINGS_FILE
        self.database = root / DATABASE_FILE
        self.audit_log = root / AUDIT_FILE
        self.library = root / "library"
        self.inbox = root / "inbox"
        self.instances = root / "held"
        self.answers = root / "answers"
        self.scratch = root / "scratch"

    @property
    def folders(self) -> tuple[Path, ...]:
        """The folders beside the library."""
        return self.inbox, self.instances, self.answers, self.scratch

    def create_folders(self) -> None:
        for folder in self.folders:
            folder.mkdir(mode=0o700, exist_ok=True)

    def lock(self, name: str) -> BaseFileLock:
        """A lock between processes, which the system releases when its holder dies."""
        return FileLock(self.root / f"{name}.lock", mode=0o600, thread_local=False)

    def is_served(self) -> bool:
        """Whether a node is running on this home."""
        return self.is_locked("serve")

    def is_locked(self, name: str) -> bool:
        """Whether somebody holds a lock. Asking creates no file."""
        if not Path((lock := self.lock(name)).lock_file).exists():
            return False
        try:
            with lock.acquire(timeout=0):
                return False
        except Timeout:
            return True

    def record_start(self, now: float) -> None:
        """Note when the node started."""
        (path := self.root / "started").touch(mode=0o600)
        os.utime(path, (now, now))

    def last_start(self) -> float:
        """When the node last started, or 0."""
        return path.stat().st_mtime if (path := self.root / "started").exists() else 0
