"""Drawings in presentation states (PS3.3 C.10.5)."""

import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from pydicom import Dataset

from likecase.cases import Drawing
from likecase.dicom.attributes import items, number, numbers, referenced_uids, text
from likecase.dicom.reading import limits
from likecase.dicom.reading.devices import made_by_device
from likecase.dicom.reading.labels import Naming
from likecase.dicom.reading.shapes import Extent, Points, Shape, extents, graphic_data
from likecase.errors import UnusableError
from likecase.settings import LabelWords

Marks = list[tuple[Extent, Naming]]


def read_presentation_state(state: Dataset, label_words: LabelWords) -> Iterator[Drawing]:
    every_image = referenced_uids(items(state, "ReferencedSeriesSequence", "ReferencedImageSequence"))
    by_image, count = defaultdict(list), 0
    for annotation in items(state, "GraphicAnnotationSequence"):
        image_uids = referenced_uids(items(annotation, "ReferencedImageSequence")) or every_image
        if not image_uids:
            raise UnusableError("a drawing does not name its image")
        parts = len(items(annotation, "GraphicObjectSequence")) + len(items(annotation, "TextObjectSequence"))
        limits.DRAWINGS.check(count := count + len(image_uids) * max(parts, 1))
        for image_uid in image_uids:
            by_image[image_uid].append(annotation)

    by_device = made_by_device(state)
    for image_uid, annotations in by_image.items():
        for extent, naming in _marks(state, image_uid, annotations):
            naming.by_device = by_device
            yield naming.drawing(image_uid, extent, label_words)


def _marks(state: Dataset, image_uid: str, annotations: list[Dataset]) -> Marks:
    area = _displayed_area(state, image_uid)

    def in_pixels(points: Points, units: str) -> Points:
        return _from_display(points, state, area) if units == "DISPLAY" else points

    groups: list[Marks] = []
    for annotation in annotations:
        graphics = items(annotation, "GraphicObjectSequence")
        boxes = extents(
            [
                Shape(text(item, "GraphicType"), in_pixels(graphic_data(item), text(item, "GraphicAnnotationUnits")))
                for item in graphics
            ]
        )
        identifiers = [text(item, "TrackingID") for item in graphics] if len(boxes) == 1 else []
        groups.append([(box, Naming(identifiers=identifiers)) for box in boxes])

    marks = [mark for group in groups for mark in group]
    for annotation, group in zip(annotations, groups, strict=True):
        for item in items(annotation, "TextObjectSequence") if marks else ():
            anchor = numbers(item, "AnchorPoint")
            points = np.resize(anchor or numbers(item, "BoundingBoxTopLeftHandCorner"), (1, 2))
            units = text(item, "AnchorPointAnnotationUnits" if anchor else "BoundingBoxAnnotationUnits")
            place = in_pixels(points.astype(float), units)[0]
            extent, naming = min(group or marks, key=lambda mark: math.dist(mark[0].box.centre, place))
            # Text in an annotation of its own names a shape only if it stands beside it.
            if group or math.dist(extent.box.centre, place) <= 2 * max(extent.box.width, extent.box.height):
                naming.texts.append(text(item, "UnformattedTextValue"))
    return marks


def _displayed_area(state: Dataset, image_uid: str) -> list[float]:
    for area in items(state, "DisplayedAreaSelectionSequence"):
        if image_uid in (referenced_uids(items(area, "ReferencedImageSequence")) or [image_uid]):
            return numbers(area, "DisplayedAreaTopLeftHandCorner") + numbers(area, "DisplayedAreaBottomRightHandCorner")
    return []


def _from_display(points: Points, state: Dataset, area: list[float]) -> Points:
    """DISPLAY units are fractions of the displayed area, after the image was turned clockwise and then flipped."""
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
