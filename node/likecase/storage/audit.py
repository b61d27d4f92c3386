"""The audit log: one JSON object a line."""

import errno
import fcntl
import json
import os
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from likecase.clock import Clock


@dataclass(frozen=True)
class AuditLog:
    path: Path
    clock: Clock

    def __call__(self, event: str, who: str, **details: object) -> None:
        """Append a line. Details are counts, case references and digests, never identifiers.

        Raises OSError if the disk is full, and then leaves no part of the line.
        """
        time = datetime.fromtimestamp(self.clock.now(), UTC).isoformat(timespec="seconds")
        line = json.dumps({"time": time, "event": event, "who": who, **details}).encode() + b"\n"
        with open(self.path, "ab", 0, opener=lambda path, flags: os.open(path, flags, 0o600)) as log:
            fcntl.flock(log, fcntl.LOCK_EX)
            if (written := log.write(line)) < len(line):
                log.truncate(log.tell() - written)
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
