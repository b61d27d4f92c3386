"""Chooses the slices that stand for an exam, and refuses an exam that is not of the chest."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from likecase.cases import SliceSource
from likecase.chest.appearance import appearance
from likecase.chest.field import LungField, Map, lung_field
from likecase.chest.lungs import Grey, Lungs, bounds, find_lungs, hull, morph, resized, windowed
from likecase.errors import UnusableError

LEVEL_MM = 7.5
"""Slices are taken at the table positions that are multiples of this, so most are known before a series has all come.

For a long or short stretch it is doubled or halved.
"""
SLICES_SURVEYED = 32
"""At most so many slices are searched for the lungs' extent."""
SLICES_DESCRIBED = 48
SMALLEST_SIDE, LARGEST_SIDE = 32, 512
GAS_HU = -980
"""Even emphysema leaves the median of a lung above this."""


@dataclass(frozen=True, eq=False)
class LungSlice:
    """A slice that shows lung, described."""

    grey: Grey
    """In the lung window, at its own size."""
    lungs: Lungs
    field: LungField
    appearance: Map

    @property
    def area(self) -> int:
        return int(np.count_nonzero(self.lungs.aerated))


Describer = Callable[[Sequence[int]], Iterable[LungSlice | None]]
"""Gives what `describe_slice` does, for a volume's slices at these ascending indexes."""


def lung_slices(volume: SliceSource, describer: Describer | None = None) -> dict[int, LungSlice]:
    """Slices spread evenly over the lungs, by their indexes."""

    def described(indexes: Sequence[int]) -> dict[int, LungSlice | None]:
        in_turn = (describe_slice(pixels, aspect_of(volume)) for pixels in volume.slices(indexes))
        return dict(zip(indexes, describer(indexes) if describer else in_turn, strict=True))

    count = volume.shape[0]
    if not count or min(volume.shape[1:]) < SMALLEST_SIDE:
        raise UnusableError(f"no lungs were found: the images are under {SMALLEST_SIDE} pixels a side")
    survey = described(sorted({0, *_spread(volume, 0, count - 1, SLICES_SURVEYED), count - 1}))
    seen = _main_run(survey)
    _require_chest(seen, count)
    first = max((index for index in survey if index < min(seen)), default=0)
    last = min((index for index in survey if index > max(seen)), default=count - 1)
    wanted = _spread(volume, first, last, SLICES_DESCRIBED)
    known = survey | described([index for index in wanted if index not in survey])
    largest = max(one.area for one in seen.values())
    return {index: one for index in wanted if (one := known[index]) and one.area >= largest / 6} or seen


def aspect_of(volume: SliceSource) -> float:
    """A pixel's height over its width."""
    return volume.spacing[1] / volume.spacing[2] if volume.spacing else 1


def is_on_level(height: float, step: float) -> bool:
    """Whether a slice is the nearest to a multiple of LEVEL_MM, in a series with this step."""
    return abs(math.remainder(height, LEVEL_MM)) <= step / 2 + 0.001


def _spread(volume: SliceSource, first: int, last: int, most: int) -> list[int]:
    """Up to `most` evenly spaced indexes from `first` to `last`."""
    if last - first < most or not volume.spacing:
        return np.unique(np.linspace(first, last, most).round().astype(int)).tolist()
    step = volume.spacing[0]
    apart = LEVEL_MM * 2 ** math.ceil(math.log2((last - first) * step / (most - 1) / LEVEL_MM))
    levels = np.arange(math.ceil((volume.top - last * step) / apart), (volume.top - first * step) // apart + 1) * apart
    return np.unique(((volume.top - levels) / step).round().astype(int).clip(first, last)).tolist()


def describe_slice(pixels: NDArray[Any], aspect: float) -> LungSlice | None:
    """A slice's lungs and their appearance, or None if it shows none. `aspect` is a pixel's height over its width."""
    height, width = pixels.shape[0] * aspect, pixels.shape[1]
    scale, whole = min(LARGEST_SIDE / max(height, width), 1), windowed(pixels)
    grey = resized(whole, max(round(width * scale), 8), max(round(height * scale), 8))
    lungs = None if _is_noise(grey) else find_lungs(grey)
    if not lungs or lungs.share < 0.03 or _is_one_blob(lungs):
        return None
    if pixels.dtype != np.uint8:
        core = morph(lungs.aerated, cv2.MORPH_ERODE, 2)
        if not core.any() or not GAS_HU < np.median(resized(pixels, *core.shape[::-1])[core]) < -250:
            return None
    field = lung_field(grey, lungs)
    return LungSlice(whole, lungs, field, appearance(field))


def _is_noise(grey: Grey) -> bool:
    """Whether a slice is noise, which unlike anatomy loses its contrast in a thumbnail."""
    return bool(resized(grey, 12, 12).std() <= 0.4 * cv2.meanStdDev(grey)[1].item())


def _is_one_blob(lungs: Lungs) -> bool:
    """Whether the air is one central oval with no mediastinum, as in a brain or a phantom."""
    left, _, width, _ = bounds(lungs.aerated)
    body_left, _, body_width, _ = bounds(lungs.body)
    central = abs(left + width / 2 - body_left - body_width / 2) < 0.1 * body_width
    return bool(central and lungs.aerated.sum() > 0.93 * hull(lungs.aerated).sum())


def _main_run(survey: dict[int, LungSlice | None]) -> dict[int, LungSlice]:
    """The run of slices that holds the most lung, across gaps of one. Bowel and sinuses lie apart from it."""
    surveyed = list(survey.items())
    largest = max((one.area for one in survey.values() if one), default=0)
    places = np.flatnonzero([bool(one and one.area >= largest / 6) for one in survey.values()])
    runs = np.split(places, np.flatnonzero(np.diff(places) > 2) + 1)
    found = [{index: one for index, one in (surveyed[place] for place in run) if one} for run in runs]
    return max(found, key=lambda run: sum(one.area for one in run.values()))


def _require_chest(run: dict[int, LungSlice], count: int) -> None:
    if not run:
        raise UnusableError("no lungs were found in the images")
    if count < 10:
        return
    largest = max(run.values(), key=lambda one: one.area)
    if largest.lungs.share < 0.1:
        raise UnusableError("no lungs were found: air fills under a tenth of the body on every slice")
    cut_off = any(end in run and run[end].area > 0.6 * largest.area for end in (0, count - 1))
    if cut_off and max(run) - min(run) < 0.35 * count:
        raise UnusableError("only the edge of the lungs is in the images, as in a scan of the abdomen or the neck")
