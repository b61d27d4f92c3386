"""Telling the images of breast tomosynthesis apart: slices, synthesised views and projections (PS3.3 C.8.21.6)."""

import re

from pydicom import Dataset, uid

from likecase.cases import ImageType
from likecase.dicom.attributes import number, text, words
from likecase.dicom.reading.geometry import groups_of, holder

PROJECTION_CLASSES = {
    uid.BreastProjectionXRayImageStorageForPresentation,
    uid.BreastProjectionXRayImageStorageForProcessing,
}
_SYNTHESISED = re.compile(r"GENERATED_2D|\bC-VIEW|\bV-PREVIEW|(INSIGHT|INTELLIGENT)[ _]?2D|\bSYNTH\w*[ _]2-?D")
"""The standard's term, and the makers' names in a series' description."""


def image_type_of(header: Dataset) -> ImageType:
    """What a breast image's frames are. Older units store each slice as a CT image with the modality MG."""
    sop_class = text(header, "SOPClassUID")
    if number(header, "NumberOfFrames") > 1:
        return "slice"
    if _SYNTHESISED.search(f"{_stated_type(header)} {words(header, 'SeriesDescription')}"):
        return "synthesised"
    is_stored_as_ct = sop_class == uid.CTImageStorage and text(header, "Modality") == "MG"
    return "slice" if sop_class == uid.BreastTomosynthesisImageStorage or is_stored_as_ct else ""


def is_projection(header: Dataset) -> bool:
    """Whether an image holds the exposures that a volume is reconstructed from."""
    stated = _stated_type(header)
    return ("TOMO_PROJ" in stated or text(header, "SOPClassUID") in PROJECTION_CLASSES) and "GENERATED_2D" not in stated


def _stated_type(header: Dataset) -> str:
    frame_type = words(holder(header, groups_of(header, 0), "XRay3DFrameTypeSequence"), "FrameType")
    return f"{words(header, 'ImageType')} {frame_type}"
