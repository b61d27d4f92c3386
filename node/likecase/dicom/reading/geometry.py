"""The size of an image's pixels, and where its frames lie in the patient."""

import math

from pydicom import Dataset
from pydicom.tag import Tag

from likecase.cases import Plane
from likecase.dicom.attributes import frame_group, items, number, numbers, text

Spacing = tuple[float, float]

_SHARED_GROUPS = Tag("SharedFunctionalGroupsSequence")
AXIAL = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0)
LEAST_AXIAL_COSINE = 0.85
"""Between an axial slice's normal and the patient's long axis. A gantry tilts by up to 30 degrees."""


def pixel_spacing(header: Dataset, frame: int = 0) -> Spacing | None:
    """Millimetres in the patient along x and y (PS3.3 10.7.1.1)."""
    stated = _spacing(holder(header, groups_of(header, frame), "PixelMeasuresSequence"), "PixelSpacing")
    at_detector = _spacing(header, "ImagerPixelSpacing")
    # A Pixel Spacing that merely repeats the detector's has not been calibrated.
    if at_detector and (not stated or math.dist(stated, at_detector) < 0.002 * math.hypot(*stated)):
        magnification = _magnification(header)
        return at_detector[0] / magnification, at_detector[1] / magnification
    return stated or _spacing(header, "NominalScannedPixelSpacing")


def _magnification(header: Dataset) -> float:
    """The stated factor, or else the ratio of the distances that define it (PS3.3 C.8.11.5)."""
    to_patient = number(header, "DistanceSourceToPatient")
    by_distances = number(header, "DistanceSourceToDetector") / to_patient if to_patient else 0
    factors = number(header, "EstimatedRadiographicMagnificationFactor"), by_distances
    return next((factor for factor in factors if 1 <= factor <= 3), 1)


def frame_groups(header: Dataset) -> list[Dataset]:
    """The functional groups of each frame, or one empty item for an image without any."""
    return items(header, "PerFrameFunctionalGroupsSequence") or [Dataset()]


def groups_of(header: Dataset, frame: int) -> Dataset:
    """The functional groups of one frame, counted from 0, or an empty item if it has none."""
    groups = frame_groups(header)
    return groups[frame] if frame < len(groups) else Dataset()


def holder(header: Dataset, frame: Dataset, macro: str) -> Dataset:
    """Where a frame's attributes of one macro are: in a functional group, or else in the header itself."""
    has_groups = frame or _SHARED_GROUPS in header
    return (has_groups and frame_group(header, frame, macro)) or header


def plane_of(header: Dataset, frame: Dataset) -> Plane:
    """A frame's grid. What the header does not give is empty, or for the orientation, axial."""
    position = numbers(holder(header, frame, "PlanePositionSequence"), "ImagePositionPatient")
    orientation = numbers(holder(header, frame, "PlaneOrientationSequence"), "ImageOrientationPatient")
    spacing = _spacing(holder(header, frame, "PixelMeasuresSequence"), "PixelSpacing")
    return Plane(
        frame_of_reference=text(header, "FrameOfReferenceUID"),
        position=tuple(position) if len(position) == 3 else (),
        orientation=tuple(orientation) if len(orientation) == 6 and any(orientation) else AXIAL,
        spacing=spacing or _spacing(header, "ImagerPixelSpacing"),
        size=(int(number(header, "Columns")), int(number(header, "Rows"))),
    )


def planes_of(header: Dataset) -> tuple[Plane, ...]:
    """The plane of every frame, or none unless all have a position."""
    planes = tuple(plane_of(header, frame) for frame in frame_groups(header))
    return planes if all(plane.position for plane in planes) else ()


def normal_of(plane: Plane) -> tuple[float, float, float]:
    """The direction across a plane that points to the head, if it is axial."""
    rx, ry, rz, cx, cy, cz = plane.orientation
    sign = math.copysign(1, rx * cy - ry * cx)
    return sign * (ry * cz - rz * cy), sign * (rz * cx - rx * cz), sign * (rx * cy - ry * cx)


def height_of(plane: Plane) -> float:
    """A plane's position along its normal, in millimetres."""
    return sum(mm * cosine for mm, cosine in zip(plane.position, normal_of(plane), strict=False))


def _spacing(dataset: Dataset, keyword: str) -> Spacing | None:
    # DICOM gives the spacing of rows, which is y, first.
    found = numbers(dataset, keyword)
    return (found[1], found[0]) if len(found) == 2 and all(0.005 <= mm <= 10 for mm in found) else None
