"""What came from whom, and what became of one study. A study's key is that of any of its objects."""

import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from likecase.cases import Patient
from likecase.errors import MissingError
from likecase.library.shelf import open_shelf
from likecase.library.store import KINDS
from likecase.pipeline import holdings, identities
from likecase.pipeline.home import Home
from likecase.pipeline.inbox import study_tag

PAGE = 30
CURSOR = r"^(\d{1,12}\.\d{1,20}-\d{1,18})?$"
_MOST_LISTED = 100

_ARRIVALS = """
    SELECT rowid, *, (SELECT key FROM instances i INDEXED BY instances_by_patient
                      WHERE (i.patient_id, i.study_uid, i.accession) = (a.patient_id, a.study_uid, a.accession)) AS key
    FROM arrivals a WHERE {} ORDER BY changed DESC, rowid DESC LIMIT ?
"""
_OF_STUDY = """FROM instances INDEXED BY instances_by_patient WHERE patient_id = ?1
               AND (key = ?2 OR study_uid = ?3 AND ?3 != '' OR accession = ?4 AND ?4 != '' AND '' IN (study_uid, ?3))"""
"""An HL7 report names only the accession number."""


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


def recent(home: Home, who: str, cursor: str = "", kind: str = "") -> Arrivals:
    changed, _, rowid = cursor.partition("-")
    condition = "(changed, rowid) < (?, ?)" + " AND kind = ?" * bool(kind)
    values = float(changed or "inf"), int(rowid or 0), *filter(None, [kind])
    rows = home.ledger.run(_ARRIVALS.format(condition), *values, PAGE + 1)
    following = f"{rows[PAGE - 1]['changed']!r}-{rows[PAGE - 1]['rowid']}" if len(rows) > PAGE else ""
    return Arrivals(_listed(home, who, rows[:PAGE]), following)


def find(home: Home, who: str, identifier: str) -> Arrivals:
    """By accession number or patient ID."""
    sql = _ARRIVALS.format("(accession = ? OR patient_id = ?)")
    return Arrivals(
        _listed(home, who, home.ledger.run(sql, identifier, identifier, _MOST_LISTED) if identifier else [])
    )


def _listed(home: Home, who: str, rows: list[Any]) -> list[Arrival]:
    home.audit("listed", who, studies=sorted({study_tag(row["study_uid"]) for row in rows}))
    columns = ("key", "patient_id", "accession", "peer", "kind", "number", "changed")
    return [Arrival(*(row[column] for column in columns)) for row in rows]


def key_of(home: Home, study_uid: str, patient_id: str) -> str:
    sql = "SELECT key FROM instances WHERE study_uid = ? AND patient_id = ? LIMIT 1"
    return (study_uid and home.ledger.value(sql, study_uid, patient_id)) or ""


def viewer_url(home: Home, study_uid: str, accession: str) -> str:
    """Empty if no viewer is set, or if the study lacks what its address needs."""
    template, values = home.settings.console.viewer_url, {"{study_uid}": study_uid, "{accession}": accession}
    if any(name in template and not value for name, value in values.items()):
        return ""
    return re.sub(r"\{\w+\}", lambda name: quote(values[name[0]], safe=""), template)


def story(home: Home, who: str, key: str) -> Study:
    if not (held := holdings.by_key(home, key)):
        raise MissingError("nothing of that study is held any more")
    patient, accession = held.instance.patient, held.instance.accession

    def rows(sql: str, *values: object) -> list[dict[str, Any]]:
        return [dict(row) for row in home.ledger.run(f"{sql} LIMIT {_MOST_LISTED}", *values)]

    which = patient.id, key, held.instance.study_uid, accession
    study_uid = home.ledger.value(f"SELECT max(study_uid) {_OF_STUDY}", *which) or ""
    which = patient.id, key, study_uid, accession
    groups = f"""SELECT kind, peer, reason, failed, file != '' AS held, lesson NOT NULL AS taught, count(*) AS objects,
                 max(received) AS received {_OF_STUDY} GROUP BY 1, 2, 3, 4, 5, 6 ORDER BY received"""
    openable = f"SELECT key {_OF_STUDY} AND kind = 'mammogram' AND file != '' AND NOT failed"
    images = filter(None, (holdings.by_key(home, row["key"]) for row in rows(openable, *which)))
    # An answer stays under the ID that the patient had when it was made.
    ids = [one.id for one in identities.all_of(home.ledger, patient)]
    answers = f"""SELECT id, peer, created, summary, cited FROM answers
                  WHERE study_uid = ? AND patient_id IN ({", ".join("?" * len(ids))})"""
    deliveries = "SELECT DISTINCT peer, state, reason FROM deliveries WHERE answer = ?"
    home.audit("traced", who, study=study_tag(study_uid))
    return Study(
        patient=patient,
        accession=accession,
        study_uid=study_uid,
        viewer_url=viewer_url(home, study_uid, accession),
        objects=rows(groups, *which),
        images=[{"key": one.key, "laterality": one.instance.laterality, "view": one.instance.view} for one in images],
        work=rows(
            "SELECT kind || ' job' AS what, state, reason FROM jobs WHERE patient_id = ?1 AND ?1 != ''", patient.id
        ),
        answers=[
            answer | {"cited": answer["cited"].split(), "deliveries": rows(deliveries, answer["id"])}
            for answer in rows(f"{answers} ORDER BY created DESC", study_uid, *ids)
        ],
        cases=_cases(home, patient, study_uid, accession),
    )


def _cases(home: Home, patient: Patient, study_uid: str, accession: str) -> list[dict[str, str]]:
    found = []
    for kind in KINDS:
        with open_shelf(home.store, kind) as shelf:
            for record in shelf.by_patient_id(patient.id):
                case = record.case
                if (study_uid and case.study_uid == study_uid) or (accession and case.accession == accession):
                    found.append({"reference": record.reference, "label": getattr(case, "label", "chest CT")})
    return found
