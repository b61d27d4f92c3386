"""From files to what the methods take."""

from collections.abc import Sequence
from pathlib import Path

from likecase.chest.description import Description, describe
from likecase.dicom.pixels import read_image
from likecase.dicom.reading.volumes import candidate_series, read_volume
from likecase.errors import UnusableError
from likecase.mammo.patches import Mammogram
from likecase.pipeline.jobs.heartbeat import Heartbeat
from likecase.storage.instances import StoredInstance, file_names, files


class UndecodableError(UnusableError):
    """The fault is the image's, and not that of a drawing on it."""


def takes_drawings(image: StoredInstance) -> bool:
    return image.instance.kind == "mammogram" or image.instance.unused_as == "unstated"


def open_mammogram(image: StoredInstance, watch: Heartbeat) -> Mammogram:
    if not takes_drawings(image):
        raise UnusableError(image.reason or "regions are searched on mammograms only; for a chest CT, send its series")
    with watch(file_names([image])):
        return decode_mammogram(files([image]))


def decode_mammogram(file: Sequence[Path]) -> Mammogram:
    """`file` is empty once retention has deleted it."""
    if not file:
        raise UnusableError("its image is no longer held: send the image again")
    try:
        return Mammogram(read_image(file[0]))
    except UnusableError as error:
        raise UndecodableError(str(error)) from None


def one_of_each_view(images: Sequence[StoredInstance]) -> list[StoredInstance]:
    """Leaves out each FOR PROCESSING image that has a FOR PRESENTATION twin."""
    presented = [image.instance for image in images if not image.instance.for_processing]
    views = {(twin.study_uid, twin.laterality, twin.view) for twin in presented}
    derived_from = {uid for twin in presented for uid in twin.references}
    return [
        image
        for image in images
        if not (raw := image.instance).for_processing
        or not (raw.uid in derived_from or (raw.study_uid, raw.laterality, raw.view) in views)
    ]


def describe_exam(paths: Sequence[Path]) -> Description:
    """Describes the best series that shows lungs."""
    faults = []
    for series in candidate_series(paths):
        try:
            return describe(read_volume(series))
        except UnusableError as fault:
            faults.append(fault)
    raise faults[0]
