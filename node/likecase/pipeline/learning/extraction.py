"""Work on received files while learning: opening them under supervision, setting them aside and fetching them."""

import logging
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from likecase.errors import UndecodableError, UnusableError
from likecase.kinds.evidence import Evidence
from likecase.pipeline.ingest import fetching
from likecase.pipeline.jobs.heartbeat import Heartbeat
from likecase.pipeline.jobs.pool import Pool
from likecase.settings import Settings
from likecase.storage import instances
from likecase.storage.database import Database
from likecase.storage.instances import StoredInstance

log = logging.getLogger(__name__)

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True)
class Extraction:
    """The pipeline's side of `kinds.labelling.Files`, which documents the methods."""

    database: Database
    pool: Pool
    settings: Settings
    heartbeat: Heartbeat

    def run(self, work: Callable[[Sequence[Path], T], R], stored: Sequence[StoredInstance], argument: T) -> R:
        try:
            with self.heartbeat(instances.versions(stored)):
                return next(self.pool.map_files(work, [(instances.files(stored), argument)]))
        except UndecodableError as error:
            self.set_aside(stored, error, failed=True)
            raise

    def set_aside(self, stored: Sequence[StoredInstance], error: UnusableError | None, *, failed: bool = False) -> None:
        reason = str(error or "")
        if chosen := instances.versions(one for one in stored if one.reason != reason):
            if error:
                log.warning("Set aside %d objects from %s: %s", len(chosen), stored[0].peer or "import", error)
            instances.set_aside(self.database, chosen, reason, failed=failed)

    def fetch_again(self, images: Sequence[StoredInstance]) -> None:
        wanted = defaultdict(list)
        for one in images:
            image = one.instance
            wanted[one.peer, image.patient].append(fetching.Wanted(image.uid, image.study_uid, image.series_uid))
        for (peer, patient), missing in wanted.items():
            fetching.order(self.database, self.settings, peer, patient, missing)

    def fetch_images_of(self, drawings: Sequence[StoredInstance], known: Collection[str] = ()) -> None:
        for one in drawings:
            missing = [want for want in fetching.wanted_by(one.instance) if want.uid not in known]
            fetching.order(self.database, self.settings, one.peer, one.instance.patient, missing)

    def fetch_missing_images(self, evidence: Evidence) -> None:
        """Have the images fetched that people's drawings name and that never came."""
        drawings = [
            one
            for one in evidence.received
            if one.path
            and any(drawing.by_person for drawing in one.instance.drawings)
            and one.instance.uid in evidence.by_uid
        ]
        known = {one.instance.uid for one in evidence.received}
        scanned = {one.instance.study_uid for one in evidence.received if one.instance.kind == "ct"}
        for one in drawings:
            # A drawing that names no image has its series fetched only while none is here, or that would never end.
            self.fetch_images_of([one], known | {""} if one.instance.study_uid in scanned else known)
