"""A CT volume in Hounsfield units, on an even grid and in one orientation."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from likecase.cases import Volume
from likecase.dicom.pixels import read_image, read_picture
from likecase.dicom.reading import limits
from likecase.dicom.reading.files import is_dicom
from likecase.dicom.reading.frames import Frames
from likecase.dicom.reading.series import Slice, axial_series
from likecase.dicom.reading.slices import hounsfield, is_transposed, upright, upright_spacing
from likecase.errors import UnusableError

log = logging.getLogger(__name__)

MOST_UNDECODABLE = 0.1
"""The share of a series' slices that may fail to decode and count as missing."""


def candidate_series(paths: Sequence[Path]) -> list[list[Path]]:
    """Lists the files of each axial series, best first. Raises UnusableError if there is none."""
    if _is_picture(paths):
        return [list(paths)]
    return [list(dict.fromkeys(one.frames.data.path for one in series.slices)) for series in axial_series(paths)]


def read_volume(paths: Sequence[Path]) -> Volume:
    """Reads the best series among the files of one study, or one picture file as a single slice."""
    if _is_picture(paths):
        return Volume(read_picture(paths[0], upright=True).pixels[None])
    series = axial_series(paths)[0]
    top = series.slices[0]
    # A stray slice far from the rest must not multiply the volume's size.
    step = max(series.step, series.depths[-1] / (4 * len(series.slices)))
    places = {round(depth / step): one for depth, one in zip(series.depths, series.slices, strict=True)}
    plane = (top.frames.columns, top.frames.rows) if is_transposed(top) else (top.frames.rows, top.frames.columns)
    limits.VOXELS.check((max(places) + 1) * plane[0] * plane[1])

    voxels: NDArray[Any] = np.empty((max(places) + 1, *plane), np.int16 if top.in_hounsfield_units else np.uint8)
    filled = []
    for place, pixels in _decoded(places):
        voxels[place] = pixels
        filled.append(place)
    filled.sort()
    for above, below in pairwise(filled):
        for place in range(above + 1, below):
            weight = np.float32((place - above) / (below - above))
            voxels[place] = np.rint((1 - weight) * voxels[above] + weight * voxels[below])

    spacing = upright_spacing(top)
    return Volume(voxels[filled[0] : filled[-1] + 1], (step, spacing[0], spacing[1]) if spacing else None)


def _is_picture(paths: Sequence[Path]) -> bool:
    return len(paths) == 1 and not is_dicom(paths[0])


def _decoded(places: dict[int, Slice]) -> Iterator[tuple[int, NDArray[Any]]]:
    by_file: dict[Frames, dict[int, int]] = defaultdict(dict)
    for place, one in places.items():
        by_file[one.frames][one.index] = place
    lost = 0
    for frames, wanted in by_file.items():
        indexes = sorted(wanted)
        try:
            if not places[wanted[indexes[0]]].in_hounsfield_units:
                yield wanted[0], upright(read_image(frames.data.path).pixels, places[wanted[0]])
                continue
            for index, codes in zip(indexes, frames.read(indexes), strict=True):
                yield wanted[index], hounsfield(codes, places[wanted[index]])
        except UnusableError as fault:
            log.warning("A slice counts as missing: %s", fault)
            lost += len(wanted)
            if lost > MOST_UNDECODABLE * len(places):
                raise
