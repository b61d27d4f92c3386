"""What an image's header says it shows."""

import re
from typing import Any

from pydicom import Dataset, uid

from likecase.cases import Side
from likecase.dicom.attributes import codes, concept, items, referenced_uids, text, words
from likecase.dicom.reading.files import File
from likecase.dicom.reading.frames import Frames
from likecase.dicom.reading.geometry import frame_groups, holder, pixel_spacing, planes_of
from likecase.dicom.reading.greyscale import is_for_processing
from likecase.dicom.reading.provenance import is_in_doubt
from likecase.dicom.reading.tomosynthesis import PROJECTION_CLASSES, image_type_of, is_projection

Reading = dict[str, Any]
"""An instance's kind, and the fields that go with that kind."""

_MAMMOGRAMS = {
    uid.DigitalMammographyXRayImageStorageForPresentation,
    uid.DigitalMammographyXRayImageStorageForProcessing,
}
_BREAST_CLASSES = {*_MAMMOGRAMS, *PROJECTION_CLASSES, uid.BreastTomosynthesisImageStorage}
CT_CLASSES = {uid.CTImageStorage, uid.EnhancedCTImageStorage, uid.LegacyConvertedEnhancedCTImageStorage}
_CONTRAST = re.compile(r"SUBTRACT|RECOMBINED|HIGH[_ ]ENERGY|\bADDITION\b")
"""Image Type's values for contrast-enhanced mammography (PS3.3 C.8.11.7.1.4), and the makers' own."""
_CONTRAST_SERIES = re.compile(r"SUBTRACT|RECOMBINED")
_MODIFIERS = "ViewCodeSequence", "ViewModifierCodeSequence"
_SPECIMEN = "SCT:127457009"
_VAGUE_MODALITIES = {"", "OT", "SC"}
VIEW_CODES = {
    "CC": ("399162004", "cranio-caudal"),
    "MLO": ("399368009", "medio-lateral oblique"),
    "ML": ("399260004", "medio-lateral"),
    "LM": ("399352003", "latero-medial"),
    "LMO": ("399099002", "latero-medial oblique"),
    "XCCL": ("399192008", "cranio-caudal exaggerated laterally"),
    "XCCM": ("399101009", "cranio-caudal exaggerated medially"),
    "FB": ("399196006", "caudo-cranial"),
    "SIO": ("399188001", "superolateral to inferomedial oblique"),
}
"""Each view's SCT code and its meaning (PS3.16 CID 4014)."""
_VIEWS = {f"SCT:{code}": view for view, (code, _) in VIEW_CODES.items()}
_UNSTATED: Reading = {
    "kind": "unused",
    "unused_as": "unstated",
    "reason": "the image does not say that it is a mammogram or a chest CT slice",
}


def unused(reason: str) -> Reading:
    return {"kind": "unused", "reason": reason}


def _unsupported(reason: str) -> Reading:
    return unused(reason) | {"unused_as": "unsupported"}


def read_image_header(file: File) -> Reading:
    header = file.header
    sop_class = text(header, "SOPClassUID")
    image_type = words(header, "ImageType")
    if is_projection(header):
        return unused("tomosynthesis projections are not searched: send the 2-D views, or draw on a slice")
    kind = (
        "mammogram"
        if sop_class in _BREAST_CLASSES or (sop_class == uid.CTImageStorage and text(header, "Modality") == "MG")
        else "ct"
        if sop_class in CT_CLASSES
        else _kind_by_description(header)
    )
    if not (kind or sop_class.startswith(uid.SecondaryCaptureImageStorage)):
        return unused("the object is not a mammogram, a chest CT image, a drawing or a report")
    if file.pixel_data is None:
        return unused("the object is a header without pixels")
    frames = Frames.of(file)
    if frames.unsupported:
        return unused(frames.unsupported)
    shown: Reading = {
        "burned_in_text": is_in_doubt(header),
        "size": (frames.columns, frames.rows),
        "spacing": pixel_spacing(header),
        "planes": planes_of(header),
    }
    if sop_class not in _MAMMOGRAMS and re.search(r"SCREEN ?SAVE|DOSE_INFO|\bPROT\b", image_type):
        return unused("the image is a screen capture") | shown
    if kind == "ct":
        if re.search("LOCALIZER|SCOUT|TOPOGRAM", image_type):
            return unused("the image is a CT scout: send the axial series")
        return {"kind": "ct"} | shown
    shown |= breast_view(header) | {"image_type": image_type_of(header), "frames": frames.count}
    if kind == "":
        return _UNSTATED | shown
    if _CONTRAST.search(image_type) or _CONTRAST_SERIES.search(words(header, "SeriesDescription")):
        return _unsupported("subtracted and high-energy contrast images are not supported: send the low-energy image")
    if concept(header, "ViewCodeSequence").key == _SPECIMEN:
        return _unsupported("the image shows a specimen: send the mammogram of the breast")
    if min(frames.rows, frames.columns) < 16:
        return unused("the object is a header with only a token of pixel data")
    return {"kind": "tomosynthesis" if shown["image_type"] == "slice" else "mammogram"} | shown


def _kind_by_description(header: Dataset) -> str:
    """The kind of a Secondary Capture, or of a mammogram that is stored as a plain radiograph."""
    modality = text(header, "Modality")
    if "Rows" not in header:
        return ""
    if modality == "MG":
        return "mammogram"
    region = f"{words(header, 'BodyPartExamined')} {concept(header, 'AnatomicRegionSequence').meaning.upper()}"
    described = words(header, "SeriesDescription", "StudyDescription")
    if modality in _VAGUE_MODALITIES | {"RG", "CR", "DX"} and ("BREAST" in region or re.search("MAMM?OGRA", described)):
        return "mammogram"
    if modality == "CT" or (modality in _VAGUE_MODALITIES and re.search(r"CHEST|THORAX|LUNG", region)):
        return "" if re.search("DOSE (REPORT|INFO|RECORD)|PATIENT PROTOCOL", described) else "ct"
    return "ct" if modality in _VAGUE_MODALITIES and re.search(r"\b(HR)?CT\b", described) else ""


def breast_view(header: Dataset) -> Reading:
    """Which breast an image shows and how, and what it is derived from."""
    sides: dict[str, Side] = {"L": "L", "R": "R"}
    # The view is shown to other patients' doctors, so only known terms pass.
    position = text(header, "ViewPosition")
    anatomy = holder(header, frame_groups(header)[0], "FrameAnatomySequence")
    side = text(header, "ImageLaterality") or text(anatomy, "FrameLaterality") or text(header, "Laterality")
    return {
        "laterality": sides.get(side, ""),
        "view": position if position in VIEW_CODES else _VIEWS.get(concept(header, "ViewCodeSequence").key, ""),
        "view_modifiers": tuple(sorted(code.value for code in codes(header, *_MODIFIERS))),
        "for_processing": is_for_processing(header),
        "references": referenced_uids(items(header, "SourceImageSequence")),
    }
