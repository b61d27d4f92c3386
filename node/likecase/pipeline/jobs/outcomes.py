"""How a job can end, and which errors lead to which end."""

import errno
import os
from dataclasses import dataclass

from likecase import logs
from likecase.errors import LikecaseError, PeerError, SettingsError, StorageError
from likecase.storage.jobs import Failure, Retry

STORAGE_RETRY_SECONDS = 5
_PASSING_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EMFILE, errno.ENFILE)


@dataclass(frozen=True)
class Crash:
    """The job raised an error, hung or lost its process, with these files open."""

    reason: str
    files: tuple[str, ...] = ()


Outcome = Retry | Failure | Crash | None
"""None means that the job is done."""


def outcome_of(error: Exception) -> Retry | Crash:
    """What an error means for a job: it waits out a full disk or a lost cluster, and crashes on anything else."""
    if isinstance(error, StorageError | PeerError | SettingsError):
        return Retry(str(error), STORAGE_RETRY_SECONDS)
    if isinstance(error, OSError) and error.errno in _PASSING_FAULTS:
        return Retry(os.strerror(error.errno), STORAGE_RETRY_SECONDS)
    if isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno == errno.ENOMEM):
        return Crash("it needed more memory than limits.job_memory_mb allows")
    if isinstance(error, LikecaseError):
        return Crash(str(error))
    return Crash(logs.log_unforeseen(error))
