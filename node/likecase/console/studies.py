"""What came from whom, and what became of one study. A study's key is that of any of its objects."""

import re
from dataclasses import asdict, dataclass
from typing import Any
from urllib.parse import quote

from likecase.cases import Patient
from likecase.errors import MissingError
from likecase.kinds.registry import kind_of
from likecase.library.store import Store
from likecase.settings import ConsoleSettings
from likecase.storage import answers, deliveries, identities, instances, studies
from likecase.storage.answers import StoredAnswer
from likecase.storage.audit import AuditLog
from likecase.storage.database import Database
from likecase.storage.digests import study_tag
from likecase.storage.studies import StudyArrival

PAGE = 30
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


@dataclass(frozen=True, kw_only=True)
class Study:
    patient: Patient
    accession: str
    study_uid: str
    viewer_url: str
    objects: list[dict[str, Any]]
    images: list[dict[str, str]]
    """The mammograms that can be opened."""
    work: list[dict[str, Any]]
    """The jobs for its patient."""
    answers: list[dict[str, Any]]
    cases: list[dict[str, str]]


@dataclass(frozen=True)
class StudyBrowser:
    """Lists and traces studies for one user, which is audited."""

    database: Database
    store: Store
    settings: ConsoleSettings
    audit: AuditLog
    who: str

    def recent(self, cursor: str = "", kind: str = "") -> Arrivals:
        """A page of what came, latest first, of one kind of object or of any."""
        changed, _, position = cursor.partition("-")
        rows = studies.recent(self.database, (float(changed or "inf"), int(position or 0)), kind, PAGE + 1)
        following = f"{rows[PAGE - 1].received!r}-{rows[PAGE - 1].position}" if len(rows) > PAGE else ""
        return Arrivals(self._listed(rows[:PAGE]), following)

    def find(self, identifier: str) -> Arrivals:
        """What came under an accession number or a patient ID."""
        return Arrivals(self._listed(studies.find(self.database, identifier)))

    def _listed(self, rows: list[StudyArrival]) -> list[Arrival]:
        self.audit("listed", self.who, studies=sorted({study_tag(row.study_uid) for row in rows}))
        return [Arrival(r.key, r.patient_id, r.accession, r.peer, r.kind, r.objects, r.received) for r in rows]

    def history(self, key: str) -> Study:
        """What became of the study that an object belongs to. Raises MissingError if the object is gone."""
        database = self.database
        if not (stored := instances.by_key(database, key)):
            raise MissingError("nothing of that study is held any more")
        patient, study = stored.instance.patient, studies.study_of(database, stored)
        images = filter(
            None, (instances.by_key(database, one) for one in studies.readable_keys(database, study, "mammogram"))
        )
        # An answer stays under the ID that the patient had when it was made.
        given = answers.of_study(database, study.study_uid, {one.id for one in identities.all_of(database, patient)})
        self.audit("traced", self.who, study=study_tag(study.study_uid))
        return Study(
            patient=patient,
            accession=study.accession,
            study_uid=study.study_uid,
            viewer_url=viewer_url(self.settings, study.study_uid, study.accession),
            objects=list(map(asdict, studies.object_groups(database, study))),
            images=[
                {"key": one.key, "laterality": one.instance.laterality, "view": one.instance.view} for one in images
            ],
            work=list(map(asdict, studies.jobs_of(database, patient.id))),
            answers=[_answer(database, answer) for answer in given[: studies.MOST_LISTED]],
            cases=self._cases(patient, study.study_uid, study.accession),
        )

    def _cases(self, patient: Patient, study_uid: str, accession: str) -> list[dict[str, str]]:
        return [
            {"reference": record.reference, "label": getattr(record.case, "label", kind_of(record.case).noun)}
            for record in self.store.cases_of(patient.id)
            if (study_uid and record.case.study_uid == study_uid) or (accession and record.case.accession == accession)
        ]


def viewer_url(settings: ConsoleSettings, study_uid: str, accession: str) -> str:
    """A study's address in the viewer. Empty if no viewer is set, or if the study lacks what the address needs."""
    template, values = settings.viewer_url, {"{study_uid}": study_uid, "{accession}": accession}
    if any(name in template and not value for name, value in values.items()):
        return ""
    return re.sub(r"\{\w+\}", lambda name: quote(values[name[0]], safe=""), template)


def _answer(database: Database, answer: StoredAnswer) -> dict[str, Any]:
    sent = dict.fromkeys((one.peer, one.state, one.reason) for one in deliveries.of_answer(database, answer.id))
    return {
        **{name: getattr(answer, name) for name in ("id", "peer", "created", "summary", "cited")},
        "deliveries": [{"peer": peer, "state": state, "reason": reason} for peer, state, reason in sent],
    }
