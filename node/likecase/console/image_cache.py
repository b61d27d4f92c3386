"""Keeps the images that users have open in memory for a while, and nowhere else."""

import importlib
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from likecase.console.open_images import Frame, OpenImage
from likecase.errors import MissingError
from likecase.pipeline.jobs.heartbeat import Heartbeat
from likecase.pipeline.jobs.worker import Worker
from likecase.storage import instances
from likecase.storage.database import Database
from likecase.storage.digests import data_set_digest, digest
from likecase.storage.instances import StoredInstance

MOST_OPEN, MOST_BYTES, IDLE_SECONDS = 12, 768 << 20, 1200
"""These limits hold for each user's uploads, and for the received images, which can be decoded again."""
UPLOAD_PREFIX = "upload-"
_RECEIVED = ""
"""The owner of the received images."""


@dataclass(frozen=True)
class _Entry:
    image: OpenImage
    used: float


class ImageCache:
    """Safe to share between threads. Files are decoded in the worker."""

    def __init__(self, database: Database, worker: Worker[Any]) -> None:
        self._database, self._worker = database, worker
        self._lock = threading.Lock()
        self._entries: dict[str, dict[str, _Entry]] = {}
        """By owner and then by name, least recently used first."""

    def warm_up(self) -> None:
        """Start the worker and load the decoders."""
        self._decode("preload")

    def upload(self, paths: Sequence[Path], user: str) -> str:
        """Open a user's files. Returns their key, which is the same whenever the same files are uploaded."""
        key = UPLOAD_PREFIX + digest(*sorted(map(data_set_digest, paths)))
        self._keep(user, key, self._decode("open_upload", paths))
        return key

    def has(self, key: str, user: str) -> bool:
        """Whether a key can still be opened by a user."""
        if key.startswith(UPLOAD_PREFIX):
            return key in self._entries.get(user, ())
        return instances.has_file(self._database, key)

    def open(self, key: str, user: str, *, afresh: bool = False) -> OpenImage:
        """A user's upload, or a received image. With `afresh`, a series takes in the slices that have come since.

        Raises MissingError if it is gone, and UnusableError if it cannot be shown.
        """
        if key.startswith(UPLOAD_PREFIX):
            if entry := self._entries.get(user, {}).get(key):
                return self._keep(user, key, entry.image)
            raise MissingError(
                f"the upload is no longer open: upload it again. An upload ends after {IDLE_SECONDS // 60} idle "
                "minutes, when your later ones need the room, or when the console restarts"
            )
        # It is looked up each time, so that an erased image is gone at once and a merge of patients applies.
        stored = self._stored(key)
        name = stored.version
        entry = self._entries.get(_RECEIVED, {}).get(name)
        if entry and not (afresh and entry.image.is_ct):
            image = entry.image
        elif stored.instance.kind == "ct":
            image = self._decode("open_series", stored, self._series_of(stored))
        else:
            image = self._decode("open_received", stored)
        return replace(self._keep(_RECEIVED, name, image), patient=stored.instance.patient, stored=stored)

    def frame(self, image: OpenImage, place: int | None) -> Frame:
        """One slice of an open image, counted from 0, or else the one that it opens at."""
        place = image.display.first if place is None else place
        if not 0 <= place < len(image.frames):
            raise MissingError(f"there is no slice {place}: the last is {len(image.frames) - 1}")
        frame = image.frames[place]
        if isinstance(frame, Frame):
            return frame
        return self._decode("ct_frame" if image.is_ct else "volume_frame", self._stored(frame.key).path, frame.index)

    def expire(self) -> None:
        """Let go of the images that have been idle for too long."""
        with self._lock:
            for owner, entries in self._entries.items():
                now = time.monotonic()
                self._entries[owner] = {name: one for name, one in entries.items() if now - one.used < IDLE_SECONDS}

    def _stored(self, key: str) -> StoredInstance:
        stored = instances.by_key(self._database, key)
        if stored is None or stored.path is None:
            raise MissingError("the image is no longer held: send it again from the PACS")
        return stored

    def _series_of(self, stored: StoredInstance) -> list[StoredInstance]:
        own = stored.instance
        hers = (one for one in instances.of_patient(self._database, own.patient.id) if one.readable)
        return [
            one for one in hers if one.instance.series_uid == own.series_uid and one.instance.patient == own.patient
        ]

    def _keep(self, owner: str, name: str, image: OpenImage) -> OpenImage:
        with self._lock:
            others = [item for item in self._entries.get(owner, {}).items() if item[0] != name][1 - MOST_OPEN :]
            while others and image.bytes_used + sum(one.image.bytes_used for _, one in others) > MOST_BYTES:
                others.pop(0)
            self._entries[owner] = dict(others) | {name: _Entry(image, time.monotonic())}
        return image

    def _decode(self, function: str, *arguments: object) -> Any:
        return self._worker.call(_call_decoding, function, *arguments)


def _call_decoding(context: object, heartbeat: Heartbeat, function: str, *arguments: object) -> Any:
    """Run a function of `decoding` by its name, so that only the worker loads the decoders."""
    call: Callable[..., Any] = getattr(importlib.import_module("likecase.console.decoding"), function)
    return call(*arguments)
