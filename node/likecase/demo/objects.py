"""Valid DICOM objects as a modality, a viewer and a reporting system would send them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import highdicom as hd
import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset, uid
from pydicom.sr.coding import Code
from pydicom.valuerep import format_number_as_ds

from likecase.cases import Box, Image, Label, Patient, Volume
from likecase.dicom.attributes import assign
from likecase.dicom.writing.encoding import file_meta

OF_INTEREST = Code("113000", "DCM", "Of Interest")
REJECTED_FOR_QUALITY = Code("113001", "DCM", "Rejected for Quality Reasons")
FINDINGS = {"mass": Code("4147007", "SCT", "Mass"), "normal": Code("17621005", "SCT", "Normal")}
VIEWS = {"CC": Code("399162004", "SCT", "cranio-caudal"), "MLO": Code("399368009", "SCT", "medio-lateral oblique")}
MAKER = "Likecase phantoms"


def new_uid() -> str:
    return uid.generate_uid(None)


@dataclass(frozen=True)
class Study:
    patient: Patient
    name: str = "Phantom^Demo"
    uid: str = field(default_factory=new_uid)
    accession: str = ""
    date: str = "20240115"


def mammogram(study: Study, image: Image, laterality: str = "L", view: str = "CC") -> Dataset:
    """A 12-bit FOR PRESENTATION mammogram that reads back as exactly `image`."""
    dataset = _with_pixels(
        header(study, uid.DigitalMammographyXRayImageStorageForPresentation, "MG"), image.pixels.astype("<u2") * 16, 12
    )
    view_code = hd.sr.CodedConcept.from_code(VIEWS[view])
    view_code.ViewModifierCodeSequence = []
    return assign(
        dataset,
        ImageType=["ORIGINAL", "PRIMARY", ""],
        PresentationIntentType="FOR PRESENTATION",
        SeriesDescription=f"{laterality} {view}",
        ImageLaterality=laterality,
        ViewPosition=view,
        ViewCodeSequence=[view_code],
        PatientOrientation=["A", "R" if view == "CC" else "FR"],
        BodyPartExamined="BREAST",
        AnatomicRegionSequence=[hd.sr.CodedConcept("76752008", "SCT", "Breast")],
        OrganExposed="BREAST",
        BreastImplantPresent="NO",
        PositionerType="MAMMOGRAPHIC",
        DetectorType="DIRECT",
        ImagerPixelSpacing=_decimals((image.spacing or (0.1, 0.1))[::-1]),
        AcquisitionContextSequence=[],
        PixelIntensityRelationship="LOG",
        PixelIntensityRelationshipSign=-1,
        RescaleIntercept=0,
        RescaleSlope=1,
        RescaleType="US",
        WindowCenter=2040.5,
        WindowWidth=4081,
        PresentationLUTShape="IDENTITY",
        LossyImageCompression="00",
        BurnedInAnnotation="NO",
    )


def ct_series(study: Study, volume: Volume) -> list[Dataset]:
    """One axial CT image a slice, head first."""
    series, frame, spacing = new_uid(), new_uid(), volume.spacing or (1.0, 1.0, 1.0)
    return [
        assign(
            _with_pixels(header(study, uid.CTImageStorage, "CT"), (voxels.astype("<i2") + 1024), 16),
            SeriesInstanceUID=series,
            SeriesDescription="Chest",
            InstanceNumber=index + 1,
            ImageType=["ORIGINAL", "PRIMARY", "AXIAL"],
            BodyPartExamined="CHEST",
            PatientPosition="HFS",
            FrameOfReferenceUID=frame,
            PositionReferenceIndicator="",
            ImageOrientationPatient=[1, 0, 0, 0, 1, 0],
            ImagePositionPatient=_decimals((0, 0, -index * spacing[0])),
            PixelSpacing=_decimals(spacing[1:]),
            SliceThickness=_decimals(spacing[:1]),
            KVP=120,
            AcquisitionNumber=1,
            RescaleIntercept=-1024,
            RescaleSlope=1,
            WindowCenter=-600,
            WindowWidth=1500,
        )
        for index, voxels in enumerate(volume.voxels)
    ]


def drawing(image: Dataset, boxes: Sequence[Box], label: Label | None = None, *, name: str = "") -> Dataset:
    """A TID 1500 measurement report in which a person drew each box on `image`, and coded or named it."""
    named = Code("CORNERSTONEFREETEXT", "CORNERSTONEJS", name) if name else None
    source = hd.sr.SourceImageForRegion.from_source_image(image)
    groups = [
        hd.sr.PlanarROIMeasurementsAndQualitativeEvaluations(
            tracking_identifier=hd.sr.TrackingIdentifier(uid=new_uid(), identifier=f"ROI {number}"),
            referenced_region=hd.sr.ImageRegion("POLYLINE", np.array(box.outline, float), source),
            finding_type=FINDINGS[label] if label else named,
        )
        for number, box in enumerate(boxes, 1)
    ]
    person = hd.sr.ObserverContext(
        hd.sr.CodedConcept("121006", "DCM", "Person"), hd.sr.PersonObserverIdentifyingAttributes("Reader^Demo")
    )
    content = hd.sr.MeasurementReport(
        hd.sr.ObservationContext(person), Code("71651007", "SCT", "Mammography"), imaging_measurements=groups
    )
    document = hd.sr.ComprehensiveSR([image], content[0], new_uid(), 90, new_uid(), 1, manufacturer=MAKER)
    return assign(document, SeriesDescription="Drawing", SpecificCharacterSet="ISO_IR 192")


def report(study: Study, text: str, status: str = "final", replaces: Sequence[Dataset | str] = ()) -> Dataset:
    """A Basic Text SR. `status` is preliminary, final or addendum; a correction `replaces` reports or their UIDs."""
    title = ("55107-7", "LN", "Addendum") if status == "addendum" else ("18748-4", "LN", "Diagnostic imaging report")
    dataset = assign(
        header(study, uid.BasicTextSRStorage, "SR"),
        ValueType="CONTAINER",
        ConceptNameCodeSequence=[hd.sr.CodedConcept(*title)],
        ContinuityOfContent="SEPARATE",
        ContentSequence=[hd.sr.TextContentItem(Code("121071", "DCM", "Finding"), text, "CONTAINS")],
        PreliminaryFlag="PRELIMINARY" if status == "preliminary" else "FINAL",
        CompletionFlag="PARTIAL" if status == "preliminary" else "COMPLETE",
        VerificationFlag="UNVERIFIED",
        ReferencedPerformedProcedureStepSequence=[],
        PerformedProcedureCodeSequence=[],
    )
    if replaces:
        dataset.PredecessorDocumentsSequence = [_predecessor(study, earlier) for earlier in replaces]
    return dataset


def selection(study: Study, datasets: Sequence[Dataset], title: Code = OF_INTEREST) -> Dataset:
    """A key object selection or, with a title such as `REJECTED_FOR_QUALITY`, a rejection note."""
    content = hd.ko.KeyObjectSelection(title, datasets)
    document = hd.ko.KeyObjectSelectionDocument(datasets, content, new_uid(), 91, new_uid(), 1, manufacturer=MAKER)
    return assign(document, **_identity(study))


def header(study: Study, sop_class: str, modality: str) -> Dataset:
    """What every object has, in a series of its own."""
    dataset = assign(
        Dataset(),
        **_identity(study),
        SOPClassUID=sop_class,
        SOPInstanceUID=new_uid(),
        SeriesInstanceUID=new_uid(),
        Modality=modality,
        Manufacturer=MAKER,
        SeriesNumber=1,
        InstanceNumber=1,
        ContentDate=study.date,
        ContentTime="120000",
    )
    dataset.file_meta = file_meta(sop_class, dataset.SOPInstanceUID)
    dataset.preamble = bytes(128)
    return dataset


def _identity(study: Study) -> dict[str, str]:
    return {
        "SpecificCharacterSet": "ISO_IR 192",
        "PatientID": study.patient.id,
        "IssuerOfPatientID": study.patient.issuer,
        "PatientName": study.name,
        "PatientBirthDate": "19600101",
        "PatientSex": "F",
        "StudyInstanceUID": study.uid,
        "AccessionNumber": study.accession,
        "StudyDate": study.date,
        "StudyTime": "120000",
        "StudyID": "1",
        "ReferringPhysicianName": "",
    }


def _predecessor(study: Study, earlier: Dataset | str) -> Dataset:
    if isinstance(earlier, str):
        series_uid, instance_uid = new_uid(), earlier
    else:
        series_uid, instance_uid = earlier.SeriesInstanceUID, earlier.SOPInstanceUID
    instance = assign(Dataset(), ReferencedSOPClassUID=uid.BasicTextSRStorage, ReferencedSOPInstanceUID=instance_uid)
    series = assign(Dataset(), SeriesInstanceUID=series_uid, ReferencedSOPSequence=[instance])
    return assign(Dataset(), StudyInstanceUID=study.uid, ReferencedSeriesSequence=[series])


def _with_pixels(dataset: Dataset, pixels: NDArray[Any], bits: int) -> Dataset:
    dataset.set_pixel_data(pixels, "MONOCHROME2", bits, generate_instance_uid=False)
    return dataset


def _decimals(values: Sequence[float]) -> list[str]:
    return [format_number_as_ds(float(value)) for value in values]
