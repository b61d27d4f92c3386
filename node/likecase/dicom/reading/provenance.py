"""Whether an image may bear burned-in text, judged by where it came from."""

from pathlib import Path

from pydicom import Dataset, uid

from likecase.dicom.attributes import text, words
from likecase.dicom.reading.files import read_file
from likecase.errors import UnusableError

_MODALITY_CLASSES = {
    uid.DigitalMammographyXRayImageStorageForPresentation,
    uid.DigitalMammographyXRayImageStorageForProcessing,
    uid.BreastTomosynthesisImageStorage,
    uid.ComputedRadiographyImageStorage,
    uid.DigitalXRayImageStorageForPresentation,
    uid.DigitalXRayImageStorageForProcessing,
    uid.CTImageStorage,
    uid.EnhancedCTImageStorage,
    uid.LegacyConvertedEnhancedCTImageStorage,
}


def has_burned_in_text(header: Dataset) -> bool:
    """Whether an image declares that it bears text."""
    return words(header, "BurnedInAnnotation") not in ("", "NO")


def is_in_doubt(header: Dataset) -> bool:
    """Whether an image is neither a modality's original nor declares that it has no burned-in annotation."""
    if text(header, "BurnedInAnnotation"):
        return has_burned_in_text(header)
    captured = text(header, "SOPClassUID") not in _MODALITY_CLASSES or text(header, "ConversionType")
    original = words(header, "ImageType").partition("\\")[0].strip() == "ORIGINAL"
    return bool(captured or not original or words(header, "DetectorType") == "FILM")


def may_bear_text(path: Path) -> bool:
    """Whether a file's image is in doubt, as it also is if the file cannot be read."""
    try:
        return is_in_doubt(read_file(path).header)
    except UnusableError:
        return True
