"""Drawings in structured reports: TID 1410's image regions, and the shapes that viewers hang under measurements."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from pydicom import Dataset, uid

from likecase.cases import Box, Code, Drawing, Evaluation
from likecase.dicom.attributes import (
    ImageReference,
    children,
    codes,
    concept,
    descendants,
    image_references,
    items,
    numbers,
    referenced_uids,
    text,
)
from likecase.dicom.own import SCHEME, is_own_uid
from likecase.dicom.reading import limits
from likecase.dicom.reading.arrows import without_arrows
from likecase.dicom.reading.devices import made_by_device
from likecase.dicom.reading.images import CT_CLASSES
from likecase.dicom.reading.labels import Naming
from likecase.dicom.reading.patient_shapes import on_axial_grids
from likecase.dicom.reading.shapes import Extent, Shape, extents, graphic_data
from likecase.errors import UnusableError
from likecase.settings import LabelWords

MEASUREMENT_GROUP, IMAGE_LIBRARY = "DCM:125007", "DCM:111028"
CAD_CLASSES = {uid.MammographyCADSRStorage, uid.ChestCADSRStorage, uid.ColonCADSRStorage}

_FINDINGS = {"DCM:121071", "DCM:111059"}  # Finding, Single Image Finding
_TEXTS = _FINDINGS | {"DCM:121106", "DCM:125309"}  # Comment, Short label
_SEGMENTS = {"DCM:121191", "DCM:121214"}  # Referenced Segment, Referenced Segmentation Frame
_TRACKING_IDENTIFIER, _TRACKING_UID, _ALGORITHM_NAME = "DCM:112039", "DCM:112040", "DCM:111001"
_PERSON = {"DCM:121006", "DCM:121008"}  # as an observer type, and by name
_DEVICE = {"DCM:121007", "DCM:121012"}  # as an observer type, and by UID
_POINTING_TOOLS = re.compile(r"cornerstone.*:(arrow|angle|cobb|calibration|probe)", re.IGNORECASE)


def observers(item: Dataset) -> set[str]:
    """Which of "person" and "device" an item names as its own observers."""
    context = [child for child in children(item) if text(child, "RelationshipType") != "CONTAINS"]
    keys = {
        concept(child, keyword).key
        for child in context
        for keyword in ("ConceptNameCodeSequence", "ConceptCodeSequence")
    }
    return {name for name, marks in (("person", _PERSON), ("device", _DEVICE)) if keys & marks}


def read_sr_drawings(document: Dataset, words: LabelWords) -> Iterator[Drawing]:
    is_cad = text(document, "SOPClassUID") in CAD_CLASSES
    for content, seen_by in _findings(document, {"device"} if made_by_device(document) else set()):
        naming = _naming(content)
        if any(_POINTING_TOOLS.match(name) for name in naming.identifiers):
            continue
        has_algorithm = any(concept(item).key == _ALGORITHM_NAME for item in content)
        # A person may be named beside the workstation that she used, but not beside an algorithm.
        naming.by_device = is_cad or seen_by == {"device"} or (has_algorithm and seen_by != {"person"})
        yield from (
            _on_images(document, content, naming, words)
            or _in_patient(content, naming, words)
            or _of_segments(content, naming, words)
        )


def _on_images(document: Dataset, content: list[Dataset], naming: Naming, words: LabelWords) -> list[Drawing]:
    """A finding's shapes in pixels. Those on several CT slices are one lesion, unlike those on two mammograms."""
    shapes = defaultdict(list)
    for item in _of_type(content, "SCOORD"):
        shapes[_image(document, item)].append(Shape(text(item, "GraphicType"), graphic_data(item)))
    found = {image: [naming.drawing(image, one, words) for one in _extents(drawn)] for image, drawn in shapes.items()}
    if any(drawings and not image.uid for image, drawings in found.items()):
        raise UnusableError("a drawing does not name its image")
    if found and all(image.sop_class in CT_CLASSES for image in found):
        return _largest(list(found.values()))
    return [drawing for drawings in found.values() for drawing in drawings]


def _in_patient(content: list[Dataset], naming: Naming, words: LabelWords) -> list[Drawing]:
    """A finding's shapes in patient coordinates, which name no image."""
    shapes = defaultdict(list)
    for item in _of_type(content, "SCOORD3D"):
        shapes[text(item, "ReferencedFrameOfReferenceUID")].append(
            Shape(text(item, "GraphicType"), graphic_data(item, 3))
        )
    return _largest(
        [
            [replace(naming.drawing(ImageReference(), extent, words), plane=plane) for extent in _extents(laid)]
            for frame_of_reference, drawn in shapes.items()
            for plane, laid in on_axial_grids(frame_of_reference, drawn)
        ]
    )


def _of_segments(content: list[Dataset], naming: Naming, words: LabelWords) -> list[Drawing]:
    """A finding whose shape is a segment of a segmentation (TID 1411)."""
    references = [
        one for item in content if concept(item).key in _SEGMENTS for one in items(item, "ReferencedSOPSequence")
    ]
    return [
        replace(naming.drawing(ImageReference(segmentation), Extent(Box(0, 0, 0, 0), ""), words), segment=int(segment))
        for reference in references
        for segmentation in referenced_uids([reference])
        for segment in numbers(reference, "ReferencedSegmentNumber")[:1] or [1]
    ]


def _of_type(content: list[Dataset], value_type: str) -> list[Dataset]:
    found = [item for item in content if text(item, "ValueType") == value_type]
    limits.DRAWINGS.check(len(found))
    return found


def _extents(shapes: list[Shape]) -> list[Extent]:
    return extents([shapes[at] for at in without_arrows(shapes)[0]])


def _largest(slices: list[list[Drawing]]) -> list[Drawing]:
    """The drawings on the slice where they cover most, each naming the other slices."""
    chosen = max(slices, key=lambda drawn: sum(one.box.width * one.box.height for one in drawn), default=[])
    uids = dict.fromkeys(one.image_uid for drawn in slices for one in drawn)
    return [replace(one, other_images=tuple(uid for uid in uids if uid != one.image_uid)) for one in chosen]


def _findings(item: Dataset, seen_by: set[str]) -> Iterator[tuple[list[Dataset], set[str]]]:
    """The content items of each measurement group or other finding with a shape, and its observers."""
    if not children(item) or concept(item).key == IMAGE_LIBRARY:
        return
    seen_by = observers(item) or seen_by
    holds_shape = any(text(child, "ValueType") in ("SCOORD", "SCOORD3D") for child in children(item))
    if holds_shape or concept(item).key == MEASUREMENT_GROUP:
        yield [item, *descendants(item)], seen_by
    else:
        for child in children(item):
            yield from _findings(child, seen_by)


def _image(document: Dataset, scoord: Dataset) -> ImageReference:
    for image in children(scoord):
        # A relationship by reference gives its target's position at each level, starting with the root.
        if positions := numbers(image, "ReferencedContentItemIdentifier"):
            image = document
            for position in positions[1:]:
                if not 1 <= position <= len(children(image)):
                    raise UnusableError("a drawing refers to a content item that the object does not have")
                image = children(image)[int(position) - 1]
        if references := image_references(items(image, "ReferencedSOPSequence")):
            return references[len(references) // 2 if references[0].uid == references[-1].uid else 0]
    return ImageReference()


def _evaluation(item: Dataset) -> Evaluation | None:
    """What a coded or numeric item states."""
    values = codes(item, "ConceptCodeSequence") or [
        Code(text(measured, "NumericValue"), meaning=unit.value)
        for measured in items(item, "MeasuredValueSequence")
        for unit in codes(measured, "MeasurementUnitsCodeSequence") or [Code()]
    ]
    names = codes(item, "ConceptNameCodeSequence")
    if names and values and text(item, "RelationshipType") != "HAS OBS CONTEXT":
        return Evaluation(names[0], values[0])
    return None


def _naming(content: list[Dataset]) -> Naming:
    naming = Naming(evaluations=list(filter(None, map(_evaluation, content))))
    for item in content:
        name, code = concept(item).key, concept(item, "ConceptCodeSequence")
        if code.key.endswith(":CORNERSTONEFREETEXT"):
            naming.texts.append(code.meaning)
        elif name.startswith(SCHEME) or code.key.startswith(SCHEME):
            naming.ours = True
        elif name in _FINDINGS and code.key:
            naming.codes.append(code)
        elif name in _TEXTS:
            naming.texts.append(text(item, "TextValue"))
        elif name == _TRACKING_IDENTIFIER:
            naming.identifiers.append(text(item, "TextValue"))
        elif name == _TRACKING_UID and is_own_uid(text(item, "UID")):
            naming.ours = True
    return naming
