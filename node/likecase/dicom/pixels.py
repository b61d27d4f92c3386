"""A normalised grey image from a DICOM object or a picture file."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import PIL.Image
import PIL.ImageOps
from numpy.typing import NDArray

from likecase.cases import Image, ImageType
from likecase.dicom.damage import refusing_damage
from likecase.dicom.reading import limits
from likecase.dicom.reading.files import is_dicom, read_file
from likecase.dicom.reading.frames import Codes, Frames, look_up
from likecase.dicom.reading.geometry import pixel_spacing
from likecase.dicom.reading.greyscale import bits_used, grey_table
from likecase.dicom.reading.tomosynthesis import image_type_of
from likecase.errors import UnusableError


@dataclass(frozen=True, eq=False)
class CodedImage:
    """An image at its full depth. Its pixels are codes, which index the three tables."""

    codes: Codes
    values: NDArray[np.int32]
    is_padding: NDArray[np.bool_]
    greys: NDArray[np.uint8]
    spacing: tuple[float, float] | None
    image_type: ImageType = ""

    @property
    def image(self) -> Image:
        return Image(look_up(self.greys, self.codes), self.spacing, self.image_type)


def read_image(path: Path, frame: int | None = None) -> Image:
    """Reads a DICOM image. Of a multi-frame one it reads only `frame`, which counts from 0 and must be given."""
    return _read_dicom(path, frame).image


def read_picture(
    path: Path, spacing: tuple[float, float] | None = None, *, upright: bool = False, frame: int | None = None
) -> Image:
    """Reads a DICOM, PNG, JPEG, TIFF or PGM file. A given spacing wins over the file's.

    With `upright`, a picture is turned as its EXIF orientation says. Without, boxes count the file's own pixels.
    """
    coded = read_coded(path, upright=upright, frame=frame)
    return replace(coded, spacing=spacing or coded.spacing).image


def read_coded(path: Path, *, upright: bool = False, frame: int | None = None) -> CodedImage:
    """Reads a file as `read_picture` does, but keeps its full depth."""
    if is_dicom(path):
        return _read_dicom(path, frame)
    _chosen(frame, 1)
    with refusing_damage("the picture"):
        try:
            with PIL.Image.open(path, formats=["JPEG", "PNG", "TIFF", "PPM"]) as picture:
                limits.FRAME_PIXELS.check(picture.width * picture.height)
                if picture.mode == "F":
                    raise UnusableError("floating-point pictures are not supported: save it with 8 or 16 bits")
                if upright:
                    PIL.ImageOps.exif_transpose(picture, in_place=True)
                pixels = np.array(picture if picture.mode.startswith("I") else picture.convert("L"))
        except PIL.UnidentifiedImageError:
            raise UnusableError("the file is not a DICOM, PNG, JPEG, TIFF or PGM image") from None
        except PIL.Image.DecompressionBombError:
            raise limits.FRAME_PIXELS.passed() from None
    return _linear(pixels if pixels.dtype == np.uint8 else pixels.clip(0, 65_535).astype(np.uint16), None)


def _chosen(frame: int | None, count: int) -> int:
    if frame is None and count > 1:
        raise UnusableError(f"the image is a multi-frame volume of {count} slices, and none of them is named")
    if (frame or 0) >= count:
        raise UnusableError(f"the image has no frame {(frame or 0) + 1}: its last is {count}")
    return frame or 0


def _read_dicom(path: Path, frame: int | None) -> CodedImage:
    file = read_file(path)
    frames = Frames.of(file)
    index = _chosen(frame, frames.count)
    (codes,) = frames.read([index])
    spacing, image_type = pixel_spacing(file.header, index), image_type_of(file.header)
    if frames.colour:
        return replace(_linear(np.array(PIL.Image.fromarray(codes).convert("L")), spacing), image_type=image_type)
    values, greys = frames.depth.stored_values(), grey_table(file.header, frames, codes, index)
    return CodedImage(codes, values, frames.depth.is_padding(values), greys, spacing, image_type)


def _linear(codes: Codes, spacing: tuple[float, float] | None) -> CodedImage:
    # A 16-bit file does not say how many of its bits are used.
    bits = bits_used(int(codes.max()))
    values = np.arange(1 << bits, dtype=np.int32)
    return CodedImage(codes, values, np.zeros(len(values), bool), (values >> (bits - 8)).astype(np.uint8), spacing)
