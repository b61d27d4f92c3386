"""A CT volume in Hounsfield units, on an even grid and in one orientation."""

import logging
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from likecase.cases import SliceSource, Volume
from likecase.dicom.pixels import read_image, read_picture
from likecase.dicom.reading import limits
from likecase.dicom.reading.files import is_dicom
from likecase.dicom.reading.series import Series, Slice, axial_series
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


def open_volume(paths: Sequence[Path]) -> SliceSource:
    """The best series among the files of one study, with its pixels unread, or one picture file as a single slice."""
    if _is_picture(paths):
        return Volume(read_picture(paths[0], upright=True).pixels[None])
    return SeriesVolume(axial_series(paths)[0])


def read_volume(paths: Sequence[Path]) -> Volume:
    """Reads all the slices of what `open_volume` opens."""
    source = open_volume(paths)
    return Volume(np.array(list(source.slices(range(source.shape[0])))), source.spacing, source.top)


def _is_picture(paths: Sequence[Path]) -> bool:
    return len(paths) == 1 and not is_dicom(paths[0])


class SeriesVolume:
    """A series on an even grid. A slice that is missing or cannot be decoded is blended from its neighbours."""

    def __init__(self, series: Series) -> None:
        top = series.slices[0]
        # A stray slice far from the rest must not multiply the volume's size.
        step = max(series.step, series.depths[-1] / (4 * len(series.slices)))
        self._sound = {round(depth / step): one for depth, one in zip(series.depths, series.slices, strict=True)}
        """The slices by their place on the grid, but for those that have failed to decode."""
        self._fewest_sound = (1 - MOST_UNDECODABLE) * len(self._sound)
        plane = (top.frames.columns, top.frames.rows) if is_transposed(top) else (top.frames.rows, top.frames.columns)
        self.shape = max(self._sound) + 1, *plane
        spacing = upright_spacing(top)
        self.spacing = (step, spacing[0], spacing[1]) if spacing else None
        self.top = top.height or 0

    def source_of(self, place: int) -> Slice | None:
        """The slice that lies at a place, unless it is missing."""
        return self._sound.get(place)

    def slices(self, indexes: Sequence[int]) -> Iterator[NDArray[Any]]:
        """Decodes the slices at these ascending places. Raises UnusableError once too many have failed."""
        limits.VOXELS.check(len(indexes) * self.shape[1] * self.shape[2])
        for _, in_one_file in groupby(indexes, lambda place: place in self._sound and self._sound[place].frames):
            decoded = self._decode(places := list(in_one_file))
            yield from (decoded.pop(place) if place in decoded else self._blend(place) for place in places)

    def _decode(self, places: Sequence[int]) -> dict[int, NDArray[Any]]:
        """Those of these slices of one file that are sound."""
        wanted = sorted((self._sound[place].index, place) for place in places if place in self._sound)
        if not wanted:
            return {}
        first = self._sound[wanted[0][1]]
        try:
            if not first.in_hounsfield_units:
                return {wanted[0][1]: upright(read_image(first.frames.data.path).pixels, first)}
            frames = zip(wanted, first.frames.read([index for index, _ in wanted]), strict=True)
            return {place: hounsfield(codes, self._sound[place]) for (_, place), codes in frames}
        except UnusableError as fault:
            log.warning("A slice counts as missing: %s", fault)
            self._sound = {place: one for place, one in self._sound.items() if one.frames != first.frames}
            if len(self._sound) < self._fewest_sound:
                raise
            return {}

    def _blend(self, place: int) -> NDArray[Any]:
        found = self._nearest(range(place - 1, -1, -1)) | self._nearest(range(place + 1, self.shape[0]))
        above, below = min(found), max(found)
        weight = np.float32((place - above) / (below - above) if below > above else 0)
        return np.rint((1 - weight) * found[above] + weight * found[below]).astype(found[above].dtype)

    def _nearest(self, places: range) -> dict[int, NDArray[Any]]:
        """The first of these slices that is sound, if any is."""
        return next(filter(None, (self._decode([place]) for place in places)), {})
