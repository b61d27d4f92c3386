"""Where the network leaves what it receives."""

import contextlib
import logging
import os
import tempfile
from pathlib import Path
from typing import Protocol

from likecase.cases import Origin
from likecase.settings import Limits

HEAD_BYTES = 4096
"""Enough for a DICOM file's meta information, or an HL7 message's MSH segment."""
_BYTES_BETWEEN_ROOM_CHECKS = 32 << 20

log = logging.getLogger(__name__)


class Spool(Protocol):
    """Durable storage for received objects and messages."""

    scratch: Path
    """A private folder for partial files, on the file system that keeps them."""

    def has_room(self, size: int = 0) -> bool:
        """Whether `size` more bytes may be written."""

    def keep(self, partial: Path, uid: str, origin: Origin) -> None:
        """Syncs a complete Part 10 file and moves it out of scratch, or raises OSError."""

    def keep_message(self, partial: Path, origin: Origin) -> None:
        """Syncs a file that holds one HL7 message and moves it out of scratch, or raises OSError."""


class PartialFile:
    """One object on its way into the spool.

    A sender cannot be interrupted in mid-object, so a failure only frees the disk: later writes are dropped,
    and `failure` holds the cause for when the object ends.
    """

    def __init__(self, spool: Spool, limits: Limits) -> None:
        self.failure = ""
        self.head = b""
        """The first HEAD_BYTES, which outlast a failure."""
        self._spool, self._limits = spool, limits
        self._size = self._room = 0
        self._path: Path | None = None
        try:
            handle, name = tempfile.mkstemp(suffix=".part", dir=spool.scratch)
            self._path, self._file = Path(name), os.fdopen(handle, "wb", buffering=1 << 18)
        except OSError as error:
            self._fail(error)

    def write(self, chunk: bytes | memoryview) -> None:
        if len(self.head) < HEAD_BYTES:
            self.head += chunk[: HEAD_BYTES - len(self.head)]
        if self.failure:
            return
        self._size += len(chunk)
        try:
            if self._size > self._limits.object_mb << 20:
                raise OSError(0, f"it is larger than limits.object_mb = {self._limits.object_mb}")
            if self._size > self._room:
                if not self._spool.has_room(len(chunk)):
                    raise OSError(0, "the disk is nearly full")
                self._room = self._size + _BYTES_BETWEEN_ROOM_CHECKS
            self._file.write(chunk)
        except OSError as error:
            self._fail(error)

    def keep(self, uid: str, origin: Origin) -> None:
        """Hands the complete file to the spool, unless it has failed."""
        if self.failure:
            return
        assert self._path
        try:
            self._file.close()
            self._spool.keep(self._path, uid, origin)
            self._path = None
        except OSError as error:
            self._fail(error)

    def discard(self) -> None:
        """Deletes the file, unless it was kept."""
        if self._path:
            with contextlib.suppress(OSError):  # Closing writes out the buffer, which nobody wants any more.
                self._file.close()
            try:
                self._path.unlink(missing_ok=True)
            except OSError as error:
                log.warning("A partial file could not be deleted: %s.", error.strerror)
            self._path = None

    def _fail(self, error: OSError) -> None:
        # The error's full text would hold a file name.
        self.failure = error.strerror or "it could not be written"
        self.discard()
