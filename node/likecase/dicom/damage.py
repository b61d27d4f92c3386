"""Reports what another library cannot parse or decode as damage, without quoting the file."""

import errno
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from pydicom import config

from likecase.errors import LikecaseError, UnusableError

_LASTING_FAULTS = {errno.ENOENT, errno.EISDIR, errno.ENOTDIR, errno.EACCES, errno.ENAMETOOLONG}
_validation_lock = threading.RLock()


@contextmanager
def refusing_damage(what: str = "the object") -> Iterator[None]:
    """Turns whatever a parser or decoder raises into an UnusableError that quotes nothing from the file.

    Put it around the library's call alone: a fault in our own code must not pass for the sender's.
    """
    try:
        yield
    except (LikecaseError, MemoryError):
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno:
            if error.errno not in _LASTING_FAULTS:
                raise
            raise UnusableError(f"the file cannot be opened: {error.strerror}") from None
        raise UnusableError(f"{what} is damaged and cannot be decoded ({type(error).__name__})") from None


@contextmanager
def without_validation() -> Iterator[None]:
    """Suspends pydicom's warnings about odd values, which quote them and so would put identifiers in a log."""
    # The setting is the whole process's. Without the lock, two threads could leave it changed.
    with _validation_lock, config.disable_value_validation():
        yield
