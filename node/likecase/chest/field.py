"""One slice's lungs at a fixed size and grey scale, whatever its zoom, matrix and window."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from likecase.chest.lungs import Grey, Lungs, Mask, bounds, hull, resized

Map = NDArray[np.float32]

WIDTH, HEIGHT = 224, 160
LAYOUT = (20, 14)
"""The width and height of the thumbnail that holds a slice's layout."""


@dataclass(frozen=True, eq=False)
class LungField:
    """The lungs' bounding box, with a margin that is wider behind, where effusions lie."""

    density: Map
    """0 is air and 1 is soft tissue."""
    aerated: Mask
    whole: Mask
    body: Mask
    levels: tuple[float, float]
    """The greys that air and soft tissue had, from 0 to 1."""
    aspect: float


def lung_field(grey: Grey, lungs: Lungs) -> LungField:
    x, y, width, height = bounds(lungs.whole)
    left, top, across, down = x - 0.06 * width, y - 0.06 * height, 1.12 * width, 1.18 * height

    def cut(image: NDArray) -> NDArray:
        rows, columns = lungs.whole.shape
        image = resized(image, round(columns * WIDTH / across), round(rows * HEIGHT / down))
        shift = np.array([[1, 0, -round(left * WIDTH / across)], [0, 1, -round(top * HEIGHT / down)]], np.float32)
        return cv2.warpAffine(image, shift, (WIDTH, HEIGHT), flags=cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)

    aerated, whole, body = (cut(m.astype(np.uint8) * 255) > 127 for m in (lungs.aerated, lungs.whole, lungs.body))
    pixels = cv2.GaussianBlur(cut(grey).astype(np.float32), (0, 0), 0.6)
    (air,) = quantiles(pixels[hull(whole)], (0.01,))
    (tissue,) = quantiles(pixels[body & ~whole], (0.6,))
    density = (pixels - np.float32(air)) / np.float32(max(tissue - air, 25))
    return LungField(np.clip(density, -0.1, 1.1), aerated, whole, body, (air / 255, tissue / 255), height / width)


def layout(field: LungField) -> Map:
    """A thumbnail: the shape of the chest and where its opacities lie, untouched by noise or smoothing."""
    return resized(np.where(field.body, field.density, 1).astype(np.float32), *LAYOUT)


def quantiles(values: NDArray, shares: tuple[float, ...]) -> NDArray:
    """The values' quantiles at `shares`, or zeros if there are no values."""
    if not values.size:
        return np.zeros(len(shares), np.float32)
    return np.sort(values)[(np.array(shares) * (values.size - 1)).astype(int)]
