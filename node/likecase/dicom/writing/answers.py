"""An answer as DICOM objects in the asker's own study."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from pydicom import Dataset

from likecase.cases import Answer
from likecase.dicom.attributes import concept, descendants, text
from likecase.dicom.damage import without_validation
from likecase.dicom.reading.files import salvage_header
from likecase.dicom.writing.envelope import Envelope, identity
from likecase.dicom.writing.list_sr import write_list
from likecase.dicom.writing.montage import write_montage
from likecase.dicom.writing.overlay_sr import write_overlay
from likecase.errors import UnusableError
from likecase.wording import Wording


@without_validation()
def write_answer(
    answer: Answer,
    wordings: Mapping[str, Wording],
    sources: Sequence[Path],
    *,
    uid_seed: str,
    replaces: str = "",
    sr_class: str = "comprehensive",
    character_set: str = "",
) -> list[Dataset]:
    """The list SR, and where the answer has them the overlay SR and a montage a lesion, in the order to send.

    `wordings` has the words of each kind of answer. `sources[0]` supplies the patient and study, and may be damaged
    after them. The sources include every image that a result names.
    The same `uid_seed` gives the same UIDs. `replaces` is the seed of an earlier answer that this one supersedes.
    """
    lead = salvage_header(sources[0], character_set)
    patient_and_study = identity(lead, _issuer(lead, sources[1:], character_set))
    envelope = Envelope(answer, wordings, patient_and_study, uid_seed, sr_class)
    objects = [write_list(envelope)]
    if replaces:
        objects[0].PredecessorDocumentsSequence = replace(envelope, uid_seed=replaces).reference("list", objects[0])
    if images := _images(answer, sources):
        objects.append(write_overlay(envelope, images))
    if wordings[answer.kind].has_montage:
        objects += [write_montage(envelope, number, views) for number, views in enumerate(answer.lesions, 1)]
    return objects


def read_lines(dataset: Dataset) -> list[str]:
    """A list SR as a viewer shows it: a line for each heading, and "Name: text" for each item."""
    return [f"{concept(item).meaning}: {text(item, 'TextValue')}".strip() for item in descendants(dataset)]


def _issuer(lead: Dataset, others: Sequence[Path], character_set: str) -> str:
    """Viewers drop the issuer, so it may come from an image that bears the same ID.

    One that only the node knows, from a peer's default or a merge, would name another patient in the archive.
    """
    hers = (one for one in _headers(others, character_set) if text(one, "PatientID") == text(lead, "PatientID"))
    return next(filter(None, (text(one, "IssuerOfPatientID") for one in chain([lead], hers))), "")


def _headers(paths: Sequence[Path], character_set: str = "") -> Iterator[Dataset]:
    for path in paths:
        try:
            yield salvage_header(path, character_set)
        except UnusableError:
            continue


def _images(answer: Answer, sources: Sequence[Path]) -> dict[str, Dataset]:
    """The headers of the images that the results lie on."""
    wanted = {result.image_uid for result in answer.results if result.box and result.image_uid}
    found = {text(header, "SOPInstanceUID"): header for header in _headers(sources if wanted else ())}
    images = {uid: header for uid, header in found.items() if uid in wanted}
    if len(images) < len(wanted):
        raise UnusableError("the image that a region lies on is no longer held")
    return images
