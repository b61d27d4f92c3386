"""Finds lettering on a chest CT slice."""

import cv2
import numpy as np
from numpy.typing import NDArray

Grey = NDArray[np.uint8]
Mask = NDArray[np.bool_]


def lettering_mask(grey: Grey, smooth: Grey) -> Mask:
    """The bands of a slice that hold lettering. `smooth` is the slice without any fine detail."""
    return _small_lettering(grey) | _bold_lettering(grey, smooth)


def _bold_lettering(grey: Grey, smooth: Grey) -> Mask:
    """Bands around rows of strokes. A vessel is a stroke too, but a row of pixels crosses it only once."""
    side = max(grey.shape)
    contrast = grey.astype(np.int16) - smooth
    bands = np.zeros(grey.shape, bool)
    light = ((contrast > 50) & (grey >= 0.8 * grey.max())) | ((contrast > 12) & (grey == grey.max()))
    for strokes in (light, (contrast < -30) & (grey <= int(grey.min()) + 25)):
        rows = cv2.morphologyEx(strokes.astype(np.uint8), cv2.MORPH_CLOSE, np.ones((1, side // 60 * 2 + 3), np.uint8))
        rows = cv2.morphologyEx(rows, cv2.MORPH_OPEN, np.ones((3, side // 40 * 2 + 3), np.uint8))
        for left, top, width, height, _ in cv2.connectedComponentsWithStats(rows)[2][1:]:
            crossings = np.diff(strokes[top : top + height, left : left + width], axis=1, prepend=False).sum(1) / 2
            if np.median(crossings) >= 4:
                margin = min(height, side // 24) + 2
                across = slice(max(left - 3 * margin, 0), left + width + 3 * margin)
                bands[max(top - margin, 0) : top + height + margin, across] = True
    return bands


def _small_lettering(grey: Grey) -> Mask:
    """Bands that hold far more upright strokes, light or dark, than the rows just above and below them."""
    excess = np.zeros(grey.shape, np.float32)
    for shrink in (1, 1.5, 2.25, 3.4):
        size = round(grey.shape[1] / shrink), round(grey.shape[0] / shrink)
        small = cv2.resize(grey, size, interpolation=cv2.INTER_AREA)
        for hat in (cv2.MORPH_TOPHAT, cv2.MORPH_BLACKHAT):
            strokes = np.minimum(cv2.morphologyEx(small, hat, np.ones((1, 5), np.uint8)), 70).astype(np.float32)
            beside = np.pad(cv2.blur(strokes, (28, 3)), ((7, 7), (0, 0)), "edge")
            band = cv2.blur(strokes, (28, 5)) - np.maximum(beside[:-14], beside[14:])
            excess = np.maximum(excess, cv2.resize(band, grey.shape[::-1]))
    _, labels = cv2.connectedComponents((excess > 9).astype(np.uint8))
    found = np.isin(labels, np.unique(labels[excess > 17])).astype(np.uint8)
    return cv2.dilate(found, np.ones((11, 61), np.uint8)) > 0
