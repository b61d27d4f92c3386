"""Which documents are a radiologist's report, and how final each is."""

import re
from typing import Literal

from pydicom import Dataset, uid

from likecase.cases import Code
from likecase.dicom.attributes import children, codes, concept, items, referenced_uids, text, value
from likecase.dicom.reading.devices import made_by_device
from likecase.dicom.reading.sr_drawings import CAD_CLASSES, observers
from likecase.dicom.reading.sr_text import report_text

MEASUREMENT_TITLES = {"DCM:126000", "DCM:126001", "DCM:126002", "DCM:126003"}

_NARRATIVE_CLASSES = {
    uid.BasicTextSRStorage,
    uid.EnhancedSRStorage,
    uid.ComprehensiveSRStorage,
    uid.Comprehensive3DSRStorage,
}
_SUBJECTS = {"DCM:121058", "DCM:121065", "DCM:123014"}  # Procedure reported, Procedure Description, Target Region
_SUBJECT_SEQUENCES = (
    "ConceptNameCodeSequence",
    "ProcedureCodeSequence",
    "PerformedProcedureCodeSequence",
    "AnatomicRegionSequence",
)
_MOST_SUBJECTS, _LONGEST_DESCRIPTION = 50, 256
_DOSE_TITLES = {"DCM:113701", "DCM:113500", "DCM:128401"}
_DOSE = re.compile(r"\b(dose (report|record|summary|info)|radiation dose|relat.rio de dose)", re.IGNORECASE)
_TRACES = {"ECG", "EPS", "HD", "RESP"}
_ADDENDUM = re.compile(r"\b(addend(um|a)|adendo)\b", re.IGNORECASE)
_PRELIMINARY = re.compile(r"\b(preliminary?|draft|provisional|provis.rio)\b", re.IGNORECASE)
_CORRECTED = re.compile(r"\b(corrected|correction|amended|corrigido|retificado)\b", re.IGNORECASE)


def read_report_text(document: Dataset) -> tuple[str, str]:
    """Returns the text of an SR or PDF, and the reason to give if that is empty."""
    sop_class, title = text(document, "SOPClassUID"), concept(document)
    if title.key in _DOSE_TITLES or _DOSE.search(_title(document)):
        return "", "the document is a radiation dose report"
    if text(document, "Modality") in _TRACES:
        return "", "the document is a machine's recording, not a radiology report"
    if sop_class == uid.EncapsulatedPDFStorage:
        if _written_by_device(document):
            return "", "the PDF is the output of a CAD or AI device, not a radiologist's report"
        from likecase.dicom.reading.pdf_text import pdf_text  # Slow to import, and only PDFs need it.

        return pdf_text(value(document, "EncapsulatedDocument")), "the PDF holds no text: it may be a scan"
    if sop_class in CAD_CLASSES or sop_class not in _NARRATIVE_CLASSES or _written_by_device(document):
        return "", "the document holds a machine's measurements, with no report text and no drawn region"
    if title.key in MEASUREMENT_TITLES:
        reason = (
            "the measurement report has no shape that encloses or spans a region: draw a box, an ellipse or a ruler"
        )
        return report_text(document, coded_only=True), reason
    return report_text(document), "the structured report holds no text"


def _written_by_device(document: Dataset) -> bool:
    """Whether a device wrote the document and no person has verified it."""
    seen_by = observers(document)
    by_device = seen_by == {"device"} if seen_by else made_by_device(document)
    return by_device and text(document, "VerificationFlag") != "VERIFIED"


def report_subject(document: Dataset) -> tuple[Code, ...]:
    """What an SR or PDF says that it is about: its title, procedures and body part."""
    stated = [item for item in children(document) if concept(item).key in _SUBJECTS]
    requests = items(document, "ReferencedRequestSequence") + items(document, "RequestAttributesSequence")
    found = [code for sequence in _SUBJECT_SEQUENCES for code in codes(document, sequence)]
    found += [code for item in stated for code in codes(item, "ConceptCodeSequence")]
    found += [code for request in requests for code in codes(request, "RequestedProcedureCodeSequence")]
    described = [text(document, keyword) for keyword in ("DocumentTitle", "StudyDescription", "BodyPartExamined")]
    described += [text(item, "TextValue") for item in stated]
    described += [text(request, "RequestedProcedureDescription") for request in requests]
    found += [Code(meaning=words[:_LONGEST_DESCRIPTION]) for words in described if words]
    return tuple(dict.fromkeys(found))[:_MOST_SUBJECTS]


def predecessors(document: Dataset) -> tuple[str, ...]:
    return referenced_uids(
        items(document, "PredecessorDocumentsSequence", "ReferencedSeriesSequence", "ReferencedSOPSequence")
    )


def report_status(document: Dataset, body: str) -> Literal["preliminary", "final", "corrected", "addendum"]:
    """Tells how final a report is. Verification Flag does not decide: many systems never set it."""
    flag, title = text(document, "PreliminaryFlag"), _title(document)
    opening = body.splitlines()[:2]

    def announces(pattern: re.Pattern[str]) -> bool:
        return bool(pattern.search(title)) or any(pattern.match(line.lstrip("*-=# ")) for line in opening)

    unfinished = text(document, "CompletionFlag") == "PARTIAL" or announces(_PRELIMINARY)
    if flag == "PRELIMINARY" or (unfinished and flag != "FINAL"):
        return "preliminary"
    if announces(_ADDENDUM) or concept(document).key == "LN:55107-7":
        return "addendum"
    return "corrected" if predecessors(document) or announces(_CORRECTED) else "final"


def _title(document: Dataset) -> str:
    return f"{concept(document).meaning} {text(document, 'DocumentTitle')} {text(document, 'SeriesDescription')}"
