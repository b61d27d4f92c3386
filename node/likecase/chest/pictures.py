"""Slices fit to be shown in another patient's record: the chest alone, without lettering."""

import cv2
import numpy as np
from numpy.typing import NDArray

from likecase.chest.lungs import Grey, Lungs, bounds, hull, morph, resized
from likecase.lettering.lung import lettering_mask

SIDE = 256


def picture(grey: Grey, lungs: Lungs) -> Grey:
    """The lungs in full detail, the tissue around them too smooth to carry a letter, and black beyond."""
    rows, columns = grey.shape
    chest = morph(hull(lungs.whole), cv2.MORPH_DILATE, max(bounds(lungs.whole)[2] // 10, 1)) & lungs.body
    shown, sharp = (resized(mask, columns, rows) for mask in (chest, morph(lungs.whole, cv2.MORPH_DILATE, 1)))
    smooth = _smoothed(grey)
    clean = np.where(sharp & ~lettering_mask(grey, smooth), grey, smooth) * shown
    left, top, width, height = bounds(shown)
    scale = SIDE / max(width, height)
    cut = resized(
        clean[top : top + height, left : left + width], max(round(width * scale), 1), max(round(height * scale), 1)
    )
    down, across = SIDE - cut.shape[0], SIDE - cut.shape[1]
    return np.pad(cut, ((down // 2, down - down // 2), (across // 2, across - across // 2)))


def _smoothed(grey: Grey) -> NDArray:
    return cv2.GaussianBlur(cv2.medianBlur(grey, max(grey.shape) // 48 * 2 + 3), (0, 0), max(grey.shape) / 128)
