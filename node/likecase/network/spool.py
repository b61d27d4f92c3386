"""Where the network leaves what it receives."""

import contextlib
import logging
import math
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from likecase.cases import Origin
from likecase.settings import Limits
from likecase.storage.disk import start_writeback

HEAD_BYTES = 4096
"""Enough for a DICOM file's meta information, or an HL7 message's MSH segment."""
_BYTES_BETWEEN_ROOM_CHECKS = 32 << 20
_BUFFER_BYTES = 1 << 18
_MOST_BYTES_BETWEEN_WRITEBACKS = 2 << 20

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
    """One object or message on its way into the spool.

    A sender cannot be interrupted in mid-object, so a failure only frees the disk: later writes are dropped,
    and `failure` holds the cause for when the object ends.
    """

    def __init__(self, spool: Spool, limits: Limits, max_bytes: float = math.inf) -> None:
        """`max_bytes` is a limit besides limits.object_mb."""
        self.failure = ""
        self.head = b""
        """The first HEAD_BYTES, which outlast a failure."""
        self.size = 0
        """The bytes offered so far, those after a failure included."""
        self._spool, self._limits, self._max_bytes = spool, limits, max_bytes
        self._room, self._next_writeback = 0, _BUFFER_BYTES
        self._path: Path | None = None
        try:
            handle, name = tempfile.mkstemp(suffix=".part", dir=spool.scratch)
            self._path, self._file = Path(name), os.fdopen(handle, "wb", buffering=_BUFFER_BYTES)
        except OSError as error:
            self._fail(error)

    def write(self, chunk: bytes | memoryview) -> None:
        if len(self.head) < HEAD_BYTES:
            self.head += chunk[: HEAD_BYTES - len(self.head)]
        self.size += len(chunk)
        if self.failure:
            return
        try:
            if self.size > self._limits.object_mb << 20:
                raise OSError(0, f"it is larger than limits.object_mb = {self._limits.object_mb}")
            if self.size > self._max_bytes:
                raise OSError(0, "it is too large")
            if self.size > self._room:
                if not self._spool.has_room(len(chunk)):
                    raise OSError(0, "the disk is nearly full")
                self._room = self.size + _BYTES_BETWEEN_ROOM_CHECKS
            self._file.write(chunk)
            if self.size > self._next_writeback:
                # The disk works while the rest arrives, so that the sync finds little left to do.
                start_writeback(self._file.fileno())
                self._next_writeback = self.size + min(self.size // 4, _MOST_BYTES_BETWEEN_WRITEBACKS)
        except OSError as error:
            self._fail(error)

    def finish(self) -> Path | None:
        """Ends the writing. Returns the complete file's path, or None if it has failed."""
        try:
            if self._path:
                self._file.close()
        except OSError as error:
            self._fail(error)
        return self._path

    def keep(self, uid: str, origin: Origin) -> None:
        """Hands the complete file to the spool as a DICOM object, unless it has failed."""
        self._hand_over(lambda path: self._spool.keep(path, uid, origin))

    def keep_message(self, origin: Origin) -> None:
        """Hands the complete file to the spool as an HL7 message, unless it has failed."""
        self._hand_over(lambda path: self._spool.keep_message(path, origin))

    def _hand_over(self, keep: Callable[[Path], None]) -> None:
        if path := self.finish():
            try:
                keep(path)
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
