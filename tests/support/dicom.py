"""DICOM objects as other software writes them, and checks by other software."""

import copy
import io
import itertools
import subprocess

import highdicom as hd
import numpy as np
from matplotlib.figure import Figure
from pydicom import Dataset, dcmread, uid

from likecase.cases import Image, Patient
from likecase.demo import objects
from likecase.dicom.reading.instances import read_instance
from likecase.settings import LabelWords

STUDY = objects.Study(Patient("P1", "H"), name="Müller^Zoë", accession="A1")
_names = itertools.count()


def save(folder, dataset):
    path = folder / f"{next(_names)}.dcm"
    dataset.save_as(path)
    return path


def read(folder, dataset, words=None, **options):
    return read_instance(save(folder, dataset), words or LabelWords(), **options)


def changed(dataset, **attributes):
    """Sets attributes, and deletes those given as None."""
    for keyword, value in attributes.items():
        if value is None:
            dataset.pop(keyword, None)
        else:
            setattr(dataset, keyword, value)
    return dataset


def item(**attributes):
    return changed(Dataset(), **attributes)


def ramp():
    """A small image with every grey level."""
    return Image((np.arange(96 * 64) % 256).astype(np.uint8).reshape(96, 64), (0.1, 0.2))


def small_mammogram(study=STUDY, **attributes):
    return changed(objects.mammogram(study, ramp()), **attributes)


def code(key, meaning="Concept"):
    scheme, value = key.split(":")
    return [item(CodeValue=value, CodingSchemeDesignator=scheme, CodeMeaning=meaning)]


def content(value_type, name, *children, relationship="CONTAINS", **attributes):
    return item(
        RelationshipType=relationship,
        ValueType=value_type,
        ConceptNameCodeSequence=name,
        ContentSequence=list(children) or None,
        **attributes,
    )


def coded(name, value, *children, relationship="CONTAINS"):
    return content("CODE", name, *children, relationship=relationship, ConceptCodeSequence=value)


def structured_report(study, title, *children, sop_class=uid.EnhancedSRStorage):
    document = changed(objects.report(study, "-"), ConceptNameCodeSequence=title, ContentSequence=list(children))
    document.SOPClassUID = document.file_meta.MediaStorageSOPClassUID = sop_class
    return document


def reference(image):
    return item(ReferencedSOPClassUID=image.SOPClassUID, ReferencedSOPInstanceUID=image.SOPInstanceUID)


def ohif_drawing(study, image, shapes, label="", tool="RectangleROI"):
    """One measurement group with each (graphic type, coordinates) under a number of its own, and no issuer."""
    parts = [content("TEXT", code("DCM:112039"), TextValue=f"Cornerstone3DTools@^0.1.0:{tool}")]
    if label:
        parts.append(coded(code("DCM:121071"), code("CORNERSTONEJS:CORNERSTONEFREETEXT", label)))
    for graphic_type, data in [*shapes, ("POINT", [1, 1])]:
        source = content("IMAGE", None, relationship="SELECTED FROM", ReferencedSOPSequence=[reference(image)])
        shape = content(
            "SCOORD", None, source, relationship="INFERRED FROM", GraphicType=graphic_type, GraphicData=list(data)
        )
        parts.append(content("NUM", code("SRT:G-A166", "Area"), shape))
    measurements = content("CONTAINER", code("DCM:126010"), content("CONTAINER", code("DCM:125007"), *parts))
    return changed(structured_report(study, code("DCM:126000"), measurements), IssuerOfPatientID=None)


def annotation(graphic_type, data, units="PIXEL", text=""):
    graphic = item(GraphicAnnotationUnits=units, GraphicType=graphic_type, GraphicData=list(data))
    words = item(UnformattedTextValue=text, AnchorPointAnnotationUnits=units, AnchorPoint=list(data[:2]))
    return item(GraphicObjectSequence=[graphic], TextObjectSequence=[words] if text else None)


def presentation_state(study, image, annotations, **attributes):
    """A GSPS that, like Weasis', names its image only at the top level."""
    area = item(DisplayedAreaTopLeftHandCorner=[1, 1], DisplayedAreaBottomRightHandCorner=[image.Columns, image.Rows])
    series = item(SeriesInstanceUID=image.SeriesInstanceUID, ReferencedImageSequence=[reference(image)])
    return changed(
        objects.header(study, uid.GrayscaleSoftcopyPresentationStateStorage, "PR"),
        ReferencedSeriesSequence=[series],
        DisplayedAreaSelectionSequence=[area],
        GraphicAnnotationSequence=list(annotations),
        **attributes,
    )


def segmentation(image, mask, finding="mass", algorithm="MANUAL", kind="BINARY", **options):
    maker = hd.AlgorithmIdentificationSequence(
        "Net", hd.sr.CodedConcept("123110", "DCM", "Artificial Intelligence"), "1"
    )
    tissue = hd.sr.CodedConcept("85756007", "SCT", "Tissue")
    segment = hd.seg.SegmentDescription(1, "Segment 1", tissue, objects.FINDINGS.get(finding, tissue), algorithm, maker)
    uids = objects.new_uid(), 1, objects.new_uid(), 1
    return hd.seg.Segmentation(
        [image], mask.astype(np.uint8), kind, [segment], *uids, "Viewer", "Brush", "1", "1", **options
    )


def moved_segmentation(image, mask, position, spacing, **attributes):
    """A segmentation of `image` on a grid of its own."""
    blank = changed(copy.deepcopy(image), Rows=mask.shape[0], Columns=mask.shape[1])
    dataset = segmentation(blank, mask)
    dataset.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence = [item(PixelSpacing=list(spacing[::-1]))]
    frame = dataset.PerFrameFunctionalGroupsSequence[0]
    frame.PlanePositionSequence = [item(ImagePositionPatient=list(position))] if position else []
    return changed(dataset, **attributes)


def pdf_report(study, text, title="Radiology report"):
    figure, file = Figure(), io.BytesIO()
    figure.text(0.1, 0.5, text)
    figure.savefig(file, format="pdf")
    return changed(
        objects.header(study, uid.EncapsulatedPDFStorage, "DOC"),
        DocumentTitle=title,
        MIMETypeOfEncapsulatedDocument="application/pdf",
        EncapsulatedDocument=file.getvalue(),
    )


def validation_errors(program, path):
    """What dciodvfy calls an error in the file, and for an SR what dsrdump does."""
    checked = subprocess.run([program("dciodvfy"), path], capture_output=True, text=True, errors="replace")
    errors = [line for line in checked.stderr.splitlines() if "Error" in line or "Abort" in line]
    if dcmread(path).Modality == "SR":
        dumped = subprocess.run([program("dsrdump"), path], capture_output=True, text=True, errors="replace")
        errors += [line for line in dumped.stderr.splitlines() if line.startswith(("E:", "F:"))]
        errors += ["dsrdump failed"] * bool(dumped.returncode)
    return errors
