"""One CT slice in Hounsfield units, turned so that x runs to the patient's left and y to her back."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from likecase.cases import Box
from likecase.dicom.reading.frames import Codes, Depth, look_up
from likecase.dicom.reading.series import Slice, slices_of
from likecase.errors import UnusableError

AIR = -1024


@dataclass(frozen=True, eq=False)
class CtSlice:
    hounsfield: NDArray[np.int16]
    spacing: tuple[float, float]
    """Millimetres a pixel along x and y."""
    source: Slice

    def box(self, drawn: Box) -> Box:
        """Where a box in the file's own pixels lies in `hounsfield`."""
        x, y, width, height = drawn.x, drawn.y, drawn.width, drawn.height
        if is_transposed(self.source):
            x, y, width, height = y, x, height, width
        (rows, columns), (down, across) = self.hounsfield.shape, _directions(self.source)
        return Box(x if across > 0 else columns - x - width, y if down > 0 else rows - y - height, width, height)


def read_ct_slice(path: Path, frame: int = 0) -> CtSlice:
    """Reads one axial slice. Raises UnusableError if it has no Hounsfield units or no pixel spacing."""
    one = next((one for one in slices_of(path) if one.index == frame), None)
    if one is None:
        raise UnusableError("the image is not an axial CT slice")
    if not one.in_hounsfield_units:
        raise UnusableError("the slice holds grey levels, not Hounsfield units: send the original series")
    if not one.spacing:
        raise UnusableError("the slice does not give its pixel spacing")
    (codes,) = one.frames.read([frame])
    down, across = upright_spacing(one)
    return CtSlice(np.ascontiguousarray(hounsfield(codes, one)), (across, down), one)


def hounsfield(codes: Codes, one: Slice) -> NDArray[np.int16]:
    """A slice's stored values as upright Hounsfield units. Padding becomes air."""
    return upright(look_up(_hounsfield_table(one.frames.depth, *one.rescale), codes), one)


def upright(pixels: NDArray[Any], one: Slice) -> NDArray[Any]:
    down, across = _directions(one)
    return (pixels.T if is_transposed(one) else pixels)[::down, ::across]


def upright_spacing(one: Slice) -> tuple[float, ...]:
    """The spacing of the upright slice's rows and columns, if known."""
    return one.spacing[::-1] if is_transposed(one) else one.spacing


def is_transposed(one: Slice) -> bool:
    return abs(one.orientation[0]) < abs(one.orientation[1])


def _directions(one: Slice) -> tuple[int, int]:
    """1 or -1 for whether y and x, once transposed if need be, already run the upright way."""
    across, down = one.orientation[:3], one.orientation[3:]
    if is_transposed(one):
        across, down = down, across
    return 1 if down[1] > 0 else -1, 1 if across[0] > 0 else -1


@lru_cache(maxsize=4)
def _hounsfield_table(depth: Depth, slope: float, intercept: float) -> NDArray[np.int16]:
    stored = depth.stored_values()
    units = np.rint(stored * float(slope) + intercept).clip(AIR, 32_767)
    return np.where(depth.is_padding(stored), AIR, units).astype(np.int16)
