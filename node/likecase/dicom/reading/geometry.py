"""The size of an image's pixels, and where its frames lie in the patient."""

from pydicom import Dataset

from likecase.cases import Plane
from likecase.dicom.attributes import frame_group, items, number, numbers, text

Spacing = tuple[float, float]


def pixel_spacing(header: Dataset) -> Spacing | None:
    """Millimetres in the patient along x and y."""
    magnification = number(header, "EstimatedRadiographicMagnificationFactor")
    if calibrated := _spacing(header, "PixelSpacing"):
        return calibrated
    if at_detector := _spacing(header, "ImagerPixelSpacing"):
        divisor = magnification if 1 <= magnification <= 3 else 1
        return at_detector[0] / divisor, at_detector[1] / divisor
    return _spacing(header, "NominalScannedPixelSpacing")


def frame_groups(header: Dataset) -> list[Dataset]:
    """The functional groups of each frame, or one empty item for an image without any."""
    return items(header, "PerFrameFunctionalGroupsSequence") or [Dataset()]


def holder(header: Dataset, frame: Dataset, macro: str) -> Dataset:
    """Where a frame's attributes of one macro are: in a functional group, or else in the header itself."""
    return frame_group(header, frame, macro) or header


def plane_of(header: Dataset, frame: Dataset) -> Plane | None:
    """Where a frame lies, if the header gives all of position, orientation and spacing."""
    position = numbers(holder(header, frame, "PlanePositionSequence"), "ImagePositionPatient")
    orientation = numbers(holder(header, frame, "PlaneOrientationSequence"), "ImageOrientationPatient")
    spacing = _spacing(holder(header, frame, "PixelMeasuresSequence"), "PixelSpacing")
    if len(position) != 3 or len(orientation) != 6 or not spacing:
        return None
    return Plane(
        frame_of_reference=text(header, "FrameOfReferenceUID"),
        position=tuple(position),
        orientation=tuple(orientation),
        spacing=spacing,
        size=(int(number(header, "Columns")), int(number(header, "Rows"))),
    )


def planes_of(header: Dataset) -> tuple[Plane, ...]:
    """The plane of every frame, or none if any is missing."""
    planes = [plane_of(header, frame) for frame in frame_groups(header)]
    return tuple(filter(None, planes)) if all(planes) else ()


def _spacing(dataset: Dataset, keyword: str) -> Spacing | None:
    # DICOM gives the spacing of rows, which is y, first.
    found = numbers(dataset, keyword)
    return (found[1], found[0]) if len(found) == 2 and all(0.005 <= mm <= 10 for mm in found) else None
