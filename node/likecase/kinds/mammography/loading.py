"""From files to mammograms."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from likecase.cases import ImageType
from likecase.dicom.pixels import read_image, read_picture
from likecase.dicom.reading.files import read_file
from likecase.dicom.reading.tomosynthesis import image_type_of
from likecase.errors import UndecodableError, UnusableError
from likecase.mammo.patches import Mammogram
from likecase.storage.instances import StoredInstance, files
from likecase.tables.images import image_files
from likecase.tables.rows import ImageRow


def takes_drawings(image: StoredInstance) -> bool:
    """Whether an object is a mammogram or a tomosynthesis volume, or may be one."""
    return image.instance.kind in ("mammogram", "tomosynthesis") or image.instance.unused_as == "unstated"


def open_mammogram(image: StoredInstance, frame: int = 0) -> Mammogram:
    """A received image or slice. Raises UnusableError if it is no mammogram, and UndecodableError if it is damaged."""
    if not takes_drawings(image):
        raise UnusableError(image.reason or "drawings are searched on mammograms and chest CT only")
    return decode_mammogram(files([image]), frame)


def decode_mammogram(file: Sequence[Path], frame: int = 0) -> Mammogram:
    """A received image from a list of its one file, which is empty once retention has deleted it."""
    if not file:
        raise UnusableError("its image is no longer held: send the image again")
    try:
        return Mammogram(read_image(file[0], frame))
    except UnusableError as error:
        raise UndecodableError(str(error)) from None


def mammogram_of(row: ImageRow, copies: Sequence[Path] = ()) -> Mammogram:
    """A table row's image, read from `copies` if there are any."""
    return Mammogram(read_picture((copies or image_files(row.image))[0], row.spacing, frame=row.frame))


def image_type_at(image: Path) -> ImageType:
    """The type of the image that a table names, from its header alone. A picture file counts as a 2-D exposure."""
    with suppress(UnusableError):
        return image_type_of(read_file(image_files(image)[0]).header)
    return ""
