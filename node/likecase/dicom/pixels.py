"""A normalised grey image from a DICOM object or a picture file."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import PIL.Image
import PIL.ImageOps
from numpy.typing import NDArray

from likecase.cases import Image
from likecase.dicom.damage import refusing_damage
from likecase.dicom.reading import limits
from likecase.dicom.reading.files import is_dicom, read_file
from likecase.dicom.reading.frames import Codes, Frames, look_up
from likecase.dicom.reading.geometry import pixel_spacing
from likecase.dicom.reading.greyscale import bits_used, grey_table
from likecase.errors import UnusableError


@dataclass(frozen=True, eq=False)
class CodedImage:
    """An image at its full depth. Its pixels are codes, which index the three tables."""

    codes: Codes
    values: NDArray[np.int32]
    is_padding: NDArray[np.bool_]
    greys: NDArray[np.uint8]
    spacing: tuple[float, float] | None

    @property
    def image(self) -> Image:
        return Image(look_up(self.greys, self.codes), self.spacing)


def read_image(path: Path) -> Image:
    """Reads a single-frame DICOM image."""
    return _read_dicom(path).image


def read_picture(path: Path, spacing: tuple[float, float] | None = None, *, upright: bool = False) -> Image:
    """Reads a DICOM, PNG, JPEG, TIFF or PGM file. A given spacing wins over the file's.

    With `upright`, a picture is turned as its EXIF orientation says. Without, boxes count the file's own pixels.
    """
    coded = read_coded(path, upright=upright)
    return replace(coded, spacing=spacing or coded.spacing).image


def read_coded(path: Path, *, upright: bool = False) -> CodedImage:
    """Reads a file as `read_picture` does, but keeps its full depth."""
    if is_dicom(path):
        return _read_dicom(path)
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


def _read_dicom(path: Path) -> CodedImage:
    file = read_file(path)
    frames = Frames.of(file)
    if frames.count > 1:
        raise UnusableError("multi-frame images, such as tomosynthesis, are not supported")
    (codes,) = frames.read([0])
    spacing = pixel_spacing(file.header)
    if frames.colour:
        return _linear(np.array(PIL.Image.fromarray(codes).convert("L")), spacing)
    values = frames.depth.stored_values()
    return CodedImage(codes, values, frames.depth.is_padding(values), grey_table(file.header, frames, codes), spacing)


def _linear(codes: Codes, spacing: tuple[float, float] | None) -> CodedImage:
    # A 16-bit file does not say how many of its bits are used.
    bits = bits_used(int(codes.max()))
    values = np.arange(1 << bits, dtype=np.int32)
    return CodedImage(codes, values, np.zeros(len(values), bool), (values >> (bits - 8)).astype(np.uint8), spacing)
