"""The regions that drawn shapes enclose or span."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset

from likecase.cases import Box
from likecase.dicom.attributes import values
from likecase.dicom.reading import limits
from likecase.errors import UnusableError

Points = NDArray[np.float64]

_POINT_COUNTS = {"CIRCLE": 2, "ELLIPSE": 4}


@dataclass(frozen=True, eq=False)
class Shape:
    graphic_type: str
    points: Points
    """One x, y row a point, in the image's pixels."""


def graphic_data(item: Dataset) -> Points:
    try:
        data = np.array(values(item, "GraphicData"), float)
    except (ValueError, TypeError):
        data = np.empty(0)
    if not data.size or data.size % 2 or not np.isfinite(data).all():
        raise UnusableError("a drawing's coordinates are missing or are not numbers")
    return data.reshape(-1, 2)


def regions(shapes: Sequence[Shape]) -> list[Box]:
    """The boxes of shapes that were drawn together on one image. Points give none."""
    limits.DRAWINGS.check(len(shapes))
    boxes: list[Box] = []
    lines = []
    for shape in shapes:
        kind, points = shape.graphic_type, shape.points
        limits.COORDINATE.check(np.abs(points).max())
        if len(points) != _POINT_COUNTS.get(kind, len(points)):
            raise UnusableError("a circle or an ellipse has the wrong number of points")
        if kind == "CIRCLE":
            boxes.append(_about(points[0], np.full(2, np.hypot(*(points[1] - points[0])))))
        elif kind == "ELLIPSE":
            boxes.append(_ellipse(points[:2], points[2:]))
        elif kind == "POLYLINE" and len(points) == 2:
            lines.append(points)
        elif kind in ("POLYLINE", "POLYGON", "INTERPOLATED") or (kind == "MULTIPOINT" and len(points) > 2):
            boxes.append(_about((points.min(0) + points.max(0)) / 2, np.ptp(points, axis=0) / 2))

    lines.sort(key=lambda line: -np.hypot(*(line[1] - line[0])))
    while lines:
        line = lines.pop(0)
        middle = line.mean(0)
        # A line within a region already found measures that region, or is a tick on its ruler.
        if any(box.holds((middle[0], middle[1])) for box in boxes):
            continue
        if (across := _crossing(line, lines)) is not None:
            boxes.append(_ellipse(line, lines.pop(across)))
        else:
            boxes.append(_about(middle, np.full(2, np.hypot(*(line[1] - middle)))))
    # A viewer repeats the shape under each of its measurements.
    return list(dict.fromkeys(boxes))


def _about(centre: Points, half: Points) -> Box:
    return Box(*(centre - half).tolist(), *(2 * half).tolist())


def _ellipse(major: Points, minor: Points) -> Box:
    return _about(major.mean(0), np.hypot(major[1] - major[0], minor[1] - minor[0]) / 2)


def _crossing(line: Points, others: list[Points]) -> int | None:
    """The first of the others that crosses the line as a bidirectional measurement's short axis does."""
    if not others:
        return None
    # As complex numbers, dividing by the line lays it from 0 to 1 on the real axis.
    start, end = line @ [1, 1j]
    ends = (np.array(others) @ [1, 1j] - start) / ((end - start) or 1)
    along, span = ends.real.mean(1), ends[:, 1] - ends[:, 0]
    crosses = (ends.imag.prod(1) < 0) & (along > 0.05) & (along < 0.95) & (abs(span.imag) > abs(span.real))
    return int(crosses.argmax()) if crosses.any() else None
