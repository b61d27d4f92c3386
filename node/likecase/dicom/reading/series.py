"""The axial series among a study's files, and which of them best shows the chest."""

import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from pydicom import Dataset

from likecase.dicom.attributes import items, number, text, words
from likecase.dicom.damage import refusing_damage
from likecase.dicom.own import is_own
from likecase.dicom.reading import limits
from likecase.dicom.reading.files import read_file
from likecase.dicom.reading.frames import Frames
from likecase.dicom.reading.geometry import LEAST_AXIAL_COSINE, height_of, holder, normal_of, plane_of
from likecase.dicom.reading.images import read_image_header
from likecase.dicom.reading.passes import one_pass
from likecase.errors import UnusableError

log = logging.getLogger(__name__)

CHEST_LENGTH_MM = 250


@dataclass(frozen=True, slots=True)
class Slice:
    frames: Frames
    index: int
    series_uid: str
    orientation: tuple[float, ...]
    height: float | None
    """Millimetres towards the head, along the slice's normal."""
    order: tuple[float, float, int]
    """Acquisition, instance and frame number."""
    spacing: tuple[float, ...]
    """Between rows and between columns, if known."""
    thickness: float
    rescale: tuple[float, float]
    """Slope and intercept."""
    reformatted: bool
    doubtful: bool
    """A projection, or said to show another part of the body."""

    @property
    def in_hounsfield_units(self) -> bool:
        return self.frames.depth.allocated > 8 or self.rescale[1] < 0


@dataclass(frozen=True)
class Series:
    slices: tuple[Slice, ...]
    """From head to foot, one at each position."""
    depths: tuple[float, ...]
    """Millimetres below the first."""

    @property
    def step(self) -> float:
        return float(np.median(np.diff(self.depths))) if len(self.depths) > 1 else self.slices[0].thickness


def axial_series(paths: Sequence[Path]) -> list[Series]:
    """Groups files into axial series, best first, and raises UnusableError if there is none.

    Damaged files count as missing slices.
    """
    groups, faults = defaultdict(list), []
    for path in paths:
        try:
            slices = slices_of(path)
        except UnusableError as fault:
            log.info("A file counts as a missing slice: %s", fault)
            faults.append(f": {fault}")
            continue
        for one in slices:
            plane = tuple(round(value, 1) for value in one.orientation), tuple(round(mm, 2) for mm in one.spacing)
            groups[one.series_uid, one.frames.rows, one.frames.columns, one.in_hounsfield_units, plane].append(one)
    if not groups:
        raise UnusableError("there is no axial CT series" + "".join(faults[:1]))
    found = [_ordered(groups[key]) for key in sorted(groups)]
    enough = 0.85 * min(max(series.depths[-1] for series in found), CHEST_LENGTH_MM)

    def shortcomings(series: Series) -> tuple[float, ...]:
        top, length = series.slices[0], series.depths[-1]
        covered = min(length, enough)
        return not top.in_hounsfield_units, top.doubtful, -covered, top.reformatted, round(series.step, 2), -length

    return sorted(found, key=shortcomings)


def _ordered(slices: list[Slice]) -> Series:
    slices = sorted(slices, key=lambda one: one.order)
    placed = [(one.height, one) for one in slices if one.height is not None]
    if len(placed) < len(slices) / 2:
        return Series(tuple(slices), tuple(index * slices[0].thickness for index in range(len(slices))))
    heights = np.array([height for height, _ in placed])
    kept = one_pass(heights, np.array([one.order[0] for _, one in placed]), slices[0].thickness)
    return Series(tuple(placed[at][1] for at in kept), tuple((heights[kept[0]] - heights[kept]).tolist()))


def slices_of(path: Path) -> tuple[Slice, ...]:
    """The axial CT slices in a file, without their pixels."""
    with refusing_damage():
        status = path.stat()
    return _slices(path, (status.st_ino, status.st_mtime_ns, status.st_size))


def forget_headers() -> None:
    """Free the memory of the slices that have been read."""
    _slices.cache_clear()


@lru_cache(maxsize=limits.FRAMES.most)
def _slices(path: Path, _version: tuple[int, int, int]) -> tuple[Slice, ...]:
    """Reads a file's axial slices. Cached, because a study's files are first ranked and then read."""
    file = read_file(path)
    header = file.header
    if is_own(header):
        return ()
    reading = read_image_header(file)
    # A teaching slice that names no modality is taken at the caller's word.
    anonymous = file.pixel_data and text(header, "Modality") in ("", "OT") and "view" in reading
    if reading["kind"] != "ct" and not (anonymous and reading["kind"] == "unused"):
        return ()
    frames = Frames.of(file)
    groups = items(header, "PerFrameFunctionalGroupsSequence")[: frames.count]
    found = (_slice(header, frames, index, groups[index] if groups else None) for index in range(frames.count))
    return tuple(one for one in found if one)


def _slice(header: Dataset, frames: Frames, index: int, frame: Dataset | None) -> Slice | None:
    groups = Dataset() if frame is None else frame
    plane = plane_of(header, groups)
    image_type = text(holder(header, groups, "CTImageFrameTypeSequence"), "FrameType") or text(header, "ImageType")
    if normal_of(plane)[2] < LEAST_AXIAL_COSINE or "LOCALIZER" in image_type:
        return None
    placed = plane.position and (frame is not None or frames.count == 1)
    measures = holder(header, groups, "PixelMeasuresSequence")
    transformation = holder(header, groups, "PixelValueTransformationSequence")
    described = words(header, "BodyPartExamined", "SeriesDescription")
    elsewhere = re.search("HEAD|BRAIN|NECK|ABD|PELVI|SPINE", described) and not re.search("CHEST|THOR|LUNG", described)
    return Slice(
        frames,
        index,
        series_uid=text(header, "SeriesInstanceUID"),
        orientation=plane.orientation,
        height=height_of(plane) if placed else None,
        order=(number(header, "AcquisitionNumber"), number(header, "InstanceNumber"), index),
        spacing=plane.spacing[::-1] if plane.spacing else (),
        thickness=abs(number(measures, "SliceThickness")) or 1.0,
        rescale=(number(transformation, "RescaleSlope") or 1, number(transformation, "RescaleIntercept")),
        reformatted=bool(re.search("DERIVED|REFORMAT|MPR", image_type)),
        doubtful=bool(elsewhere or re.search(r"\b(MIP|MINIP)\b", f"{image_type} {described}")),
    )
