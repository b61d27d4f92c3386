"""The slices that are kept of an exam, without loss, and the pictures of them that other patients' records may show."""

import cv2
import numpy as np
from numpy.typing import NDArray

from likecase.chest.lungs import Grey, Lungs, Mask, bounds, hull, morph, resized
from likecase.chest.slices import LungSlice

LARGEST_SIDE = 1024


def kept(lung_slice: LungSlice, aspect: float) -> Grey:
    """A slice in the lung window at its own resolution, with square pixels and nothing outside the body."""
    grey = lung_slice.grey
    height, width = len(grey) * aspect, grey.shape[1]
    scale = min(LARGEST_SIDE / max(height, width), 1)
    grey = resized(grey, max(round(width * scale), 8), max(round(height * scale), 8))
    body = resized(morph(lung_slice.lungs.body, cv2.MORPH_DILATE, 1), *grey.shape[::-1])
    air = 0 if body.all() else np.percentile(grey[~body], 25)
    return np.where(body, grey, air).astype(np.uint8)


def encoded(grey: Grey) -> NDArray[np.uint8]:
    """A slice as a PNG file."""
    return np.ravel(cv2.imencode(".png", grey)[1])


def decoded(png: NDArray[np.uint8]) -> Grey:
    return np.asarray(cv2.imdecode(png, cv2.IMREAD_GRAYSCALE), np.uint8)


def chest_of(lungs: Lungs) -> Mask:
    """The lungs and the wall around them. Scanners and figures put their text beyond it."""
    return morph(hull(lungs.whole), cv2.MORPH_DILATE, max(bounds(lungs.whole)[2] // 10, 1)) & lungs.body


def picture(grey: Grey, chest: Mask) -> Grey:
    """The chest's own pixels in a black square."""
    shown = resized(chest, *grey.shape[::-1])
    left, top, width, height = bounds(shown)
    down, across = max(width - height, 0), max(height - width, 0)
    cut = (grey * shown)[top : top + height, left : left + width]
    return np.pad(cut, ((down // 2, down - down // 2), (across // 2, across - across // 2)))
