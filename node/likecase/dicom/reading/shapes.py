"""The regions that drawn shapes enclose or span."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset

from likecase.cases import Box, DrawnShape
from likecase.dicom.attributes import values
from likecase.dicom.reading import limits
from likecase.errors import UnusableError

Points = NDArray[np.float64]

_POINT_COUNTS = {"CIRCLE": 2, "ELLIPSE": 4}
_DIRECTIONS = np.array([wave(np.radians(np.arange(0, 180, 5))) for wave in (np.cos, np.sin)])


@dataclass(frozen=True, eq=False)
class Shape:
    graphic_type: str
    points: Points
    """One x, y row a point in the image's pixels, or one x, y, z row in the patient's millimetres."""


@dataclass(frozen=True)
class Extent:
    """What a `Drawing` keeps of its shapes."""

    box: Box
    shape: DrawnShape
    long_axis: tuple[float, float] = (0.0, 0.0)


def graphic_data(item: Dataset, dimensions: int = 2) -> Points:
    try:
        data = np.array(values(item, "GraphicData"), float)
    except (ValueError, TypeError):
        data = np.empty(0)
    if not data.size or data.size % dimensions or not np.isfinite(data).all():
        raise UnusableError("a drawing's coordinates are missing or are not numbers")
    return data.reshape(-1, dimensions)


def extents(shapes: Sequence[Shape]) -> list[Extent]:
    """Measures shapes that were drawn together on one image. Points give no extent."""
    limits.DRAWINGS.check(len(shapes))
    found: list[Extent] = []
    lines = []
    for shape in shapes:
        kind, points = shape.graphic_type, shape.points
        limits.COORDINATE.check(np.abs(points).max())
        if len(points) != _POINT_COUNTS.get(kind, len(points)):
            raise UnusableError("a circle or an ellipse has the wrong number of points")
        if kind == "CIRCLE":
            found.append(Extent(_about(points[0], np.full(2, np.hypot(*(points[1] - points[0])))), "ellipse"))
        elif kind == "ELLIPSE":
            found.append(ellipse(points[:2], points[2:], "ellipse"))
        elif kind == "POLYLINE" and len(points) == 2:
            lines.append(points)
        elif kind in ("POLYLINE", "POLYGON", "INTERPOLATED") or (kind == "MULTIPOINT" and len(points) > 2):
            found.append(_polygon(points, curved=kind == "INTERPOLATED"))

    lines.sort(key=lambda line: -np.hypot(*(line[1] - line[0])))
    while lines:
        line = lines.pop(0)
        middle = line.mean(0)
        # A line within a region already found measures that region, or is a tick on its ruler.
        if any(extent.box.holds((middle[0], middle[1])) for extent in found):
            continue
        if (across := crossing(line, lines)) is not None:
            found.append(ellipse(line, lines.pop(across), "axes"))
        else:
            found.append(Extent(_about(middle, np.full(2, np.hypot(*(line[1] - middle)))), "ruler", _run(*line)))
    # A viewer repeats the shape under each of its measurements.
    return list({extent.box: extent for extent in found}.values())


def ellipse(major: Points, minor: Points, shape: DrawnShape) -> Extent:
    """The extent of the ellipse that has these two axes."""
    box = _about(major.mean(0), np.hypot(major[1] - major[0], minor[1] - minor[0]) / 2)
    return Extent(box, shape, max(_run(*major), _run(*minor), key=lambda run: math.hypot(*run)))


def longest_diameter(points: Points) -> tuple[float, float]:
    """How far the two points that lie farthest apart are from each other along x and y."""
    along = points @ _DIRECTIONS
    widest = along[:, np.ptp(along, axis=0).argmax()]
    return _run(points[widest.argmin()], points[widest.argmax()])


def _polygon(points: Points, *, curved: bool) -> Extent:
    box = _about((points.min(0) + points.max(0)) / 2, np.ptp(points, axis=0) / 2)
    corners = np.array(list(dict.fromkeys(map(tuple, points))))
    # The corners of a rectangle are equally far from its centre. Its diagonal is no diameter of what it frames.
    if len(corners) == 4 and not curved:
        radii = np.hypot(*(corners - corners.mean(0)).T)
        if np.ptp(radii) <= 0.02 * radii.max():
            sides = _run(corners[0], corners[1]), _run(corners[1], corners[2])
            return Extent(box, "box", max(sides, key=lambda side: math.hypot(*side)))
    return Extent(box, "outline", longest_diameter(points))


def _run(start: Points, end: Points) -> tuple[float, float]:
    return float(end[0] - start[0]), float(end[1] - start[1])


def _about(centre: Points, half: Points) -> Box:
    return Box(*(centre - half).tolist(), *(2 * half).tolist())


def crossing(line: Points, others: list[Points]) -> int | None:
    """The index of the first of the others that crosses the line as a short axis crosses a long one."""
    if not others:
        return None
    # As complex numbers, dividing by the line lays it from 0 to 1 on the real axis.
    start, end = line @ [1, 1j]
    ends = (np.array(others) @ [1, 1j] - start) / ((end - start) or 1)
    along, span = ends.real.mean(1), ends[:, 1] - ends[:, 0]
    crosses = (ends.imag.prod(1) < 0) & (along > 0.05) & (along < 0.95) & (abs(span.imag) > abs(span.real))
    return int(crosses.argmax()) if crosses.any() else None
