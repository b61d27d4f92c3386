"""Cuts the pixels around a drawing out of a CT slice, and resamples them to square views in millimetres."""

import math
from dataclasses import astuple, dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from likecase.cases import Box
from likecase.errors import UnusableError

Floats = NDArray[np.float32]

AIR, DENSEST = -1024, 3071
"""Values beyond these are padding or metal."""
KEPT_REACH, KEPT_CONTEXT = 48, 2.0
"""A patch reaches this many pixels from a box's centre, or spans this many times its longer side if that is more."""
SEEN_REACH, SEEN_CONTEXT = 32, 1.4
"""The same for the part that is described. The network was trained on crops that hold no more."""
LUNG_WINDOW = (-1350, 150)


@dataclass(frozen=True, eq=False)
class Patch:
    """A drawing with its surroundings, at the slice's own resolution."""

    hounsfield: NDArray[np.int16]
    spacing: tuple[float, float]
    """Millimetres a pixel along x and y."""
    box: Box
    """The drawing, in millimetres from the patch's top left corner."""

    @property
    def centres(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The x and y of the pixels' centres in millimetres, as a row and a column."""
        rows, columns = self.hounsfield.shape
        return (np.arange(columns) + 0.5)[None] * self.spacing[0], (np.arange(rows) + 0.5)[:, None] * self.spacing[1]


def cut(hounsfield: NDArray[np.int16], spacing: tuple[float, float], box: Box) -> Patch:
    """The patch around a box that is given in the slice's pixels.

    Raises UnusableError if the box is empty or its centre lies outside the slice.
    """
    rows, columns = hounsfield.shape
    x, y = box.centre
    if not (longer_side(box) > 0 and 0 <= x < columns and 0 <= y < rows):
        raise UnusableError(f"the box is empty or lies outside the image, which has {columns} x {rows} pixels")
    return _around(hounsfield, spacing, box, max(KEPT_REACH, KEPT_CONTEXT * longer_side(box) / 2))


def trimmed(patch: Patch) -> Patch:
    """The part of a patch that is described, which is the same whether it came from a whole slice or from a crop."""
    box = Box(*(np.array(astuple(patch.box)) / (2 * patch.spacing)).round(6).tolist())
    return _around(patch.hounsfield, patch.spacing, box, max(SEEN_REACH, SEEN_CONTEXT * longer_side(box) / 2))


def _around(hounsfield: NDArray[np.int16], spacing: tuple[float, float], box: Box, reach: float) -> Patch:
    (x, y), pixels = map(int, box.centre), math.ceil(reach)
    left, top = max(x - pixels, 0), max(y - pixels, 0)
    kept = hounsfield[top : y + pixels + 1, left : x + pixels + 1].clip(AIR, DENSEST).astype(np.int16)
    across, down = spacing
    return Patch(
        kept, spacing, Box((box.x - left) * across, (box.y - top) * down, box.width * across, box.height * down)
    )


def longer_side(box: Box) -> float:
    return max(box.width, box.height)


def square(centre: tuple[float, float], side: float) -> Box:
    return Box(centre[0] - side / 2, centre[1] - side / 2, side, side)


def view(patch: Patch, field: Box, size: int, pose: NDArray[np.float64] | None = None) -> Floats:
    """A square field of the patch as `size` x `size` Hounsfield units, mirrored where the patch ends.

    `pose` is a 2 x 2 matrix that turns or flips the field about its centre.
    """
    spacing = np.array(patch.spacing)
    # A coarse view is sampled finely and then averaged, so that it does not alias.
    fine = size * min(4, max(1, round(field.width / size / spacing.min() + 0.2)))
    linear = (np.eye(2) if pose is None else pose) * (field.width / fine) / spacing[:, None]
    shift = np.array(field.centre) / spacing - 0.5 - linear.sum(1) * (fine - 1) / 2
    sampled = cv2.warpAffine(
        patch.hounsfield.astype(np.float32),
        np.column_stack([linear, shift]),
        (fine, fine),
        flags=cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR,
        borderMode=cv2.BORDER_REFLECT,
    )
    return np.asarray(cv2.resize(sampled, (size, size), interpolation=cv2.INTER_AREA), np.float32)


def in_lung_window(hounsfield: NDArray[Any]) -> NDArray[np.uint8]:
    low, high = LUNG_WINDOW
    return np.asarray(np.rint((hounsfield.clip(low, high) - low) * (255 / (high - low))), np.uint8)


def picture(patch: Patch, side_mm: float, size: int) -> NDArray[np.uint8]:
    """A square around the drawing in the lung window, black where the patch ends."""
    field, (across, down) = square(patch.box.centre, side_mm), patch.spacing
    step = side_mm / size
    to_patch = [
        [step / across, 0, (field.x + step / 2) / across - 0.5],
        [0, step / down, (field.y + step / 2) / down - 0.5],
    ]
    flags = cv2.WARP_INVERSE_MAP | cv2.INTER_CUBIC
    pixels = patch.hounsfield.astype(np.float32)
    return in_lung_window(
        cv2.warpAffine(pixels, np.array(to_patch), (size, size), flags=flags, borderValue=LUNG_WINDOW[0])
    )
