"""What the objects of one answer share: the asker's patient and study, our equipment, and repeatable UIDs."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset
from pydicom.uid import (
    Comprehensive3DSRStorage,
    ComprehensiveSRStorage,
)

from likecase import __version__
from likecase.cases import Answer, Box, Code, Result
from likecase.dicom.attributes import assign, date, number, text, time
from likecase.dicom.own import MANUFACTURER, SCHEME, own_uid
from likecase.dicom.writing.content import code_item, concept
from likecase.dicom.writing.encoding import file_meta
from likecase.errors import UnusableError
from likecase.wording import Wording

_SERIES = {
    "list": (9001, "Likecase similar cases (not a report)"),
    "overlay": (9002, "Likecase overlay"),
    "montage": (9003, "Likecase montage"),
    "presentation-state": (9004, "Likecase marks"),
    "cad": (9005, "Likecase CAD marks"),
    "page": (9006, "Likecase answer (not a report)"),
}
"""The series number and description for each role that an object has in an answer."""
_SR_CLASSES = {"comprehensive": ComprehensiveSRStorage, "comprehensive-3d": Comprehensive3DSRStorage}
_PROCESSING_EQUIPMENT = Code("109102", "DCM", "Processing Equipment")


def role_of(dataset: Dataset) -> str:
    """Which of an answer's objects this is, such as "list"."""
    return next(role for role, (series, _) in _SERIES.items() if series == dataset.SeriesNumber)


def outline_within(box: Box, image: Dataset) -> NDArray[np.float64]:
    """A box's corners as a closed polyline, moved onto the image where they lie beyond it."""
    return np.array(box.outline, float).clip(0, [number(image, keyword) or np.inf for keyword in ("Columns", "Rows")])


def frame_numbers(image: Dataset, *frames: int) -> list[int] | None:
    """What a reference calls these frames, which count from 0. None for an image that has only one."""
    return sorted({frame + 1 for frame in frames}) if number(image, "NumberOfFrames") > 1 else None


def language() -> Dataset:
    """TID 1204."""
    name = Code("121049", "DCM", "Language of Content Item and Descendants")
    return code_item(name, Code("en", "RFC5646", "English"), "HAS CONCEPT MOD")


def private_code(value: str, meaning: str) -> Code:
    return Code(value, SCHEME, meaning)


def identity(source: Dataset, issuer: str) -> Dataset:
    """The source's patient and study. Absent and invalid values become empty, which their type allows."""
    if not text(source, "StudyInstanceUID") or "\\" in text(source, "StudyInstanceUID"):
        raise UnusableError("the object names no study that an answer could join")
    dataset = Dataset()
    dataset.StudyInstanceUID = text(source, "StudyInstanceUID")
    dataset.PatientID = text(source, "PatientID")
    if issuer:
        dataset.IssuerOfPatientID = printable(issuer)[:64]
    for keyword in ("PatientName", "ReferringPhysicianName"):
        groups = printable(text(source, keyword).partition("\\")[0]).split("=")[:3]
        setattr(dataset, keyword, "=".join("^".join(group.split("^")[:5])[:64] for group in groups))
    for keyword in ("PatientBirthDate", "StudyDate"):
        setattr(dataset, keyword, date(source, keyword))
    dataset.StudyTime = time(source, "StudyTime")
    dataset.PatientSex = sex if (sex := text(source, "PatientSex").upper()) in ("M", "F", "O") else ""
    for keyword, longest in (("AccessionNumber", 16), ("StudyID", 16), ("StudyDescription", 64)):
        value = text(source, keyword)
        setattr(dataset, keyword, value if len(value) <= longest and value.isprintable() and "\\" not in value else "")
    return dataset


@dataclass(frozen=True)
class Envelope:
    answer: Answer
    wordings: Mapping[str, Wording]
    identity: Dataset
    uid_seed: str
    sr_class: str

    @property
    def provenance(self) -> str:
        return f"{MANUFACTURER} {__version__}, generation {self.answer.generation}"

    @property
    def disclaimer(self) -> str:
        return self.wordings[self.answer.kind].disclaimer

    def wording(self, result: Result) -> Wording:
        return self.wordings[result.kind or self.answer.kind]

    def name_of(self, number: int) -> str:
        """What all objects call the answer's lesion with this number, such as "region 2"."""
        lesions = self.answer.lesions
        subject = self.wording(lesions[number - 1][0]).subject
        return f"{subject} {number}" if len(lesions) > 1 else f"this {subject}"

    def uid(self, role: str) -> str:
        return own_uid(self.uid_seed, role)

    def new_object(self, role: str, sop_class: str, modality: str, instance: int = 1) -> Dataset:
        """An object with all but its content: the patient, study, series, equipment and instance."""
        (series, description), now = _SERIES[role], datetime.now()
        day, moment = f"{now:%Y%m%d}", f"{now:%H%M%S.%f}"
        maker = {"Manufacturer": MANUFACTURER, "ManufacturerModelName": MANUFACTURER, "SoftwareVersions": __version__}
        equipment = assign(
            Dataset(),
            **maker,
            PurposeOfReferenceCodeSequence=[concept(_PROCESSING_EQUIPMENT)],
            ContributionDescription=f"{self.provenance}. {self.disclaimer}",
        )
        dataset = assign(
            Dataset(),
            **maker,
            SpecificCharacterSet="ISO_IR 192",
            SOPClassUID=sop_class,
            SOPInstanceUID=self.uid(role if instance == 1 else f"{role} {instance}"),
            InstanceNumber=instance,
            InstanceCreationDate=day,
            InstanceCreationTime=moment,
            Modality=modality,
            SeriesInstanceUID=self.uid(f"{role} series"),
            SeriesNumber=series,
            SeriesDescription=description,
            SeriesDate=day,
            SeriesTime=moment,
            ContributingEquipmentSequence=[equipment],
        )
        dataset.update(self.identity)
        dataset.preamble = bytes(128)
        dataset.file_meta = file_meta(sop_class, dataset.SOPInstanceUID)
        return dataset

    def document(self, role: str, content: Dataset, images: Sequence[Dataset] = ()) -> Dataset:
        """An unverified SR whose content refers to `images`."""
        document = self.new_object(role, _SR_CLASSES[self.sr_class], "SR")
        document.update(content)
        scheme = assign(
            Dataset(),
            CodingSchemeDesignator=SCHEME,
            CodingSchemeName="Likecase concepts",
            CodingSchemeResponsibleOrganization=MANUFACTURER,
        )
        if images:
            document.CurrentRequestedProcedureEvidenceSequence = _evidence(images)
        # There is no Preliminary Flag, since a PACS lists a document that is flagged FINAL as a signed report.
        return assign(
            document,
            CompletionFlag="COMPLETE",
            VerificationFlag="UNVERIFIED",
            ContentDate=document.SeriesDate,
            ContentTime=document.SeriesTime,
            CodingSchemeIdentificationSequence=[scheme],
            PerformedProcedureCodeSequence=[],
            ReferencedPerformedProcedureStepSequence=[],
        )

    def reference(self, role: str, like: Dataset) -> list[Dataset]:
        """A hierarchical reference to one of this answer's objects, which has the study and class of `like`."""
        stand_in = assign(Dataset(), StudyInstanceUID=like.StudyInstanceUID, SOPClassUID=like.SOPClassUID)
        return _evidence(
            [assign(stand_in, SeriesInstanceUID=self.uid(f"{role} series"), SOPInstanceUID=self.uid(role))]
        )


def _evidence(images: Sequence[Dataset]) -> list[Dataset]:
    """Hierarchical references (PS3.3 C.17.2.1)."""
    studies: dict[str, dict[str, list[Dataset]]] = {}
    for image in images:
        series = studies.setdefault(text(image, "StudyInstanceUID"), {})
        series.setdefault(text(image, "SeriesInstanceUID"), []).append(
            assign(Dataset(), ReferencedSOPClassUID=image.SOPClassUID, ReferencedSOPInstanceUID=image.SOPInstanceUID)
        )
    return [
        assign(
            Dataset(),
            StudyInstanceUID=study_uid,
            ReferencedSeriesSequence=[
                assign(Dataset(), SeriesInstanceUID=series_uid, ReferencedSOPSequence=held)
                for series_uid, held in series.items()
            ],
        )
        for study_uid, series in studies.items()
    ]


def printable(value: str) -> str:
    """The text with a space for each control character."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", " ", value)
