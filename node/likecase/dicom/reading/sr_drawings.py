"""Drawings in structured reports: TID 1410's image regions, and the shapes that viewers hang under measurements."""

import re
from collections import defaultdict
from collections.abc import Iterator

from pydicom import Dataset, uid

from likecase.cases import Drawing
from likecase.dicom.attributes import children, concept, descendants, items, numbers, referenced_uids, text
from likecase.dicom.own import SCHEME, is_own_uid
from likecase.dicom.reading.devices import made_by_device
from likecase.dicom.reading.labels import Naming
from likecase.dicom.reading.shapes import Shape, extents, graphic_data
from likecase.errors import UnusableError
from likecase.settings import LabelWords

MEASUREMENT_GROUP = "DCM:125007"
CAD_CLASSES = {uid.MammographyCADSRStorage, uid.ChestCADSRStorage, uid.ColonCADSRStorage}

_FINDINGS = {"DCM:121071", "DCM:111059"}  # Finding, Single Image Finding
_TEXTS = _FINDINGS | {"DCM:121106", "DCM:125309"}  # Comment, Short label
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
        shapes = defaultdict(list)
        for item in content:
            if text(item, "ValueType") == "SCOORD":
                shapes[_image_uid(document, item)].append(Shape(text(item, "GraphicType"), graphic_data(item)))
        naming = _naming(content)
        if any(_POINTING_TOOLS.match(name) for name in naming.identifiers):
            continue
        has_algorithm = any(concept(item).key == _ALGORITHM_NAME for item in content)
        # A person may be named beside the workstation that she used, but not beside an algorithm.
        naming.by_device = is_cad or seen_by == {"device"} or (has_algorithm and seen_by != {"person"})
        for image_uid, drawn in shapes.items():
            for extent in extents(drawn):
                if not image_uid:
                    raise UnusableError("a drawing does not name its image")
                yield naming.drawing(image_uid, extent, words)


def _findings(item: Dataset, seen_by: set[str]) -> Iterator[tuple[list[Dataset], set[str]]]:
    """The content items of each finding that has a shape, and its observers."""
    if not children(item):
        return
    seen_by = observers(item) or seen_by
    holds_shape = any(text(child, "ValueType") == "SCOORD" for child in children(item))
    if holds_shape or concept(item).key == MEASUREMENT_GROUP:
        content = [item, *descendants(item)]
        if any(text(part, "ValueType") == "SCOORD" for part in content):
            yield content, seen_by
    else:
        for child in children(item):
            yield from _findings(child, seen_by)


def _image_uid(document: Dataset, scoord: Dataset) -> str:
    for image in children(scoord):
        # A relationship by reference gives its target's position at each level, starting with the root.
        if positions := numbers(image, "ReferencedContentItemIdentifier"):
            image = document
            for position in positions[1:]:
                if not 1 <= position <= len(children(image)):
                    raise UnusableError("a drawing refers to a content item that the object does not have")
                image = children(image)[int(position) - 1]
        if uids := referenced_uids(items(image, "ReferencedSOPSequence")):
            return uids[0]
    return ""


def _naming(content: list[Dataset]) -> Naming:
    naming = Naming()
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
