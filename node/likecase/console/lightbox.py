"""The images that are open to be drawn on. They are kept in memory for a while, and nowhere else."""

import importlib
import secrets
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from likecase.cases import Patient
from likecase.errors import MissingError
from likecase.pipeline.home import Home
from likecase.pipeline.jobs.heartbeat import Heartbeat
from likecase.pipeline.jobs.worker import Worker
from likecase.storage import instances
from likecase.storage.database import Database
from likecase.storage.instances import StoredInstance

if TYPE_CHECKING:
    from likecase.mammo.patches import Mammogram

MOST_OPEN, OPEN_SECONDS = 12, 1200
UPLOAD_PREFIX = "upload-"


@dataclass(frozen=True, eq=False)
class Film:
    mammogram: "Mammogram"
    jpeg: bytes
    patient: Patient | None
    held: StoredInstance | None = None


class Lightbox:
    def __init__(self, database: Database, worker: Worker[Home]) -> None:
        self._database, self._worker = database, worker
        self._lock = threading.Lock()
        self._open: dict[tuple[str, str], tuple[Film, float]] = {}
        """By key and version, least recently used first. An upload's version is its user, so only she finds it."""

    def warm_up(self) -> None:
        self._worker.call(_load_decoders)

    def upload(self, path: Path, user: str) -> str:
        key = UPLOAD_PREFIX + secrets.token_hex(16)
        self._keep((key, user), self._worker.call(_decode, path))
        return key

    def film(self, key: str, user: str) -> Film:
        if key.startswith(UPLOAD_PREFIX):
            if kept := self._open.get((key, user)):
                return self._keep((key, user), kept[0])
            raise MissingError(
                f"the upload is gone, as they are after {OPEN_SECONDS // 60} idle minutes: upload it again"
            )
        # Looked up each time, so that an erased image is gone at once and a merge of patients applies.
        held = instances.by_key(self._database, key)
        if held is None or held.path is None:
            raise MissingError("the image is no longer held: send it again from the PACS")
        kept = self._open.get((key, held.digest))
        film = self._keep((key, held.digest), kept[0] if kept else self._worker.call(_decode, held))
        return Film(film.mammogram, film.jpeg, held.instance.patient, held)

    def expire(self) -> None:
        with self._lock:
            fresh = [item for item in self._open.items() if time.monotonic() - item[1][1] < OPEN_SECONDS]
            self._open = dict(fresh[-MOST_OPEN:])

    def _keep(self, name: tuple[str, str], film: Film) -> Film:
        with self._lock:
            others = {other: kept for other, kept in self._open.items() if other != name}
            self._open = others | {name: (film, time.monotonic())}
        self.expire()
        return film


def _load_decoders(home: Home, heartbeat: Heartbeat) -> None:
    importlib.import_module("likecase.console.decoding")


def _decode(home: Home, heartbeat: Heartbeat, source: StoredInstance | Path) -> Film:
    from likecase.console import decoding

    return decoding.uploaded_film(source) if isinstance(source, Path) else decoding.held_film(source)
