"""The overlay SR: a TID 1500 measurement report that puts each region and its vote on the asker's image."""

from collections.abc import Mapping
from dataclasses import astuple

from pydicom import Dataset

from likecase import __version__
from likecase.cases import Box, Code, Result
from likecase.dicom import own
from likecase.dicom.writing.content import (
    code_item,
    container,
    image_item,
    number_item,
    shape_item,
    text_item,
    uid_item,
)
from likecase.dicom.writing.envelope import Envelope, frame_numbers, language, outline_within, printable, private_code

_COMMENT = Code("121106", "DCM", "Comment")
_SOURCE, _PERCENT = Code("260753009", "SCT", "Source"), Code("%", "UCUM", "%")


def write_overlay(envelope: Envelope, images: Mapping[str, Dataset]) -> Dataset:
    """The overlay of an answer's regions. `images` holds the header of each result's image, by UID."""
    groups = [
        _group(envelope, index, result, result.box, images[result.image_uid])
        for index, views in enumerate(envelope.answer.lesions, 1)
        for result in views
        if result.box and result.image_uid
    ]
    procedure = envelope.wordings[envelope.answer.kind].procedure
    library = [image_item(_SOURCE, image, "CONTAINS") for image in images.values()]
    comment = " ".join([envelope.disclaimer, *envelope.answer.notes, f"{envelope.provenance}."])
    content = [
        language(),
        code_item(Code("121005", "DCM", "Observer Type"), Code("121007", "DCM", "Device"), "HAS OBS CONTEXT"),
        uid_item(Code("121012", "DCM", "Device Observer UID"), own.own_uid("", "device"), "HAS OBS CONTEXT"),
        code_item(Code("121058", "DCM", "Procedure reported"), Code(*astuple(procedure)), "HAS CONCEPT MOD"),
        container(
            Code("111028", "DCM", "Image Library"), [container(Code("126200", "DCM", "Image Library Group"), library)]
        ),
        container(
            Code("126010", "DCM", "Imaging Measurements"),
            [
                text_item(Code("111001", "DCM", "Algorithm Name"), own.MANUFACTURER, "HAS CONCEPT MOD"),
                text_item(Code("111003", "DCM", "Algorithm Version"), __version__, "HAS CONCEPT MOD"),
                *groups,
            ],
        ),
        container(
            Code("C0034375", "UMLS", "Qualitative Evaluations"),
            [text_item(_COMMENT, printable(comment))],
        ),
    ]
    root = container(Code("126000", "DCM", "Imaging Measurement Report"), content, "", template="1500")
    return envelope.document("overlay", root, list(images.values()))


def _group(envelope: Envelope, index: int, result: Result, box: Box, image: Dataset) -> Dataset:
    """One region, as TID 1410. The views of one lesion share its number.

    Nothing in it reads as a label, or a viewer that saved it again would teach the node its own guess.
    """
    source = image_item(_SOURCE, image, "SELECTED FROM", frames=frame_numbers(image, result.frame))
    outline = outline_within(box, image)
    # OHIF merges the groups that share a tracking UID, and draws only the first, so each view has its own.
    tracking_uid = envelope.uid(f"region {index} {result.image_uid}")
    # It also prints nothing but numbers beside a region, so the lesion's number is one.
    name, unit = private_code("NUMBER", own.REGION_NAME), Code("{number}", "UCUM", "number")
    numbered = [number_item(name, index, unit)] if len(envelope.answer.lesions) > 1 else []
    content = [
        text_item(Code("112039", "DCM", "Tracking Identifier"), f"{own.REGION_NAME} {index}", "HAS OBS CONTEXT"),
        uid_item(Code("112040", "DCM", "Tracking Unique Identifier"), tracking_uid, "HAS OBS CONTEXT"),
        code_item(Code("121071", "DCM", "Finding"), private_code("MARK", own.REGION_NAME), "CONTAINS"),
        shape_item(Code("111030", "DCM", "Image Region"), "POLYLINE", outline, "CONTAINS", source),
        *numbered,
        *_votes(envelope, result),
    ]
    return container(Code("125007", "DCM", "Measurement Group"), content, template="1410")


def _votes(envelope: Envelope, result: Result) -> list[Dataset]:
    """A region's votes. Viewers print a region's numbers and nothing else, so an abstention is a number too."""
    if not (votes := envelope.wording(result).overlay_votes(result)):
        return [
            number_item(private_code("NOVOTE", own.NO_VOTE_NAME), len(result.matches), Code("{cases}", "UCUM", "cases"))
        ]
    # OHIF prints no number for 0.
    return [
        number_item(private_code(one.code, one.name), max(round(100 * float(one.vote), 2), 0.01), _PERCENT)
        for one in votes
    ]
