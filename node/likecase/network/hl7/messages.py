"""Reports from ORU^R01, and merges from ADT^A40."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from likecase.cases import Merge, Patient, Report
from likecase.errors import UnusableError
from likecase.network.hl7.segments import Segment, read_header, read_segments
from likecase.network.queries import is_uid
from likecase.settings import Hl7Settings

Status = Literal["preliminary", "final", "corrected", "addendum", "withdrawn"]

RESULT_STATUSES: dict[str, Status] = {
    "F": "final",
    "C": "corrected",
    "A": "addendum",
    "X": "withdrawn",
    "D": "withdrawn",
    "W": "withdrawn",
}
"""HL7 tables 0123 and 0085. Every other code counts as preliminary, which the node does not learn from."""

_TEXT_TYPES, _CODED_TYPES = ("TX", "FT", "ST", ""), ("CE", "CWE", "CNE")
_STUDY_UID_CODES = ("113014", "110180")  # DCM: DICOM Study, Study Instance UID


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


def read_message(raw: bytes, settings: Hl7Settings) -> tuple[Report | Merge, ...]:
    """Nothing for other message types, or for a result without text. Raises UnusableError for a bad message."""
    header = read_header(raw)
    if header.type == ("ADT", "A40"):
        return tuple(_merges(read_segments(raw, settings.character_set), settings))
    if header.type not in (("ORU", "R01"), ("ORU", "")):
        return ()
    orders = _orders(read_segments(raw, settings.character_set), settings)
    reports = (_report(order, sent=header.field(7)) for order in orders)
    return tuple(report for report in reports if report.text or report.status == "withdrawn")


def _patient(segment: Segment, number: int, settings: Hl7Settings) -> Patient:
    """Of several IDs: the configured issuer's, else the medical record number, else the first."""
    ranked = []
    for repetition in range(1, segment.repetitions(number) + 1):
        identifier, namespace, universal, kind = (
            segment.value(number, *place, repetition=repetition) for place in ((1, 1), (4, 1), (4, 2), (5, 1))
        )
        issuer = namespace or universal
        if identifier:
            rank = (not issuer or issuer != settings.issuer, kind not in ("MR", "PI"), repetition)
            ranked.append((rank, Patient(identifier, issuer or settings.issuer)))
    if not ranked:
        raise UnusableError(f"{segment.name}-{number} holds no patient ID")
    return min(ranked, key=lambda entry: entry[0])[1]


def _merges(segments: Iterable[Segment], settings: Hl7Settings) -> Iterator[Merge]:
    pairs = [segment for segment in segments if segment.name in ("PID", "MRG")]
    if not pairs or [segment.name for segment in pairs] != ["PID", "MRG"] * (len(pairs) // 2):
        raise UnusableError("an ADT^A40 needs a PID and then an MRG segment for each merge")
    for pid, mrg in zip(pairs[::2], pairs[1::2], strict=True):
        merge = Merge(prior=_patient(mrg, 1, settings), surviving=_patient(pid, 3, settings))
        if merge.prior != merge.surviving:
            yield merge


def _orders(segments: Iterable[Segment], settings: Hl7Settings) -> list[_Order]:
    orders: list[_Order] = []
    patient, order = None, None
    for segment in segments:
        if segment.name in ("MSH", "PID"):
            patient, order = _patient(segment, 3, settings) if segment.name == "PID" else None, None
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
    observations = [obx for obx in order.all("OBX") if obx.value(3) not in _STUDY_UID_CODES and _lines(obx)]
    standing = [obx for obx in observations if RESULT_STATUSES.get(obx.value(11).upper()) != "withdrawn"]
    text = "\n".join(line for obx in standing for line in _lines(obx))
    text = re.sub(r"\r\n?", "\n", text).strip()
    status = "withdrawn" if observations and not standing else _status(order, standing)
    accession = order.first(("OBR", 18), ("IPC", 1), ("OBR", 3), ("ORC", 3))
    uids = order.values(("ZDS", 1), ("IPC", 3))
    uids += [obx.value(5) for obx in order.all("OBX") if obx.value(3) in _STUDY_UID_CODES]
    study_uid = next(filter(is_uid, uids), "")
    reported = order.first(("OBR", 22))
    # A resend has a new time and control ID in its MSH, so neither is part of the digest.
    content = [order.patient.id, order.patient.issuer, accession, study_uid, status, reported, text]
    return Report(
        id=hashlib.sha256(json.dumps(content).encode()).hexdigest()[:32],
        patient=order.patient,
        text=text,
        status=status,
        study_uid=study_uid,
        accession=accession,
        issued=re.split(r"[^0-9]", reported or sent)[0][:14],
    )


def _lines(obx: Segment) -> list[str]:
    kind = obx.value(2).upper()
    if kind in _CODED_TYPES:
        return [meaning for index in range(obx.repetitions(5)) if (meaning := obx.value(5, 2, repetition=index + 1))]
    return obx.lines(5) if kind in _TEXT_TYPES else []


def _status(order: _Order, observations: list[Segment]) -> Status:
    whole = order.first(("OBR", 25)).upper()
    parts = {RESULT_STATUSES.get(code, "preliminary") for obx in observations if (code := obx.value(11).upper())}
    if RESULT_STATUSES.get(whole) == "withdrawn" or order.first(("ORC", 1)).upper() in ("CA", "OC", "CR"):
        return "withdrawn"
    # In table 0123, A means "some results are available". Radiology systems use it for an addendum, with signed parts.
    if "preliminary" in parts or (whole in ("", "A") and not parts) or (whole and whole not in RESULT_STATUSES):
        return "preliminary"
    if observations and all(obx.value(3, 1, 2).upper() == "ADT" for obx in observations):
        return "addendum"
    if whole not in ("", "F"):
        return RESULT_STATUSES[whole]
    return "corrected" if parts & {"corrected", "addendum"} else "final"
