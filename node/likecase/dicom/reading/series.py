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

from likecase.dicom.attributes import frame_group, items, number, numbers, text, words
from likecase.dicom.damage import refusing_damage
from likecase.dicom.own import is_own
from likecase.dicom.reading.files import read_file
from likecase.dicom.reading.frames import Frames
from likecase.dicom.reading.images import read_image_header
from likecase.errors import UnusableError

log = logging.getLogger(__name__)

CHEST_LENGTH_MM = 250
SAME_POSITION_MM = 0.05
_AXIAL = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0)
_LEAST_AXIAL_COSINE = 0.85  # A gantry tilts by up to 30 degrees.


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
            with refusing_damage():
                status = path.stat()
            slices = _slices(path, (status.st_ino, status.st_mtime_ns, status.st_size))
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
    # Of several passes over one position the earliest is kept, so that phases do not interleave.
    kept: list[tuple[float, Slice]] = []
    for height, one in sorted(placed, key=lambda pair: -pair[0]):
        if not kept or kept[-1][0] - height > SAME_POSITION_MM:
            kept.append((height, one))
        elif one.order < kept[-1][1].order:
            kept[-1] = height, one
    return Series(tuple(one for _, one in kept), tuple(kept[0][0] - height for height, _ in kept))


@lru_cache(maxsize=4096)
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
    def holder(macro: str) -> Dataset:
        return header if frame is None else frame_group(header, frame, macro) or header

    cosines = numbers(holder("PlaneOrientationSequence"), "ImageOrientationPatient")
    rx, ry, rz, cx, cy, cz = orientation = tuple(cosines) if len(cosines) == 6 and any(cosines) else _AXIAL
    normal = ry * cz - rz * cy, rz * cx - rx * cz, rx * cy - ry * cx
    image_type = text(holder("CTImageFrameTypeSequence"), "FrameType") or text(header, "ImageType")
    if abs(normal[2]) < _LEAST_AXIAL_COSINE or "LOCALIZER" in image_type:
        return None
    position = numbers(holder("PlanePositionSequence"), "ImagePositionPatient")
    placed = len(position) == 3 and (frame is not None or frames.count == 1)
    measures, transformation = holder("PixelMeasuresSequence"), holder("PixelValueTransformationSequence")
    spacing = numbers(measures, "PixelSpacing")
    described = words(header, "BodyPartExamined", "SeriesDescription")
    elsewhere = re.search("HEAD|BRAIN|NECK|ABD|PELVI|SPINE", described) and not re.search("CHEST|THOR|LUNG", described)
    return Slice(
        frames,
        index,
        series_uid=text(header, "SeriesInstanceUID"),
        orientation=orientation,
        height=float(np.dot(position, normal) * np.sign(normal[2])) if placed else None,
        order=(number(header, "AcquisitionNumber"), number(header, "InstanceNumber"), index),
        spacing=tuple(spacing) if len(spacing) == 2 and min(spacing) > 0 else (),
        thickness=abs(number(measures, "SliceThickness")) or 1.0,
        rescale=(number(transformation, "RescaleSlope") or 1, number(transformation, "RescaleIntercept")),
        reformatted=bool(re.search("DERIVED|REFORMAT|MPR", image_type)),
        doubtful=bool(elsewhere or re.search(r"\b(MIP|MINIP)\b", f"{image_type} {described}")),
    )
