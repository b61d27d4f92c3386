"""A normalised grey image from a DICOM object or a picture file."""

from pathlib import Path

import numpy as np
import PIL.Image
import PIL.ImageOps
from numpy.typing import NDArray

from likecase.cases import Image
from likecase.dicom.damage import refusing_damage
from likecase.dicom.reading import limits
from likecase.dicom.reading.files import is_dicom, read_file
from likecase.dicom.reading.frames import Frames, look_up
from likecase.dicom.reading.geometry import pixel_spacing
from likecase.dicom.reading.greyscale import bits_used, grey_table
from likecase.errors import UnusableError


def read_image(path: Path) -> Image:
    """Reads a single-frame DICOM image."""
    file = read_file(path)
    frames = Frames.of(file)
    if frames.count > 1:
        raise UnusableError("multi-frame images, such as tomosynthesis, are not supported")
    (codes,) = frames.read([0])
    if frames.colour:
        pixels = np.array(PIL.Image.fromarray(codes).convert("L"))
    else:
        pixels = look_up(grey_table(file.header, frames, codes), codes)
    return Image(pixels, pixel_spacing(file.header))


def read_picture(path: Path, spacing: tuple[float, float] | None = None, *, upright: bool = False) -> Image:
    """Reads a DICOM, PNG, JPEG, TIFF or PGM file. A given spacing wins over the file's.

    With `upright`, a picture is turned as its EXIF orientation says. Without, boxes count the file's own pixels.
    """
    if is_dicom(path):
        image = read_image(path)
        return Image(image.pixels, spacing or image.spacing)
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
    return Image(pixels if pixels.dtype == np.uint8 else _in_eight_bits(pixels), spacing)


def _in_eight_bits(pixels: NDArray[np.integer]) -> NDArray[np.uint8]:
    codes = pixels.clip(0, 65_535).astype(np.uint16)
    # A 16-bit file does not say how many of its bits are used.
    bits = bits_used(int(codes.max()))
    return look_up((np.arange(1 << bits) >> (bits - 8)).astype(np.uint8), codes)
