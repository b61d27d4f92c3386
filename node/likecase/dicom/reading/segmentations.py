"""Drawings in segmentations (PS3.3 C.8.20). Each lies on the segmentation's own grid until it is placed."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import astuple, dataclass, replace

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset

from likecase.cases import Box, Code, Drawing, Evaluation, Plane
from likecase.dicom.attributes import ImageReference, codes, concept, frame_group, image_references, items, number, text
from likecase.dicom.reading import limits
from likecase.dicom.reading.files import File
from likecase.dicom.reading.frames import Frames
from likecase.dicom.reading.geometry import height_of, holder, plane_of
from likecase.dicom.reading.images import CT_CLASSES
from likecase.dicom.reading.labels import Naming
from likecase.dicom.reading.shapes import Extent, longest_diameter
from likecase.errors import UnusableError
from likecase.settings import LabelWords

SPECK = 0.1
"""A piece smaller than this share of its segment's largest is a slip of the brush."""
_FINDING = Code("121071", "DCM", "Finding")


@dataclass(frozen=True)
class _Patch:
    """Connected pixels of one segment in one frame."""

    image: ImageReference
    plane: Plane
    extent: Extent
    area: int


def read_segmentation(file: File, words: LabelWords) -> Iterator[Drawing]:
    """One drawing for each piece of each segment. A piece over several CT slices is drawn where it is largest."""
    header = file.header
    segments = {int(number(segment, "SegmentNumber")): segment for segment in items(header, "SegmentSequence")}
    patches: dict[tuple[int, str], list[_Patch]] = defaultdict(list)
    for frame, key, mask in _masks(file):
        if key not in segments:
            raise UnusableError("the segmentation does not describe each of its segments")
        plane = plane_of(header, frame)
        image = _source(header, frame, plane)
        is_slice = plane.position and (image.sop_class in CT_CLASSES or not image.uid)
        patches[key, "" if is_slice else image.uid] += _patches(mask, image, plane)

    measures = holder(header, Dataset(), "PixelMeasuresSequence")
    step = max(abs(number(measures, keyword)) for keyword in ("SpacingBetweenSlices", "SliceThickness"))
    for (key, _), found in patches.items():
        pieces, naming = _pieces(found, step), _naming(segments[key])
        volumes = [sum(patch.area for patch in piece) for piece in pieces]
        for piece, volume in zip(pieces, volumes, strict=True):
            if volume >= SPECK * max(volumes):
                largest = max(piece, key=lambda patch: patch.area)
                others = dict.fromkeys(patch.image.uid for patch in piece if patch.image.uid != largest.image.uid)
                drawing = naming.drawing(largest.image, largest.extent, words)
                yield replace(drawing, segment=key, plane=largest.plane, other_images=tuple(filter(None, others)))


def _masks(file: File) -> Iterator[tuple[Dataset, int, NDArray[np.bool_]]]:
    """Each frame's functional groups, with the number and the mask of each segment in it."""
    header, frames = file.header, Frames.of(file)
    limits.VOXELS.check(frames.count * frames.rows * frames.columns)
    groups = items(header, "PerFrameFunctionalGroupsSequence") or [Dataset()] * frames.count
    if len(groups) != frames.count:
        raise UnusableError("the segmentation does not describe each of its frames")
    if frames.colour:
        raise UnusableError("the segmentation is in colour")
    kind = text(header, "SegmentationType")
    least = number(header, "MaximumFractionalValue", 255) / 2 if kind == "FRACTIONAL" else 1
    for frame, stored in zip(groups, frames.read(range(frames.count)), strict=True):
        if not stored.any():
            continue
        if kind == "LABELMAP":
            background = number(header, "PixelPaddingValue")
            yield from ((frame, int(key), stored == key) for key in np.unique(stored) if key != background)
        else:
            identification = frame_group(header, frame, "SegmentIdentificationSequence")
            yield frame, int(number(identification, "ReferencedSegmentNumber", 1)), stored >= least


def _source(header: Dataset, frame: Dataset, plane: Plane) -> ImageReference:
    """The one image that a frame was drawn on, or none if only its position can tell."""
    sources = (
        items(frame_group(header, frame, "DerivationImageSequence"), "SourceImageSequence")
        or items(header, "SourceImageSequence")
        or items(header, "ReferencedSeriesSequence", "ReferencedInstanceSequence")
    )
    images = image_references(sources)
    moved = len(images) == 1 and text(sources[0], "SpatialLocationsPreserved") in ("NO", "REORIENTED_ONLY")
    if len(images) == 1 and (plane.position or not moved):
        return images[0]
    if len({image.uid for image in images}) == 1 and plane.position:  # Its position picks one of the frames.
        return ImageReference(images[0].uid, sop_class=images[0].sop_class)
    if plane.position and plane.spacing and plane.frame_of_reference:
        return ImageReference()
    raise UnusableError("the segmentation does not lie on the pixels of one named image")


def _naming(segment: Dataset) -> Naming:
    return Naming(
        codes=[concept(segment, "SegmentedPropertyTypeCodeSequence")],
        texts=[text(segment, "SegmentLabel")],
        evaluations=[Evaluation(_FINDING, code) for code in codes(segment, "SegmentedPropertyTypeCodeSequence")],
        by_device=text(segment, "SegmentAlgorithmType") == "AUTOMATIC",
    )


def _patches(mask: NDArray[np.bool_], image: ImageReference, plane: Plane) -> Iterator[_Patch]:
    pixels = mask.view(np.uint8)
    import cv2  # Slow to import, and the intake seldom meets a segmentation.

    left, top, width, height = cv2.boundingRect(pixels)
    if not width:
        return
    _, labels, stats, _ = cv2.connectedComponentsWithStats(pixels[top : top + height, left : left + width])
    areas = stats[1:, cv2.CC_STAT_AREA]
    kept = np.flatnonzero(areas >= SPECK * areas.max()) + 1
    limits.DRAWINGS.check(len(kept))
    for label, (x, y, across, down, area) in zip(kept, stats[kept].tolist(), strict=True):
        own = (labels[y : y + down, x : x + across] == label).view(np.uint8)
        outline = cv2.findContours(own, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0][0].reshape(-1, 2)
        box = Box(float(left + x), float(top + y), float(across), float(down))
        yield _Patch(image, plane, Extent(box, "segmentation", longest_diameter(outline.astype(float))), area)


def _pieces(patches: list[_Patch], step: float) -> list[list[_Patch]]:
    """Joins patches whose boxes overlap on neighbouring slices. `step` is the stated distance of slices, or 0."""
    limits.SEGMENT_PATCHES.check(len(patches))
    heights = np.array([height_of(patch.plane) for patch in patches]).round(2)
    # One empty slice may lie between, since readers skip some.
    reach = 2.1 * (step or min(np.diff(np.unique(heights)), default=0))
    boxes = np.array([astuple(patch.extent.box) for patch in patches]).reshape(-1, 4)
    starts, ends = boxes[:, :2], boxes[:, :2] + boxes[:, 2:]
    pieces = np.arange(len(patches))
    for at, height in enumerate(heights):
        near = (heights != height) & (abs(heights - height) <= reach)
        if (touched := near & (starts <= ends[at]).all(1) & (ends >= starts[at]).all(1)).any():
            pieces[np.isin(pieces, pieces[touched])] = pieces[at]
    return [[patches[at] for at in np.flatnonzero(pieces == piece)] for piece in dict.fromkeys(pieces.tolist())]
