"""Where received objects lie, synced and unread, until the intake admits them. A file's name says how it came."""

import hashlib
import math
import os
import re
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from likecase.cases import Origin
from likecase.clock import Clock
from likecase.storage.digests import digest
from likecase.storage.disk import move_synced

_NAME = re.compile(r"\d{20}-[0-9a-f]{32}-(ask|learn)-([0-7][0-9a-f])*\.(dcm|hl7)")
_LIBRARY_CHECK_SECONDS = 0.1
"""How long a library with room is taken to keep it. Asking for each object would slow a stream of slices."""


@dataclass(frozen=True)
class Arrival:
    """When and how a file came, as its name in the inbox records it."""

    nanoseconds: int
    key: str
    origin: Origin
    suffix: str

    @property
    def name(self) -> str:
        role = "ask" if self.origin.asks else "learn"
        return f"{self.nanoseconds:020}-{self.key}-{role}-{self.origin.peer.encode().hex()}{self.suffix}"

    @classmethod
    def named(cls, name: str) -> Self:
        nanoseconds, key, role, peer = name[:-4].split("-")
        return cls(int(nanoseconds), key, Origin(bytes.fromhex(peer).decode(), role == "ask"), name[-4:])


def is_ask(name: str) -> bool:
    """Whether a file of the inbox came to the asking title."""
    return "-ask-" in name


class Inbox:
    """The folder of files that were acknowledged and are not yet read. Partial files lie in `scratch`."""

    def __init__(
        self,
        folder: Path,
        scratch: Path,
        reserve_bytes: int,
        library_has_room: Callable[[], bool] = lambda: True,
        clock: Clock | None = None,
    ) -> None:
        self.folder = folder
        self.scratch = scratch
        self.on_arrival: Callable[[Origin], None] = lambda origin: None
        self._library_has_room = library_has_room
        self._library_roomy_until = -math.inf
        self._clock = clock or Clock()
        self._reserve_bytes = reserve_bytes

    def has_room(self, size: int = 0) -> bool:
        """Whether the disk and the library can take `size` more bytes and still keep their reserve."""
        if time.monotonic() > self._library_roomy_until:
            if not self._library_has_room():
                return False
            self._library_roomy_until = time.monotonic() + _LIBRARY_CHECK_SECONDS
        return shutil.disk_usage(self.folder).free - size > self._reserve_bytes

    def keep(self, partial: Path, uid: str, origin: Origin, suffix: str = ".dcm") -> None:
        """Move a complete file into the inbox. It is on the disk when this returns."""
        move_synced(partial, self.folder / Arrival(self._clock.nanoseconds(), digest(uid), origin, suffix).name)
        self.on_arrival(origin)

    def keep_message(self, partial: Path, origin: Origin) -> None:
        """Move a complete HL7 message into the inbox."""
        with partial.open("rb") as file:
            content = hashlib.file_digest(file, "sha256").hexdigest()
        self.keep(partial, content, origin, ".hl7")

    def names(self) -> list[str]:
        """The files that wait, oldest first."""
        return sorted(filter(_NAME.fullmatch, os.listdir(self.folder)))  # noqa: PTH208

    def read_to(self, *, asks_only: bool = False) -> float:
        """The time before which all that came, or all that came to the asking title, has been admitted."""
        now, waiting = self._clock.now(), [name for name in self.names() if not asks_only or is_ask(name)]
        return min(now, Arrival.named(waiting[0]).nanoseconds / 1e9) if waiting else now
