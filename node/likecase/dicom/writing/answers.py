"""An answer as DICOM objects in the asker's own study."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from pydicom import Dataset

from likecase.cases import Answer
from likecase.dicom.attributes import concept, descendants, text
from likecase.dicom.damage import without_validation
from likecase.dicom.reading.files import read_file, salvage_header
from likecase.dicom.writing.cad_sr import write_cad
from likecase.dicom.writing.envelope import Envelope, identity, role_of
from likecase.dicom.writing.list_sr import write_list
from likecase.dicom.writing.montage import write_montage, write_page
from likecase.dicom.writing.overlay_sr import write_overlay
from likecase.dicom.writing.presentation_state import write_presentation_states
from likecase.errors import UnusableError
from likecase.settings import USUAL_OBJECTS
from likecase.wording import Wording


@without_validation()
def write_answer(
    answer: Answer,
    wordings: Mapping[str, Wording],
    sources: Sequence[Path],
    *,
    uid_seed: str,
    choices: Sequence[Collection[str]] = (USUAL_OBJECTS,),
    replaces: str = "",
    replaced_roles: Collection[str] = ("list",),
    sr_class: str = "comprehensive",
    character_set: str = "",
) -> list[Dataset]:
    """The objects of an answer that any of its recipients has chosen, in the order to send.

    `choices` has the roles that each recipient wants. If the answer has nothing for one, a page of text is added.
    `wordings` has the words of each kind of answer. `sources[0]` supplies the patient and study, and may be damaged
    after them. The sources include every image that a result names.
    The same `uid_seed` gives the same UIDs. `replaces` is the seed of an earlier answer that this one supersedes, and
    `replaced_roles` are the objects that it had.
    """
    lead = salvage_header(sources[0], character_set)
    patient_and_study = identity(lead, _issuer(lead, sources[1:], character_set))
    envelope = Envelope(answer, wordings, patient_and_study, uid_seed, sr_class)
    wanted = set(chain(*choices))
    marked, examined = _images(answer, sources, character_set, examined="cad" in wanted)
    objects = [write_list(envelope)] if "list" in wanted else []
    if "overlay" in wanted and marked:
        objects.append(write_overlay(envelope, marked))
    if "presentation-state" in wanted:
        objects += write_presentation_states(envelope, marked)
    if examined:
        objects.append(write_cad(envelope, examined))
    if "montage" in wanted and wordings[answer.kind].has_montage:
        objects += [write_montage(envelope, number, views) for number, views in enumerate(answer.lesions, 1)]
    roles = [role_of(one) for one in objects]
    for role, one in zip(roles, objects, strict=True):
        if replaces and role in ("list", "cad") and role in replaced_roles:
            one.PredecessorDocumentsSequence = replace(envelope, uid_seed=replaces).reference(role, one)
    if any(set(choice).isdisjoint(roles) for choice in choices):
        objects.append(write_page(envelope, read_lines(write_list(envelope))))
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


def _headers(paths: Sequence[Path], character_set: str) -> Iterator[Dataset]:
    """Each file's header, or as much of it as can be read."""
    for path in paths:
        for read in (lambda *given: read_file(*given).header, salvage_header):
            try:
                yield read(path, character_set)
                break
            except UnusableError:
                continue


def _images(
    answer: Answer, sources: Sequence[Path], character_set: str, *, examined: bool
) -> tuple[dict[str, Dataset], dict[str, Dataset]]:
    """The headers of the images that the results lie on and, if asked for, of the study's examined ones, by UID."""
    marked = dict.fromkeys(result.image_uid for result in answer.results if result.box and result.image_uid)
    views = answer.examined if examined else {}
    found = {text(one, "SOPInstanceUID"): one for one in _headers(sources if marked or views else (), character_set)}
    if not marked.keys() <= found.keys():
        raise UnusableError("the image that a region lies on is no longer held")
    # A damaged object may have been anything, and may lack what a reference to it needs.
    listed = {
        uid: header
        for uid, searched in views.items()
        if (header := found.get(uid))
        and (searched or text(header, "Modality") == "MG")
        and all(text(header, keyword) for keyword in ("SOPClassUID", "SeriesInstanceUID", "StudyInstanceUID"))
    }
    return {uid: found[uid] for uid in marked}, listed
