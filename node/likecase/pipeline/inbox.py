"""Where received objects lie, synced and unread, until the intake admits them. A file's name says how it came."""

import hashlib
import os
import re
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Self

from likecase.cases import Origin
from likecase.pipeline.disk import move_synced

_NAME = re.compile(r"\d{20}-[0-9a-f]{32}-(ask|learn)-([0-7][0-9a-f])*\.(dcm|hl7)")


def digest(*parts: object) -> str:
    """A short, fixed-length stand-in for some text, fit to be a key or part of a file name."""
    return hashlib.sha256("\0".join(map(str, parts)).encode(errors="replace")).hexdigest()[:32]


def study_tag(study_uid: str) -> str:
    """What the logs call a study."""
    return digest(study_uid)[:12]


@dataclass(frozen=True)
class Arrival:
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


class Inbox:
    def __init__(self, folder: Path, scratch: Path, reserve_bytes: int) -> None:
        self.folder = folder
        self.scratch = scratch
        self.on_arrival: Callable[[Origin], None] = lambda origin: None
        self.library_has_room: Callable[[], bool] = lambda: True
        self._reserve_bytes = reserve_bytes

    def has_room(self, size: int = 0) -> bool:
        return shutil.disk_usage(self.folder).free - size > self._reserve_bytes and self.library_has_room()

    def keep(self, partial: Path, uid: str, origin: Origin, suffix: str = ".dcm") -> None:
        move_synced(partial, self.folder / Arrival(time.time_ns(), digest(uid), origin, suffix).name)
        self.on_arrival(origin)

    def keep_message(self, partial: Path, origin: Origin) -> None:
        with partial.open("rb") as file:
            content = hashlib.file_digest(file, "sha256").hexdigest()
        self.keep(partial, content, origin, ".hl7")

    def keep_bytes(self, raw: bytes, uid: str, origin: Origin, suffix: str = ".dcm") -> None:
        with NamedTemporaryFile(dir=self.scratch, suffix=".part", delete=False) as partial:
            try:
                partial.write(raw)
                partial.flush()
                self.keep(Path(partial.name), uid, origin, suffix)
            finally:
                Path(partial.name).unlink(missing_ok=True)

    def names(self) -> list[str]:
        """The files that wait, oldest first."""
        return sorted(filter(_NAME.fullmatch, os.listdir(self.folder)))  # noqa: PTH208

    def read_to(self) -> float:
        """The time before which all that came has been admitted."""
        now, waiting = time.time(), self.names()
        return min(now, Arrival.named(waiting[0]).nanoseconds / 1e9) if waiting else now
