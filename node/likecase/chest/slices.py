"""Chooses the slices that stand for an exam, and refuses an exam that is not of the chest."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from likecase.cases import SliceSource
from likecase.chest.lungs import Grey, Lungs, bounds, find_lungs, hull, morph, resized, windowed
from likecase.errors import UnusableError

SLICES_SURVEYED = 24
"""How many slices are searched for the lungs' extent."""
SLICES_DESCRIBED = 40
SMALLEST_SIDE, LARGEST_SIDE = 32, 512
GAS_HU = -980
"""Even emphysema leaves the median of a lung above this."""

Mapper = Callable[..., Iterable[Any]]
"""The built-in `map`, or that of a pool of threads."""


@dataclass(frozen=True, eq=False)
class LungSlice:
    """A slice that shows lung."""

    index: int
    pixels: NDArray[Any]
    """As the volume has them."""
    grey: Grey
    lungs: Lungs

    @property
    def area(self) -> int:
        return int(np.count_nonzero(self.lungs.aerated))


def lung_slices(volume: SliceSource, mapper: Mapper = map) -> list[LungSlice]:
    """Slices spread evenly over the lungs, with their masks."""

    def segmented(indexes: Sequence[int]) -> dict[int, LungSlice | None]:
        found = mapper(partial(_lung_slice, aspect_of(volume)), indexes, volume.slices(indexes))
        return dict(zip(indexes, found, strict=True))

    count = volume.shape[0]
    if not count or min(volume.shape[1:]) < SMALLEST_SIDE:
        raise UnusableError(f"no lungs were found: the images are under {SMALLEST_SIDE} pixels a side")
    survey = segmented(_spread(0, count - 1, SLICES_SURVEYED))
    seen = _main_run(list(survey.values()))
    _require_chest(seen, count)
    margin = count // (SLICES_SURVEYED - 1)
    wanted = _spread(max(seen[0].index - margin, 0), min(seen[-1].index + margin, count - 1), SLICES_DESCRIBED)
    known = survey | segmented([index for index in wanted if index not in survey])
    slices = [known[index] for index in wanted]
    largest = max(lung_slice.area for lung_slice in seen)
    return [lung_slice for lung_slice in slices if lung_slice and lung_slice.area >= largest / 6] or seen


def aspect_of(volume: SliceSource) -> float:
    """A pixel's height over its width."""
    return volume.spacing[1] / volume.spacing[2] if volume.spacing else 1


def _spread(first: int, last: int, most: int) -> list[int]:
    return np.unique(np.linspace(first, last, most).round().astype(int)).tolist()


def _lung_slice(aspect: float, index: int, pixels: NDArray[Any]) -> LungSlice | None:
    height, width = pixels.shape[0] * aspect, pixels.shape[1]
    scale = min(LARGEST_SIDE / max(height, width), 1)
    grey = resized(windowed(pixels), max(round(width * scale), 8), max(round(height * scale), 8))
    lungs = None if _is_noise(grey) else find_lungs(grey)
    if not lungs or lungs.share < 0.03 or _is_one_blob(lungs):
        return None
    if pixels.dtype != np.uint8:
        core = morph(lungs.aerated, cv2.MORPH_ERODE, 2)
        if not core.any() or not GAS_HU < np.median(resized(pixels, *core.shape[::-1])[core]) < -250:
            return None
    return LungSlice(index, pixels, grey, lungs)


def _is_noise(grey: Grey) -> bool:
    """Whether a slice is noise, which unlike anatomy loses its contrast in a thumbnail."""
    return bool(resized(grey, 12, 12).std() <= 0.4 * cv2.meanStdDev(grey)[1].item())


def _is_one_blob(lungs: Lungs) -> bool:
    """Whether the air is one central oval with no mediastinum, as in a brain or a phantom."""
    left, _, width, _ = bounds(lungs.aerated)
    body_left, _, body_width, _ = bounds(lungs.body)
    central = abs(left + width / 2 - body_left - body_width / 2) < 0.1 * body_width
    return bool(central and lungs.aerated.sum() > 0.93 * hull(lungs.aerated).sum())


def _main_run(survey: list[LungSlice | None]) -> list[LungSlice]:
    """The run of slices that holds the most lung, across gaps of one. Bowel and sinuses lie apart from it."""
    largest = max((lung_slice.area for lung_slice in survey if lung_slice), default=0)
    places = np.flatnonzero([bool(lung_slice and lung_slice.area >= largest / 6) for lung_slice in survey])
    runs = np.split(places, np.flatnonzero(np.diff(places) > 2) + 1)
    found = [[lung_slice for place in run if (lung_slice := survey[place])] for run in runs]
    return max(found, key=lambda run: sum(lung_slice.area for lung_slice in run))


def _require_chest(run: list[LungSlice], count: int) -> None:
    if not run:
        raise UnusableError("no lungs were found in the images")
    if count < 10:
        return
    largest = max(run, key=lambda lung_slice: lung_slice.area)
    if largest.lungs.share < 0.1:
        raise UnusableError("no lungs were found: air fills under a tenth of the body on every slice")
    cut_off = any(end.index in (0, count - 1) and end.area > 0.6 * largest.area for end in (run[0], run[-1]))
    if cut_off and run[-1].index - run[0].index < 0.35 * count:
        raise UnusableError("only the edge of the lungs is in the images, as in a scan of the abdomen or the neck")
