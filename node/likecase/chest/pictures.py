"""Slices fit to be shown in another patient's record: the chest alone."""

import cv2
import numpy as np

from likecase.chest.lungs import Grey, Lungs, bounds, hull, morph, resized

SIDE = 256


def picture(grey: Grey, lungs: Lungs) -> Grey:
    """The chest at `SIDE` pixels, and black beyond it, where scanners and figures put their text."""
    rows, columns = grey.shape
    chest = morph(hull(lungs.whole), cv2.MORPH_DILATE, max(bounds(lungs.whole)[2] // 10, 1)) & lungs.body
    shown = resized(chest, columns, rows)
    clean = grey * shown
    left, top, width, height = bounds(shown)
    scale = SIDE / max(width, height)
    cut = resized(
        clean[top : top + height, left : left + width], max(round(width * scale), 1), max(round(height * scale), 1)
    )
    down, across = SIDE - cut.shape[0], SIDE - cut.shape[1]
    return np.pad(cut, ((down // 2, down - down // 2), (across // 2, across - across // 2)))
