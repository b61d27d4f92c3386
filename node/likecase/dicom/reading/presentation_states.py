"""Drawings in presentation states (PS3.3 C.10.5)."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby

import numpy as np
from pydicom import Dataset

from likecase.cases import Drawing
from likecase.dicom.attributes import ImageReference, image_references, items, number, numbers, referenced_uids, text
from likecase.dicom.own import is_caution
from likecase.dicom.reading import limits
from likecase.dicom.reading.arrows import without_arrows
from likecase.dicom.reading.devices import made_by_device
from likecase.dicom.reading.labels import Naming
from likecase.dicom.reading.shapes import Extent, Points, Shape, extents, graphic_data
from likecase.errors import UnusableError
from likecase.settings import LabelWords

_ToPixels = Callable[[Points, str], Points]

_COMPOUND_ID = "CompoundGraphicInstanceID"
_MEASURING_COMPOUNDS = {"RULER", "RECTANGLE", "ELLIPSE", "MULTILINE"}
"""The other compound graphics (C.10.5.1.3) point, or show axes and cut lines."""


@dataclass
class _Mark:
    """A region, or with no extent an arrow or the like, which only keeps its text from naming a region."""

    annotation: int
    centre: tuple[float, float]
    extent: Extent | None
    naming: Naming = field(default_factory=Naming)
    compound: float | None = None


def read_presentation_state(state: Dataset, label_words: LabelWords) -> Iterator[Drawing]:
    every_image = image_references(items(state, "ReferencedSeriesSequence", "ReferencedImageSequence"))
    by_image, count = defaultdict(list), 0
    for annotation in items(state, "GraphicAnnotationSequence"):
        named = image_references(items(annotation, "ReferencedImageSequence"))
        images = [one for image in named for one in _frames_meant(image, every_image)] or every_image
        if not images:
            raise UnusableError("a drawing does not name its image")
        parts = sum(
            len(items(annotation, f"{part}Sequence")) for part in ("GraphicObject", "TextObject", "CompoundGraphic")
        )
        limits.DRAWINGS.check(count := count + len(images) * max(parts, 1))
        for image in images:
            by_image[image._replace(sop_class="")].append(annotation)

    by_device = made_by_device(state)
    for image, annotations in by_image.items():
        in_pixels = partial(_in_pixels, state, _displayed_area(state, image.uid))
        marks = _marks(annotations, in_pixels)
        _add_texts(marks, annotations, in_pixels)
        for mark in marks:
            if mark.extent:
                mark.naming.by_device = by_device
                yield mark.naming.drawing(image, mark.extent, label_words)


def _frames_meant(image: ImageReference, every_image: list[ImageReference]) -> list[ImageReference]:
    """An annotation that names no frame is on those that the whole presentation state names."""
    return [one for one in every_image if one.uid == image.uid and not image.names_frame] or [image]


def _marks(annotations: list[Dataset], in_pixels: _ToPixels) -> list[_Mark]:
    """The regions and arrows on one image."""
    marks: list[_Mark] = []
    graphics: list[tuple[int, Dataset, Shape]] = []
    for place, annotation in enumerate(annotations):
        compounds = {number(item, _COMPOUND_ID, -1): item for item in items(annotation, "CompoundGraphicSequence")}
        for key, item in compounds.items():
            marks += _compound_marks(place, key, item, in_pixels)
        # A compound graphic comes with simple ones that draw it for older viewers (C.10.5.1.3.1).
        simple = (
            item
            for item in items(annotation, "GraphicObjectSequence")
            if number(item, _COMPOUND_ID, -2) not in compounds
        )
        for item in simple:
            points = in_pixels(graphic_data(item), text(item, "GraphicAnnotationUnits"))
            graphics.append((place, item, Shape(text(item, "GraphicType"), points)))

    # Some viewers give an arrow's shaft and head an annotation each.
    kept, arrows = without_arrows([shape for _, _, shape in graphics])
    for arrow in arrows:
        marks += [
            _Mark(place, (arrow.tip.real, arrow.tip.imag), None) for place in {graphics[at][0] for at in arrow.parts}
        ]
    for place, group in groupby((graphics[at] for at in kept), key=lambda graphic: graphic[0]):
        _, drawn, shapes = zip(*group, strict=True)
        found = extents(shapes)
        identifiers = [text(item, "TrackingID") for item in drawn] if len(found) == 1 else []
        marks += [_Mark(place, extent.box.centre, extent, Naming(identifiers=identifiers)) for extent in found]
    return sorted(marks, key=lambda mark: mark.annotation)


def _compound_marks(place: int, key: float, item: Dataset, in_pixels: _ToPixels) -> list[_Mark]:
    kind, units = text(item, "CompoundGraphicType"), text(item, "CompoundGraphicUnits")
    points = in_pixels(graphic_data(item), units)
    if kind not in _MEASURING_COMPOUNDS:
        return [_Mark(place, (points[0, 0], points[0, 1]), None, compound=key)]
    if len(points) % 2:
        raise UnusableError("a compound graphic has the wrong number of points")
    (left, top), (right, bottom), (x, y) = points[0], points[1], points[:2].mean(0)
    if kind == "RECTANGLE":
        shapes = [Shape("POLYLINE", np.array([(left, top), (right, top), (right, bottom), (left, bottom)]))]
    elif kind == "ELLIPSE":
        shapes = [Shape("ELLIPSE", np.array([(left, y), (right, y), (x, top), (x, bottom)]))]
    else:
        limits.DRAWINGS.check(len(points) // 2)
        shapes = [Shape("POLYLINE", line) for line in points.reshape(-1, 2, 2)]
    if angle := math.radians(number(item, "RotationAngle")):
        pivot = in_pixels(np.resize(numbers(item, "RotationPoint"), (1, 2)), units)
        # C.10.5.1.3.2: counterclockwise as displayed, where y runs down.
        turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
        shapes = [Shape(shape.graphic_type, (shape.points - pivot) @ turn + pivot) for shape in shapes]
    found = extents([shapes[at] for at in without_arrows(shapes)[0]])
    return [_Mark(place, extent.box.centre, extent, compound=key) for extent in found]


def _add_texts(marks: list[_Mark], annotations: list[Dataset], in_pixels: _ToPixels) -> None:
    """Gives each text to the mark that it belongs to."""
    for place, annotation in enumerate(annotations if marks else ()):
        own = [mark for mark in marks if mark.annotation == place]
        for item in items(annotation, "TextObjectSequence"):
            if is_caution(text(item, "UnformattedTextValue")):
                continue
            anchor = numbers(item, "AnchorPoint")
            points = np.resize(anchor or numbers(item, "BoundingBoxTopLeftHandCorner"), (1, 2))
            units = text(item, "AnchorPointAnnotationUnits" if anchor else "BoundingBoxAnnotationUnits")
            at = in_pixels(points.astype(float), units)[0]
            linked = [mark for mark in own if mark.compound == number(item, _COMPOUND_ID, -2)]
            mark = min(linked or own or marks, key=lambda mark: math.dist(mark.centre, at))
            if not mark.extent:
                # An arrow's text names the region that the arrow points into.
                mark = next((other for other in marks if other.extent and other.extent.box.holds(mark.centre)), mark)
            # Text in an annotation of its own names a shape only if it stands beside it.
            elif not own and math.dist(mark.centre, at) > 2 * max(mark.extent.box.width, mark.extent.box.height):
                continue
            mark.naming.texts.append(text(item, "UnformattedTextValue"))


def _displayed_area(state: Dataset, image_uid: str) -> list[float]:
    for area in items(state, "DisplayedAreaSelectionSequence"):
        if image_uid in (referenced_uids(items(area, "ReferencedImageSequence")) or [image_uid]):
            return numbers(area, "DisplayedAreaTopLeftHandCorner") + numbers(area, "DisplayedAreaBottomRightHandCorner")
    return []


def _in_pixels(state: Dataset, area: list[float], points: Points, units: str) -> Points:
    """Converts DISPLAY units: fractions of the displayed area, after the image was turned clockwise and flipped."""
    if units != "DISPLAY":
        return points
    if len(area) != 4:
        raise UnusableError("a drawing is relative to a displayed area that is not given")
    x, y = points.T
    if text(state, "ImageHorizontalFlip") == "Y":
        x = 1 - x
    for _ in range(int(number(state, "ImageRotation")) // 90 % 4):
        x, y = y, 1 - x
    corners = np.reshape(area, (2, 2))
    start = corners.min(0) - 1  # The corners count pixels from 1.
    return start + np.column_stack([x, y]) * (corners.max(0) - start)
