"""What came from whom, and what became of one study. A study's key is that of any of its objects."""

import re
from collections import defaultdict
from dataclasses import dataclass
from urllib.parse import quote

from likecase.errors import UnusableError
from likecase.library.store import Store
from likecase.operations.finding import find
from likecase.operations.tracing import Trace, count_of, trace
from likecase.pipeline.learning.changes import label_of
from likecase.settings import ConsoleSettings, Settings
from likecase.storage import instances, studies
from likecase.storage.audit import AuditLog
from likecase.storage.database import Database
from likecase.storage.digests import study_tag
from likecase.storage.instances import StoredInstance
from likecase.storage.studies import StudyArrival

PAGE = 30
SIDES = {"L": "Left", "R": "Right", "": ""}
CURSOR = r"^(\d{1,12}\.\d{1,20}-\d{1,18})?$"


@dataclass(frozen=True)
class Arrival:
    """The objects of one kind that one peer sent of one study."""

    study: str
    patient: str
    accession: str
    peer: str
    kind: str
    objects: int
    received: float


@dataclass(frozen=True)
class Arrivals:
    arrivals: list[Arrival]
    following: str = ""
    """The cursor of the next page, if there is one."""


@dataclass(frozen=True)
class SearchResults:
    arrivals: list[Arrival]
    studies: list[str]
    """The key of each study among the arrivals."""
    cases: list[dict[str, str]]
    """The cases that none of these studies gave."""
    following: str = ""
    """It is always empty: only the latest hundred are listed."""


@dataclass(frozen=True, kw_only=True)
class Study(Trace):
    viewer_url: str
    images: list[dict[str, str]]
    """The mammograms and CT series that can be opened."""


@dataclass(frozen=True)
class StudyBrowser:
    """Lists and traces studies for one user, which is audited."""

    database: Database
    store: Store
    settings: Settings
    audit: AuditLog
    who: str

    def recent(self, cursor: str = "", kinds: tuple[str, ...] = ()) -> Arrivals:
        """A page of what came, latest first, of some kinds of object or of any."""
        if not re.fullmatch(CURSOR, cursor):
            raise UnusableError("the cursor is not one that a page has given")
        changed, _, position = cursor.partition("-")
        rows = studies.recent(self.database, (float(changed or "inf"), int(position or 0)), kinds, PAGE + 1)
        following = f"{rows[PAGE - 1].received!r}-{rows[PAGE - 1].position}" if len(rows) > PAGE else ""
        return Arrivals(self._listed(rows[:PAGE]), following)

    def find(self, identifier: str) -> SearchResults:
        """The studies and cases that go by a number of any sort."""
        found = find(self.database, self.store, identifier)
        if found.cases:
            self.audit("resolved", self.who, cases=[record.reference for record in found.cases])
        cases = [{"reference": r.reference, "label": label_of(r), "patient": r.case.patient.id} for r in found.cases]
        return SearchResults(self._listed(found.arrivals), found.study_keys, cases)

    def history(self, key: str) -> Study:
        """What became of the study that an object belongs to. Raises MissingError if the object is gone."""
        traced = trace(self.database, self.store, self.settings.node, key)
        self.audit("traced", self.who, study=study_tag(traced.study_uid))
        address = viewer_url(self.settings.console, traced.study_uid, traced.accession)
        return Study(**vars(traced), viewer_url=address, images=self._images(key))

    def _listed(self, rows: list[StudyArrival]) -> list[Arrival]:
        self.audit("listed", self.who, studies=sorted({study_tag(row.study_uid) for row in rows}))
        return [Arrival(r.key, r.patient_id, r.accession, r.peer, r.kind, r.objects, r.received) for r in rows]

    def _images(self, key: str) -> list[dict[str, str]]:
        if not (stored := instances.by_key(self.database, key)):
            return []
        keys = set(studies.image_keys(self.database, studies.study_of(self.database, stored)))
        groups = defaultdict(list)
        for one in instances.of_patient(self.database, stored.instance.patient.id):
            if one.key in keys:
                groups[one.instance.series_uid if one.instance.kind == "ct" else one.key].append(one)
        return [_image(group) for group in groups.values()][: studies.MOST_LISTED]


def _image(group: list[StoredInstance]) -> dict[str, str]:
    """A mammogram, or a CT series by its middle slice."""
    by_height = sorted(group, key=lambda one: one.instance.planes[0].position[2:] if one.instance.planes else ())
    middle = by_height[len(group) // 2]
    one = middle.instance
    view = f"{SIDES[one.laterality].lower()} {one.view}".strip() or "image"
    name = f"CT series ({count_of(len(group), 'file')})" if one.kind == "ct" else view
    name += {"": "", "synthesised": ", synthesised", "slice": ", tomosynthesis"}[one.image_type]
    return {"key": middle.key, "laterality": one.laterality, "view": one.view, "name": name}


def viewer_url(settings: ConsoleSettings, study_uid: str, accession: str) -> str:
    """A study's address in the viewer. Empty if no viewer is set, or if the study lacks what the address needs."""
    template, values = settings.viewer_url, {"{study_uid}": study_uid, "{accession}": accession}
    if any(name in template and not value for name, value in values.items()):
        return ""
    return re.sub(r"\{\w+\}", lambda name: quote(values[name[0]], safe=""), template)
