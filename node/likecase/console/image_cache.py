"""Keeps the images that users have open in memory for a while, and nowhere else."""

import importlib
import secrets
import threading
import time
from pathlib import Path
from typing import Any

from likecase.console.open_images import OpenImage
from likecase.errors import MissingError
from likecase.pipeline.jobs.heartbeat import Heartbeat
from likecase.pipeline.jobs.worker import Worker
from likecase.storage import instances
from likecase.storage.database import Database
from likecase.storage.instances import StoredInstance

MOST_OPEN, OPEN_SECONDS = 12, 1200
UPLOAD_PREFIX = "upload-"


class ImageCache:
    def __init__(self, database: Database, worker: Worker[Any]) -> None:
        self._database, self._worker = database, worker
        self._lock = threading.Lock()
        self._open: dict[tuple[str, str], tuple[OpenImage, float]] = {}
        """By key and version, least recently used first. An upload's version is its user, so only she finds it."""

    def warm_up(self) -> None:
        self._worker.call(_load_decoders)

    def upload(self, path: Path, user: str) -> str:
        key = UPLOAD_PREFIX + secrets.token_hex(16)
        self._keep((key, user), self._worker.call(_decode, path))
        return key

    def open(self, key: str, user: str) -> OpenImage:
        if key.startswith(UPLOAD_PREFIX):
            if kept := self._open.get((key, user)):
                return self._keep((key, user), kept[0])
            raise MissingError(
                f"the upload is gone, as they are after {OPEN_SECONDS // 60} idle minutes: upload it again"
            )
        # Looked up each time, so that an erased image is gone at once and a merge of patients applies.
        stored = instances.by_key(self._database, key)
        if stored is None or stored.path is None:
            raise MissingError("the image is no longer held: send it again from the PACS")
        kept = self._open.get((key, stored.digest))
        image = self._keep((key, stored.digest), kept[0] if kept else self._worker.call(_decode, stored))
        return OpenImage(image.mammogram, image.jpeg, stored.instance.patient, stored)

    def expire(self) -> None:
        with self._lock:
            fresh = [item for item in self._open.items() if time.monotonic() - item[1][1] < OPEN_SECONDS]
            self._open = dict(fresh[-MOST_OPEN:])

    def _keep(self, name: tuple[str, str], image: OpenImage) -> OpenImage:
        with self._lock:
            others = {other: kept for other, kept in self._open.items() if other != name}
            self._open = others | {name: (image, time.monotonic())}
        self.expire()
        return image


def _load_decoders(context: object, heartbeat: Heartbeat) -> None:
    importlib.import_module("likecase.console.decoding")


def _decode(context: object, heartbeat: Heartbeat, source: StoredInstance | Path) -> OpenImage:
    from likecase.console import decoding

    return decoding.open_upload(source) if isinstance(source, Path) else decoding.open_received(source)
