"""From files to mammograms."""

from collections.abc import Sequence
from pathlib import Path

from likecase.dicom.pixels import read_image, read_picture
from likecase.errors import UndecodableError, UnusableError
from likecase.mammo.patches import Mammogram
from likecase.storage.instances import StoredInstance, files
from likecase.tables.images import image_files
from likecase.tables.rows import ImageRow


def takes_drawings(image: StoredInstance) -> bool:
    """Whether an object is a mammogram, or may be one."""
    return image.instance.kind == "mammogram" or image.instance.unused_as == "unstated"


def open_mammogram(image: StoredInstance) -> Mammogram:
    """A received image. Raises UnusableError if it is no mammogram, and UndecodableError if it is damaged."""
    if not takes_drawings(image):
        raise UnusableError(image.reason or "drawings are searched on mammograms and chest CT only")
    return decode_mammogram(files([image]))


def decode_mammogram(file: Sequence[Path]) -> Mammogram:
    """A received image from a list of its one file, which is empty once retention has deleted it."""
    if not file:
        raise UnusableError("its image is no longer held: send the image again")
    try:
        return Mammogram(read_image(file[0]))
    except UnusableError as error:
        raise UndecodableError(str(error)) from None


def mammogram_of(row: ImageRow, copies: Sequence[Path] = ()) -> Mammogram:
    """A table row's image, read from `copies` if there are any."""
    return Mammogram(read_picture((copies or image_files(row.image))[0], row.spacing))


def one_of_each_view(images: Sequence[StoredInstance]) -> list[StoredInstance]:
    """The images without each FOR PROCESSING one that has a FOR PRESENTATION twin."""
    presented = [image.instance for image in images if not image.instance.for_processing]
    views = {(twin.study_uid, twin.laterality, twin.view) for twin in presented}
    derived_from = {uid for twin in presented for uid in twin.references}
    return [
        image
        for image in images
        if not (raw := image.instance).for_processing
        or not (raw.uid in derived_from or (raw.study_uid, raw.laterality, raw.view) in views)
    ]
