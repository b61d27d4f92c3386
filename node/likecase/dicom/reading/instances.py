"""What any received object is and says, without decoding an image."""

import hashlib
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from pathlib import Path

from pydicom import Dataset, uid

from likecase.cases import Drawing, Instance, Patient, Report
from likecase.dicom.attributes import concept, date, descendants, items, referenced_uids, text, time
from likecase.dicom.own import is_own
from likecase.dicom.reading import limits
from likecase.dicom.reading.files import File, read_file, salvage_header
from likecase.dicom.reading.images import Reading, read_image_header, unused
from likecase.dicom.reading.presentation_states import read_presentation_state
from likecase.dicom.reading.reports import predecessors, read_report_text, report_status, report_subject
from likecase.dicom.reading.segmentations import read_segmentation
from likecase.dicom.reading.sr_drawings import read_sr_drawings
from likecase.errors import UnusableError
from likecase.settings import LabelWords

_STRUCTURED_REPORTS, _PRESENTATION_STATES = "1.2.840.10008.5.1.4.1.1.88.", "1.2.840.10008.5.1.4.1.1.11."
_SEGMENTATIONS = {uid.SegmentationStorage, "1.2.840.10008.5.1.4.1.1.66.7"}  # The second holds label maps.
_REJECTIONS = {"DCM:113001", "DCM:113037", "DCM:113038", "DCM:113039"}
_LEAST_REPORT_WORDS = 12
"""With fewer words than this beside its shapes, an SR is a labelled drawing and not an illustrated report."""


def read_instance(path: Path, labels: LabelWords, *, issuer: str = "", character_set: str = "") -> Instance:
    """Classifies a sound object and refuses a damaged one. `issuer` serves where the object names none."""
    file = read_file(path, character_set)
    _uid(file.header, "SOPClassUID", "SOP Class UID")
    _uid(file.header, "SeriesInstanceUID", "Series Instance UID")
    if _uid(file.header, "SOPInstanceUID", "SOP Instance UID") != file.stored_uid:
        raise UnusableError("the SOP Instance UID differs from the one that the object was sent or stored under")
    instance = _identified(file.header, issuer)
    return replace(instance, **_reading(file, instance, labels))


def read_damaged(path: Path, *, issuer: str = "", character_set: str = "") -> Instance:
    """Reads the patient and study of a refused object. Raises UnusableError if not even those can be read."""
    header = salvage_header(path, character_set)
    return replace(_identified(header, issuer), kind="own" if is_own(header) else "unused")


def _uid(header: Dataset, keyword: str, name: str) -> str:
    found = text(header, keyword)
    if not found:
        raise UnusableError(f"the object has no {name}")
    # Letters break the standard but do occur, and harm nothing: no path or key is built from a raw UID.
    if len(found) > 64 or not (found.isascii() and found.isprintable()) or "\\" in found:
        raise UnusableError(f"the {name} is longer than 64 characters or is malformed")
    return found


def _identified(header: Dataset, issuer: str) -> Instance:
    study_uid = _uid(header, "StudyInstanceUID", "Study Instance UID")
    # Patients without an ID must not all become one patient.
    patient_id = text(header, "PatientID") or f"unidentified-{hashlib.sha256(study_uid.encode()).hexdigest()[:24]}"
    moments = (
        date(header, f"{event}Date") and event for event in ("Content", "PresentationCreation", "InstanceCreation")
    )
    event = next(filter(None, moments), "")
    return Instance(
        uid=text(header, "SOPInstanceUID"),
        kind="unused",
        patient=Patient(patient_id, text(header, "IssuerOfPatientID") or issuer),
        study_uid=study_uid,
        series_uid=text(header, "SeriesInstanceUID"),
        accession=text(header, "AccessionNumber"),
        study_date=date(header, "StudyDate"),
        created=event and date(header, f"{event}Date") + time(header, f"{event}Time")[:6],
    )


def _reading(file: File, instance: Instance, labels: LabelWords) -> Reading:
    header = file.header
    sop_class = text(header, "SOPClassUID")
    if is_own(header):
        return {"kind": "own"}
    if sop_class == uid.KeyObjectSelectionDocumentStorage:
        return _selection(header)
    if sop_class.startswith(_STRUCTURED_REPORTS) or sop_class == uid.EncapsulatedPDFStorage:
        return _document(header, instance, labels)
    if sop_class.startswith(_PRESENTATION_STATES):
        reason = (
            "the presentation state has no shape that encloses or spans a region: draw a box, an ellipse or a ruler"
        )
        return _drawn(header, read_presentation_state(header, labels)) or unused(reason)
    if sop_class in _SEGMENTATIONS:
        return _drawn(header, read_segmentation(file, labels)) or unused("the segmentation is empty")
    return read_image_header(file)


def _selection(header: Dataset) -> Reading:
    named = [reference for item in descendants(header) for reference in items(item, "ReferencedSOPSequence")]
    evidence = items(
        header, "CurrentRequestedProcedureEvidenceSequence", "ReferencedSeriesSequence", "ReferencedSOPSequence"
    )
    if not (references := referenced_uids(named) or referenced_uids(evidence)):
        return unused("the key object selection names no object")
    return {"kind": "rejection" if concept(header).key in _REJECTIONS else "selection", "references": references}


def _document(header: Dataset, instance: Instance, labels: LabelWords) -> Reading:
    body, reason = read_report_text(header)
    limits.REPORT_CHARACTERS.check(len(body))
    drawn = _drawn(header, read_sr_drawings(header, labels))
    if not body:
        return drawn or unused(reason)
    status = report_status(header, body)
    report = Report(
        id=instance.uid,
        patient=instance.patient,
        text=body,
        status=status,
        study_uid=instance.study_uid,
        accession=instance.accession
        or "".join(text(item, "AccessionNumber") for item in items(header, "ReferencedRequestSequence")[:1]),
        issued=instance.created,
        replaces=predecessors(header),
        about=report_subject(header),
    )
    is_drawing = drawn and (len(body.split()) < _LEAST_REPORT_WORDS or concept(header).key == "DCM:126000")
    return drawn | {"kind": "drawing" if is_drawing else "report", "report": report}


def _drawn(header: Dataset, found: Iterable[Drawing]) -> Reading:
    """The reading of an object with these drawings, or nothing if there are none."""
    drawings = list(islice(found, limits.DRAWINGS.most + 1))
    limits.DRAWINGS.check(len(drawings))
    if not drawings:
        return {}
    # A stray click beside real drawings does not spoil them.
    if not (sized := [drawing for drawing in drawings if min(drawing.box.width, drawing.box.height) >= 1]):
        raise UnusableError("the drawing has no size")
    locations = _locations(header)
    placed = (replace(drawing, **locations.get(drawing.image_uid, {})) for drawing in sized)
    return {"kind": "drawing", "drawings": tuple(dict.fromkeys(placed)), "references": predecessors(header)}


def _locations(header: Dataset) -> dict[str, Reading]:
    """The study and series of each instance that an object lists, which a fetch needs."""
    studies = [
        header,
        *items(header, "StudiesContainingOtherReferencedInstancesSequence"),
        *items(header, "PertinentOtherEvidenceSequence"),
        *items(header, "CurrentRequestedProcedureEvidenceSequence"),
    ]
    return {
        instance_uid: {"study_uid": text(study, "StudyInstanceUID"), "series_uid": text(series, "SeriesInstanceUID")}
        for study in studies
        for series in items(study, "ReferencedSeriesSequence")
        for keyword in ("ReferencedSOPSequence", "ReferencedImageSequence", "ReferencedInstanceSequence")
        for instance_uid in referenced_uids(items(series, keyword))
    }
