"""The Mammography CAD SR (PS3.16 TID 4000) of a whole study, which breast workstations draw as CAD marks."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from pydicom import Dataset
from pydicom.uid import MammographyCADSRStorage

from likecase import __version__
from likecase.cases import Box, Code, Result
from likecase.dicom import own
from likecase.dicom.attributes import assign, code_of, date, first, items, time, values
from likecase.dicom.reading.geometry import pixel_spacing
from likecase.dicom.reading.images import VIEW_CODES, breast_view
from likecase.dicom.writing.content import (
    code_item,
    container,
    date_item,
    image_item,
    number_item,
    shape_item,
    text_item,
    time_item,
)
from likecase.dicom.writing.envelope import Envelope, language, outline_within, printable
from likecase.wording import location

_LIBRARY = [1, 2]
"""The position of the Image Library in the tree. Every other mention of an image refers to its entry there."""
_DENSITY = Code("129793001", "SCT", "Mammography breast density")
"""CID 6014's word for a mass on a single image."""
_VOTE = Code("111233", "DCM", "Individual Impression/Recommendation Analysis")
_SIDES = {"L": Code("80248007", "SCT", "Left breast"), "R": Code("73056007", "SCT", "Right breast")}
_REQUIRED = Code("111150", "DCM", "Presentation Required: Rendering device is expected to present")
_OPTIONAL = Code("111151", "DCM", "Presentation Optional: Rendering device may present")
_STATUS = {
    (True, False): Code("111222", "DCM", "Succeeded"),
    (True, True): Code("111223", "DCM", "Partially Succeeded"),
    (False, True): Code("111224", "DCM", "Failed"),
    (False, False): Code("111225", "DCM", "Not Attempted"),
}
"""CID 6042, by whether anything succeeded and whether anything failed."""
_OUTCOMES = {
    (True, False): Code("111241", "DCM", "All algorithms succeeded; without findings"),
    (True, True): Code("111242", "DCM", "All algorithms succeeded; with findings"),
    (False, False): Code("111243", "DCM", "Not all algorithms succeeded; without findings"),
    (False, True): Code("111244", "DCM", "Not all algorithms succeeded; with findings"),
}
"""CID 6047, by whether all succeeded and whether there are findings."""
_NOTHING_SUCCEEDED = Code("111245", "DCM", "No algorithms succeeded; without findings")
_DETECTIONS = (
    Code("111064", "DCM", "Summary of Detections"),
    Code("111063", "DCM", "Successful Detections"),
    Code("111025", "DCM", "Failed Detections"),
    Code("111022", "DCM", "Detection Performed"),
    _DENSITY,
)
_ANALYSES = (
    Code("111065", "DCM", "Summary of Analyses"),
    Code("111062", "DCM", "Successful Analyses"),
    Code("111024", "DCM", "Failed Analyses"),
    Code("111004", "DCM", "Analysis Performed"),
    _VOTE,
)


def write_cad(envelope: Envelope, images: Mapping[str, Dataset]) -> Dataset:
    """The CAD SR of a whole study's answer. `images` holds the header of each examined image, by UID.

    The search for regions is its detection, and the vote its analysis, which an abstention counts as failed.
    """
    answer = envelope.answer
    detections = [(uid, answer.examined[uid]) for uid in images]
    analyses = [(result.image_uid, bool(envelope.wording(result).gauge(result))) for result in answer.results]
    outcome = _OUTCOMES[all(done for _, done in detections + analyses), bool(answer.results)]
    summary = code_item(
        Code("111017", "DCM", "CAD Processing and Findings Summary"),
        outcome if any(done for _, done in detections) else _NOTHING_SUCCEEDED,
        "CONTAINS",
        text_item(Code("111033", "DCM", "Impression Description"), _impression(envelope), "HAS PROPERTIES"),
        *_algorithm(),
        *(_lesion(envelope, number, views, images) for number, views in enumerate(answer.lesions, 1)),
    )
    content = [
        language(),
        container(Code("111028", "DCM", "Image Library"), list(map(_library_entry, images.values()))),
        summary,
        _performed(_DETECTIONS, detections, images),
        _performed(_ANALYSES, analyses, images),
    ]
    root = container(Code("111036", "DCM", "Mammography CAD Report"), content, "", template="4000")
    document = envelope.document("cad", root, list(images.values()))
    document.SOPClassUID = document.file_meta.MediaStorageSOPClassUID = MammographyCADSRStorage
    return document


def _library_entry(image: Dataset) -> Dataset:
    """TID 4020. Workstations match marks to images by the UID, and some also by side, view and orientation."""
    return image_item(None, image, "CONTAINS", *_acquisition_context(image, "HAS ACQ CONTEXT"))


def _acquisition_context(image: Dataset, related: str) -> Iterator[Dataset]:
    shown, stated = breast_view(image), first(image, "ViewCodeSequence")
    if side := _SIDES.get(shown["laterality"]):
        yield code_item(Code("111027", "DCM", "Image Laterality"), side, related)
    if view := VIEW_CODES.get(shown["view"]):
        modifiers = (
            code_item(Code("111032", "DCM", "Image View Modifier"), c, "HAS CONCEPT MOD")
            for c in map(code_of, items(stated, "ViewModifierCodeSequence"))
            if all(0 < len(part) <= most for part, most in ((c.value, 16), (c.scheme, 16), (c.meaning, 64)))
        )
        yield code_item(Code("111031", "DCM", "Image View"), Code(view[0], "SCT", view[1]), related, *modifiers)
    if len(orientation := values(image, "PatientOrientation")) == 2 and all(orientation):
        yield text_item(Code("111044", "DCM", "Patient Orientation Row"), orientation[0], related)
        yield text_item(Code("111043", "DCM", "Patient Orientation Column"), orientation[1], related)
    for event, date_code, time_code in (("Study", "111060", "111061"), ("Content", "111018", "111019")):
        if day := date(image, f"{event}Date"):
            yield date_item(Code(date_code, "DCM", f"{event} Date"), day, related)
        if moment := time(image, f"{event}Time"):
            yield time_item(Code(time_code, "DCM", f"{event} Time"), moment, related)
    names = Code("111026", "DCM", "Horizontal Pixel Spacing"), Code("111066", "DCM", "Vertical Pixel Spacing")
    for name, mm in zip(names, pixel_spacing(image) or (), strict=False):
        yield number_item(name, round(mm * 1000, 3), Code("um", "UCUM", "micrometer"), related)


def _lesion(envelope: Envelope, number: int, views: Sequence[Result], images: Mapping[str, Dataset]) -> Dataset:
    """TID 4003: one lesion, with a finding for each of its views.

    A workstation need not show a lesion that the cases vote against in every view.
    """
    wording = envelope.wording(views[0])
    votes = [gauge.tally.vote if (gauge := wording.gauge(view)) else None for view in views]
    intent = _REQUIRED if any(vote is None or vote >= 0.5 for vote in votes) else _OPTIONAL
    content = [
        _rendering(intent),
        *(
            _finding(number, view.box, view.image_uid, vote, intent, images)
            for view, vote in zip(views, votes, strict=True)
            if view.box
        ),
    ]
    return container(Code("111034", "DCM", "Individual Impression/Recommendation"), content, "INFERRED FROM")


def _finding(
    number: int, box: Box, image_uid: str, vote: float | None, intent: Code, images: Mapping[str, Dataset]
) -> Dataset:
    """TID 4006, with the geometry of TID 4021. The vote is its certainty: it is no probability of cancer."""
    name = f"{own.REGION_NAME} {number}"
    content = [
        _rendering(intent),
        text_item(Code("112039", "DCM", "Tracking Identifier"), name, "HAS OBS CONTEXT"),
        *_algorithm(),
    ]
    if vote is not None:
        certainty, unit = Code("111012", "DCM", "Certainty of Finding"), Code("%", "UCUM", "Percent")
        content.append(number_item(certainty, round(100 * vote, 1), unit, "HAS PROPERTIES"))
    outline = outline_within(box, images[image_uid])
    for code, graphic_type, points in (
        (Code("111010", "DCM", "Center"), "POINT", np.array([outline[:4].mean(0)])),
        (Code("111041", "DCM", "Outline"), "POLYLINE", outline),
    ):
        image = _image_reference(image_uid, images, "SELECTED FROM")
        content.append(shape_item(code, graphic_type, points, "HAS PROPERTIES", image))
    return code_item(Code("111059", "DCM", "Single Image Finding"), _DENSITY, "CONTAINS", *content)


def _performed(codes: Sequence[Code], attempts: Sequence[tuple[str, bool]], images: Mapping[str, Dataset]) -> Dataset:
    """TID 4015 or 4016: the images on which an algorithm succeeded, and those on which it failed."""
    summary, successful, failed, performed, algorithm = codes
    groups = [dict.fromkeys(uid for uid, done in attempts if done == wanted) for wanted in (True, False)]
    lists = []
    for name, uids in zip((successful, failed), groups, strict=True):
        if uids:
            references = (_image_reference(uid, images, "HAS PROPERTIES") for uid in uids)
            run = code_item(performed, algorithm, "CONTAINS", *_algorithm(), *references)
            lists.append(container(name, [run], "INFERRED FROM"))
    return code_item(summary, _STATUS[bool(groups[0]), bool(groups[1])], "CONTAINS", *lists)


def _impression(envelope: Envelope) -> str:
    """The caution, each lesion's verdicts and records, and the notes, for TID 4002's one text."""
    lines = [envelope.disclaimer]
    for number, views in enumerate(envelope.answer.lesions, 1):
        wording = envelope.wording(views[0])
        for view in views:
            lines += [f"{own.REGION_NAME} {number}, {location(view)}: {wording.verdict(view)}", wording.record(view)]
        lines += wording.details(views[0])
    lines += [*envelope.answer.notes, envelope.provenance]
    return "\r\n".join(map(printable, filter(None, lines)))


def _algorithm() -> list[Dataset]:
    """TID 4019."""
    return [
        text_item(Code("111001", "DCM", "Algorithm Name"), own.MANUFACTURER, "HAS PROPERTIES"),
        text_item(Code("111003", "DCM", "Algorithm Version"), __version__, "HAS PROPERTIES"),
    ]


def _rendering(intent: Code) -> Dataset:
    return code_item(Code("111056", "DCM", "Rendering Intent"), intent, "HAS CONCEPT MOD")


def _image_reference(uid: str, images: Mapping[str, Dataset], related: str) -> Dataset:
    position = [*_LIBRARY, list(images).index(uid) + 1]
    return assign(Dataset(), RelationshipType=related, ReferencedContentItemIdentifier=position)
