"""Opening an image to draw on. This runs in the console's worker."""

import io
from contextlib import suppress
from pathlib import Path

import PIL.Image

from likecase.cases import Patient
from likecase.console.open_images import OpenImage
from likecase.dicom.attributes import text
from likecase.dicom.pixels import read_picture
from likecase.dicom.reading.files import is_dicom, read_file
from likecase.dicom.reading.instances import read_damaged
from likecase.errors import UnusableError
from likecase.kinds.mammography.loading import open_mammogram
from likecase.mammo.patches import Mammogram, resized
from likecase.storage.instances import StoredInstance

SHOWN_PIXELS = 2800
"""The longer side of the picture that the browser gets. The search uses the image itself."""


def open_received(stored: StoredInstance) -> OpenImage:
    return _opened(open_mammogram(stored), stored.instance.patient)


def open_upload(path: Path) -> OpenImage:
    patient = None
    if is_dicom(path):
        if text(read_file(path).header, "Modality") in ("CT", "MR", "PT", "US"):
            raise UnusableError("regions are searched on mammograms only")
        with suppress(UnusableError):
            patient = read_damaged(path).patient
    return _opened(Mammogram(read_picture(path, upright=True)), patient)


def _opened(mammogram: Mammogram, patient: Patient | None) -> OpenImage:
    size = mammogram.in_mm(mammogram.extent)
    scale = min(SHOWN_PIXELS, max(mammogram.image.pixels.shape)) / max(size.width, size.height)
    shown = resized(mammogram.image.pixels, size.width * scale, size.height * scale)
    jpeg = io.BytesIO()
    PIL.Image.fromarray(shown).save(jpeg, "JPEG", quality=92)
    return OpenImage(mammogram, jpeg.getvalue(), patient)
