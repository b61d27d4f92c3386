"""An answer as DICOM objects in the asker's own study."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from pydicom import Dataset

from likecase.cases import Answer
from likecase.dicom.attributes import concept, descendants, text
from likecase.dicom.envelope import Envelope, identity
from likecase.dicom.files import refusing_damage, salvage_header
from likecase.dicom.list_sr import write_list
from likecase.dicom.montage import write_montage
from likecase.dicom.overlay_sr import write_overlay
from likecase.errors import UnusableError


def write_answer(
    answer: Answer,
    sources: Sequence[Path],
    *,
    uid_seed: str,
    sr_class: str = "comprehensive",
    issuer: str = "",
    character_set: str = "",
) -> list[Dataset]:
    """The list SR, and where the answer has them the overlay SR and the montage, in the order to send.

    `sources[0]` supplies the patient and study, and may be damaged after them. The sources include every image
    that a result names. The same `uid_seed` gives the same UIDs.
    """
    with refusing_damage():
        patient_and_study = identity(salvage_header(sources[0], character_set), issuer)
    envelope = Envelope(answer, patient_and_study, uid_seed, sr_class)
    objects = [write_list(envelope)]
    if answer.kind == "regions" and (images := _images(answer, sources)):
        objects.append(write_overlay(envelope, images))
    if answer.kind in ("regions", "exams") and answer.results:
        objects.append(write_montage(envelope))
    return objects


def read_lines(dataset: Dataset) -> list[str]:
    """A list SR as a viewer shows it: a line for each heading, and "Name: text" for each item."""
    return [f"{concept(item).meaning}: {text(item, 'TextValue')}".strip() for item in descendants(dataset)]


def _images(answer: Answer, sources: Sequence[Path]) -> dict[str, Dataset]:
    """The headers of the images that the results lie on."""
    wanted = {result.image_uid for result in answer.results if result.box and result.image_uid}
    images: dict[str, Dataset] = {}
    for path in sources:
        if len(images) == len(wanted):
            break
        with suppress(UnusableError), refusing_damage():
            header = salvage_header(path)
            if (image_uid := text(header, "SOPInstanceUID")) in wanted:
                images[image_uid] = header
    if len(images) < len(wanted):
        raise UnusableError("the image that a region lies on is no longer held")
    return images
