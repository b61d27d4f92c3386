"""Reports from ORU^R01."""

import base64
import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from likecase.cases import Code, Patient, Report
from likecase.dicom.reading.limits import REPORT_CHARACTERS
from likecase.errors import UnusableError
from likecase.network.hl7.identifiers import read_patient
from likecase.network.hl7.markup import plain_text
from likecase.network.hl7.segments import Segment
from likecase.network.queries import is_uid

Status = Literal["preliminary", "final", "corrected", "addendum", "withdrawn"]

RESULT_STATUSES: dict[str, Status] = {
    "F": "final",
    "U": "final",
    "V": "final",
    "B": "final",
    "C": "corrected",
    "A": "addendum",
    "X": "withdrawn",
    "D": "withdrawn",
    "W": "withdrawn",
}
"""HL7 tables 0123 and 0085. Every other code counts as preliminary, which the node does not learn from."""
STATUS_WORDS = {
    "FINAL": "F",
    "VERIFIED": "V",
    "APPENDED": "B",
    "CORRECTED": "C",
    "AMENDED": "C",
    "ADDENDUM": "A",
    "CANCELLED": "X",
    "CANCELED": "X",
    "DELETED": "D",
}
"""What some senders write in place of a code."""

_NOT_RESULTS = ("O", "N")  # Table 0085: a detail of the order, and what was not asked
_TEXT_TYPES, _CODED_TYPES = ("TX", "FT", "ST", ""), ("CE", "CWE", "CNE")
_TEXT_SUBTYPES = ("plain", "html", "xhtml", "rtf")
_STUDY_UID_CODES = ("113014", "110180")  # DCM: DICOM Study, Study Instance UID
_ACCESSION_PLACES = (("OBR", 18), ("IPC", 1), ("OBR", 3), ("ORC", 3))
_RARE_ACCESSION_PLACES = (("OBR", 2), ("ORC", 2), ("OBR", 19), ("OBR", 20), ("OBR", 21), ("SPM", 30))
_SUBJECT_PLACES = (("OBR", 4), ("OBR", 44), ("SPM", 4), ("SPM", 8))


@dataclass
class _Order:
    """An OBR with the segments that belong to it."""

    patient: Patient
    segments: list[Segment] = field(default_factory=list)

    def all(self, name: str) -> list[Segment]:
        return [segment for segment in self.segments if segment.name == name]

    def values(self, *places: tuple[str, int]) -> list[str]:
        return [value for name, number in places for segment in self.all(name) if (value := segment.value(number))]

    def first(self, *places: tuple[str, int]) -> str:
        return next(iter(self.values(*places)), "")


def read_reports(segments: Iterable[Segment], issuer: str, sent: str) -> list[Report]:
    """A report for each order that has text, withdraws a report, or makes final one that was sent before.

    `issuer` is hl7.issuer, and `sent` is MSH-7. Raises UnusableError if a segment is missing, or a text too long.
    """
    reports = [(order, _report(order, sent)) for order in _orders(segments, issuer)]
    return [
        report
        for order, report in reports
        if report.text
        or report.status == "withdrawn"
        or (report.status == "final" and "U" in map(_status_code, order.values(("OBX", 11))))
    ]


def _orders(segments: Iterable[Segment], issuer: str) -> list[_Order]:
    orders: list[_Order] = []
    patient, order = None, None
    for segment in segments:
        if segment.name in ("MSH", "PID"):
            patient, order = read_patient(segment, issuer) if segment.name == "PID" else None, None
        elif segment.name in ("ORC", "OBR"):
            if not patient:
                raise UnusableError("the result has no PID segment before its order")
            # An ORC opens the group of the OBR that follows it.
            if not (order and segment.name == "OBR" and not order.all("OBR")):
                orders.append(order := _Order(patient))
        if order:
            order.segments.append(segment)
    if not (orders := [order for order in orders if order.all("OBR")]):
        raise UnusableError("the result has no OBR segment")
    return orders


def _report(order: _Order, sent: str) -> Report:
    observations = _observations(order)
    standing = [(obx, lines) for obx, lines in observations if _obx_status(obx) != "withdrawn"]
    text = plain_text("\n".join(line for _, lines in standing for line in lines))
    REPORT_CHARACTERS.check(len(text))
    status = "withdrawn" if observations and not standing else _status(order, [obx for obx, _ in standing])
    accession, *other_accessions = _accessions(order) or [""]
    uids = order.values(("ZDS", 1), ("IPC", 3))
    uids += [obx.value(5) for obx in order.all("OBX") if obx.value(3) in _STUDY_UID_CODES]
    study_uid = next(filter(is_uid, uids), "")
    reported = order.first(("OBR", 22))
    # A resend has a new time and control ID in its MSH, so neither is part of the digest.
    content = [order.patient.id, order.patient.issuer, accession, study_uid, status, reported, text]
    return Report(
        id=hashlib.sha256(json.dumps(content + other_accessions).encode()).hexdigest()[:32],
        patient=order.patient,
        text=text,
        status=status,
        study_uid=study_uid,
        accession=accession,
        other_accessions=tuple(other_accessions),
        issued=re.split(r"[^0-9]", reported or sent)[0][:14],
        about=tuple(dict.fromkeys(code for code in _subject_codes(order) if code.value or code.meaning)),
    )


def _accessions(order: _Order) -> list[str]:
    """Each value that may be the accession number, the likeliest first. Sites also put wards and names there."""
    usual = order.values(*_ACCESSION_PLACES)
    rare = [value for value in order.values(*_RARE_ACCESSION_PLACES) if re.search(r"[0-9]", value)]
    return sorted(dict.fromkeys(usual + rare), key=lambda value: " " in value or len(re.findall("[0-9]", value)) < 4)


def _subject_codes(order: _Order) -> Iterator[Code]:
    """The procedure, the specimen and the department, as they were sent."""
    for name, number in _SUBJECT_PLACES:
        for segment in order.all(name):
            for first in (1, 4):  # A coded element may give a second code for the same thing.
                value, meaning, scheme = (segment.value(number, first + offset) for offset in range(3))
                yield Code(value, scheme, meaning)
    for obr in order.all("OBR"):
        for component in (1, 4, 5):  # The specimen's source, body site and site modifier
            value, meaning, scheme = (obr.value(15, component, part) for part in (1, 2, 3))
            yield Code(value, scheme, meaning)
        # Its description, and the text of a sender who writes the source as a plain coded element
        yield from (Code(meaning=obr.value(15, component)) for component in (2, 3))
        yield Code(obr.value(24), "HL70074")


def _observations(order: _Order) -> list[tuple[Segment, list[str]]]:
    """The OBX segments that hold the report, with their lines. Embedded text counts only if there is no other."""
    results = [
        obx
        for obx in order.all("OBX")
        if obx.value(3) not in _STUDY_UID_CODES and _status_code(obx.value(11)) not in _NOT_RESULTS
    ]
    found = [(obx, _lines(obx)) for obx in results]
    if not any(line.strip() for obx, lines in found if obx.value(2).upper() in _TEXT_TYPES for line in lines):
        found = [(obx, lines or _embedded_text(obx)) for obx, lines in found]
    return [(obx, lines) for obx, lines in found if lines]


def _lines(obx: Segment) -> list[str]:
    kind = obx.value(2).upper()
    if kind in _CODED_TYPES:
        return [meaning for index in range(obx.repetitions(5)) if (meaning := obx.value(5, 2, repetition=index + 1))]
    return obx.lines(5) if kind in _TEXT_TYPES else []


def _embedded_text(obx: Segment) -> list[str]:
    """The content of a value of type ED, if that is text in Base64."""
    subtype, encoding = obx.value(5, 3).lower().rpartition("/")[2], obx.value(5, 4).lower()
    if obx.value(2).upper() != "ED" or subtype not in _TEXT_SUBTYPES or encoding != "base64":
        return []
    try:
        return [base64.b64decode(obx.value(5, 5)).decode(obx.codec)]
    except ValueError:
        raise UnusableError(f"an embedded document is not {obx.codec} text in Base64") from None


def _status_code(sent: str) -> str:
    return STATUS_WORDS.get(sent.upper(), sent.upper())


def _obx_status(obx: Segment) -> Status | None:
    code = _status_code(obx.value(11))
    return RESULT_STATUSES.get(code, "preliminary") if code else None


def _status(order: _Order, observations: list[Segment]) -> Status:
    code = _status_code(order.first(("OBR", 25)))
    whole = RESULT_STATUSES.get(code, "preliminary") if code else None
    parts = {status for obx in observations if (status := _obx_status(obx))}
    if whole == "withdrawn" or order.first(("ORC", 1)).upper() in ("CA", "OC", "CR"):
        return "withdrawn"
    # In table 0123, A means "some results are available". Radiology systems use it for an addendum, with signed parts.
    if "preliminary" in (whole, *parts) or (whole in (None, "addendum") and not parts):
        return "preliminary"
    if observations and all(obx.value(3, 1, 2).upper() == "ADT" for obx in observations):
        return "addendum"
    if whole and whole != "final":
        return whole
    return "corrected" if parts & {"corrected", "addendum"} else "final"
