"""What any received object is and says, without decoding an image."""

import hashlib
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from pathlib import Path

from pydicom import Dataset, uid

from likecase.cases import Drawing, Instance, Patient, Report
from likecase.dicom.attributes import concept, date, descendants, items, referenced_uids, text, time
from likecase.dicom.own import has_own_content, is_own
from likecase.dicom.reading import limits
from likecase.dicom.reading.axes import with_axes_joined
from likecase.dicom.reading.files import File, read_file, salvage_header
from likecase.dicom.reading.images import Reading, read_image_header, unused
from likecase.dicom.reading.placing import refers_to_segment
from likecase.dicom.reading.presentation_states import read_presentation_state
from likecase.dicom.reading.reports import predecessors, read_report_text, report_status, report_subject
from likecase.dicom.reading.segmentations import read_segmentation
from likecase.dicom.reading.sr_drawings import read_sr_drawings
from likecase.errors import UnusableError
from likecase.settings import LabelWords

_STRUCTURED_REPORTS, _PRESENTATION_STATES = "1.2.840.10008.5.1.4.1.1.88.", "1.2.840.10008.5.1.4.1.1.11."
_SEGMENTATIONS = {uid.SegmentationStorage, "1.2.840.10008.5.1.4.1.1.66.7"}  # The second holds label maps.
_CORRECTIONS = {"DCM:113001", "DCM:113037", "DCM:113038"}  # for quality, for patient safety, wrong worklist entry
_RETENTION_EXPIRED = "DCM:113039"
_LEAST_REPORT_WORDS = 12
"""With fewer words than this beside its shapes, an SR is a labelled drawing and not an illustrated report."""


def read_instance(path: Path, labels: LabelWords, *, issuer: str = "", character_set: str = "") -> Instance:
    """Classifies a sound object and refuses a damaged one. `issuer` serves where the object names none."""
    file = read_file(path, character_set)
    _uid(file.header, "SOPClassUID", "SOP Class UID")
    _uid(file.header, "SeriesInstanceUID", "Series Instance UID")
    if _uid(file.header, "SOPInstanceUID", "SOP Instance UID") != file.stored_uid:
        raise UnusableError("the SOP Instance UID differs from the one that the object was sent or stored under")
    instance = _identified(file.header, _uid(file.header, "StudyInstanceUID", "Study Instance UID"), issuer)
    return replace(instance, **_reading(file, instance, labels))


def read_damaged(path: Path, *, issuer: str = "", character_set: str = "") -> Instance:
    """Reads what a refused object still tells of its patient and study, as an unused or own instance.

    Either may be empty. Raises UnusableError if neither can be read.
    """
    header = salvage_header(path, character_set)
    study_uid = text(header, "StudyInstanceUID")
    study_uid = study_uid if _is_uid(study_uid) else ""
    if not (study_uid or text(header, "PatientID")):
        raise UnusableError("the object names neither a patient nor a study")
    return replace(_identified(header, study_uid, issuer), kind="own" if is_own(header) else "unused")


def _is_uid(found: str) -> bool:
    # Letters break the standard but do occur, and harm nothing: no path or key is built from a raw UID.
    return len(found) <= 64 and found.isascii() and found.isprintable() and "\\" not in found


def _uid(header: Dataset, keyword: str, name: str) -> str:
    found = text(header, keyword)
    if not found:
        raise UnusableError(f"the object has no {name}")
    if not _is_uid(found):
        raise UnusableError(f"the {name} is longer than 64 characters or is malformed")
    return found


def _identified(header: Dataset, study_uid: str, issuer: str) -> Instance:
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
    if is_own(header) or has_own_content(header):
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
    # An archive that clears its disks says nothing against the objects, so this note withdraws none.
    if concept(header).key == _RETENTION_EXPIRED:
        return {"kind": "rejection"}
    named = [reference for item in descendants(header) for reference in items(item, "ReferencedSOPSequence")]
    evidence = items(
        header, "CurrentRequestedProcedureEvidenceSequence", "ReferencedSeriesSequence", "ReferencedSOPSequence"
    )
    if not (references := referenced_uids(named) or referenced_uids(evidence)):
        return unused("the key object selection names no object")
    return {"kind": "rejection" if concept(header).key in _CORRECTIONS else "selection", "references": references}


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
    if not (sized := [one for one in drawings if min(one.box.width, one.box.height) >= 1 or refers_to_segment(one)]):
        raise UnusableError("the drawing has no size")
    locations = _locations(header)
    # A drawing that names no image lies in the object's evidence, if that is one series.
    series = list({found["series_uid"]: found for found in locations.values()}.values())
    locations[""] = series[0] if len(series) == 1 else {}
    located = (replace(drawing, **locations.get(drawing.image_uid, {})) for drawing in with_axes_joined(sized))
    return {"kind": "drawing", "drawings": tuple(dict.fromkeys(located)), "references": predecessors(header)}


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
