"""Lays shapes in patient coordinates (SCOORD3D, PS3.3 C.18.9) on an axial grid, where they measure as any other."""

from collections.abc import Iterator, Sequence

import numpy as np

from likecase.cases import Plane
from likecase.dicom.reading.geometry import AXIAL
from likecase.dicom.reading.shapes import Shape

GRID_MM = 0.1
_SAME_SLICE_MM = 0.25


def on_axial_grids(frame_of_reference: str, shapes: Sequence[Shape]) -> Iterator[tuple[Plane, list[Shape]]]:
    """The grid of each height at which shapes lie, and those shapes in its pixels."""
    levels: list[tuple[float, list[Shape]]] = []
    for shape in shapes:
        heights = shape.points[:1, 2] if shape.graphic_type == "CIRCLE" else shape.points[:, 2]
        height, reach = (heights.min() + heights.max()) / 2, max(np.ptp(heights) / 2, _SAME_SLICE_MM)
        level = next((level for level in levels if abs(level[0] - height) <= reach), None)
        if level is None:
            levels.append(level := (float(height), []))
        flat = _flattened(shape)
        level[1].append(Shape(flat.graphic_type, flat.points / GRID_MM + 0.5))
    for height, laid in levels:
        position, spacing = (0.0, 0.0, height), (GRID_MM, GRID_MM)
        yield Plane(frame_of_reference=frame_of_reference, position=position, orientation=AXIAL, spacing=spacing), laid


def _flattened(shape: Shape) -> Shape:
    """A shape as the axial slice through its middle would show it, in millimetres."""
    points, spans = shape.points, np.ptp(shape.points, axis=0)
    centre = (points.min(0) + points.max(0))[:2] / 2
    if shape.graphic_type == "ELLIPSOID" and len(points) == 6:
        half = np.diag(np.linalg.norm(points[1::2] - points[::2], axis=0)[:2] / 2)
        return Shape("ELLIPSE", centre + np.array([-half[0], half[0], -half[1], half[1]]))
    if shape.graphic_type == "CIRCLE":
        return Shape("CIRCLE", points[0, :2] + np.outer(np.linalg.norm(points - points[0], axis=1), (1, 0)))
    if spans[2] <= 0.6 * spans[:2].max():
        return Shape(shape.graphic_type, points[:, :2])
    # It was drawn on a coronal or sagittal view, so only its diameter carries over.
    diameter = np.linalg.norm(spans) if len(points) == 2 else spans.max()
    return Shape("POLYLINE", centre + np.array([(-diameter, 0), (diameter, 0)]) / 2)
