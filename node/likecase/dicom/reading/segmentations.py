"""Drawings in segmentations (PS3.3 C.8.20) that share their source image's pixel grid."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset

from likecase.cases import Box, Drawing
from likecase.dicom.attributes import concept, frame_group, items, number, referenced_uids, text
from likecase.dicom.reading import limits
from likecase.dicom.reading.files import File
from likecase.dicom.reading.frames import Frames
from likecase.dicom.reading.labels import Naming
from likecase.dicom.reading.shapes import Extent
from likecase.errors import UnusableError
from likecase.settings import LabelWords

SPECK = 0.1
"""A patch smaller than this share of its segment's largest is a slip of the brush."""


def read_segmentation(file: File, words: LabelWords) -> Iterator[Drawing]:
    header, frames = file.header, Frames.of(file)
    limits.VOXELS.check(frames.count * frames.rows * frames.columns)
    segments = {int(number(segment, "SegmentNumber")): segment for segment in items(header, "SegmentSequence")}
    groups = items(header, "PerFrameFunctionalGroupsSequence") or [Dataset()] * frames.count
    kind = text(header, "SegmentationType")
    least = number(header, "MaximumFractionalValue", 255) / 2 if kind == "FRACTIONAL" else 1
    if len(groups) != frames.count:
        raise UnusableError("the segmentation does not describe each of its frames")

    for frame, codes in zip(groups, frames.read(range(frames.count)), strict=True):
        if not codes.any():
            continue
        if kind == "LABELMAP":
            background = number(header, "PixelPaddingValue")
            masks = ((int(key), codes == key) for key in np.unique(codes) if key != background)
        else:
            key = int(number(frame_group(header, frame, "SegmentIdentificationSequence"), "ReferencedSegmentNumber", 1))
            masks = ((key, mask) for mask in [codes >= least])
        image_uid = _source(header, frame)
        for key, mask in masks:
            if key not in segments:
                raise UnusableError("the segmentation does not describe each of its segments")
            naming = _naming(segments[key])
            yield from (naming.drawing(image_uid, Extent(box, "segmentation"), words) for box in _patches(mask))


def _source(header: Dataset, frame: Dataset) -> str:
    sources = (
        items(frame_group(header, frame, "DerivationImageSequence"), "SourceImageSequence")
        or items(header, "SourceImageSequence")
        or items(header, "ReferencedSeriesSequence", "ReferencedInstanceSequence")
    )
    uids = referenced_uids(sources)
    if len(uids) != 1 or text(sources[0], "SpatialLocationsPreserved") in ("NO", "REORIENTED_ONLY"):
        raise UnusableError("the segmentation does not lie on the pixels of one named image")
    return uids[0]


def _naming(segment: Dataset) -> Naming:
    return Naming(
        codes=[concept(segment, "SegmentedPropertyTypeCodeSequence")],
        texts=[text(segment, "SegmentLabel")],
        by_device=text(segment, "SegmentAlgorithmType") == "AUTOMATIC",
    )


def _patches(mask: NDArray[np.bool_]) -> list[Box]:
    import cv2  # Slow to import, and no other header needs it.

    pixels = mask.view(np.uint8)
    left, top, width, height = cv2.boundingRect(pixels)
    if not width:
        return []
    stats = cv2.connectedComponentsWithStats(pixels[top : top + height, left : left + width])[2][1:]
    stats = stats[stats[:, cv2.CC_STAT_AREA] >= SPECK * stats[:, cv2.CC_STAT_AREA].max()]
    limits.DRAWINGS.check(len(stats))
    return [Box(left + x, top + y, across, down) for x, y, across, down, _ in stats.astype(float).tolist()]
