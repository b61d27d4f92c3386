"""Finds and paints over lettering on breast tissue."""

import cv2
import numpy as np
from numpy.typing import NDArray

Grey = NDArray[np.uint8]

STROKE_MM = 3.0
"""About the widest stroke of lettering."""
FAINTEST_INK = 22
"""Lettering that differs from the tissue under it by fewer grey levels is missed."""


def lettering_cover(pixels: Grey, mm: float) -> Grey:
    """255 on blocks that cover light or dark lettering, in an image of `mm` a pixel.

    Whole words are covered, since strokes filled one by one can still be read. Specks, such as calcifications, stay.
    """
    side = max(5, round(STROKE_MM / mm) | 1)
    edges = _letter_edges(pixels, side)
    cover = np.zeros_like(pixels)
    if not edges.any():
        return cover
    words, _ = cv2.findContours(cv2.dilate(edges, _square(side)), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    for word in words:
        x, y, width, height = cv2.boundingRect(word)
        window = np.s_[y : y + height, x : x + width]
        if max(width, height) > 2.2 * side and edges[window].sum() > 6 * side:
            cover[window] |= 255 * edges[window]
    return np.asarray(cv2.erode(cv2.dilate(cover, _square(2 * side + 1)), _square(3 * side // 2 | 1)), np.uint8)


def _letter_edges(pixels: Grey, side: int) -> Grey:
    """1 on the edges of strokes up to about `side` wide that are far steeper than the tissue around them."""
    steepness = cv2.morphologyEx(pixels, cv2.MORPH_GRADIENT, _square(3))
    if steepness.max() <= FAINTEST_INK:
        return np.zeros_like(pixels)
    stroke = _square(2 * side - 1)
    light, dark = (cv2.morphologyEx(pixels, hat, stroke) for hat in (cv2.MORPH_TOPHAT, cv2.MORPH_BLACKHAT))
    thin = cv2.dilate(np.maximum(light, dark), _square(3)) > 0.7 * steepness.astype(np.float32)
    # A sharp or noisy image is steep all over, and glands are steeper than fat.
    every = max(1, side // 3)
    grain = cv2.resize(cv2.medianBlur(steepness[::every, ::every], 15), pixels.shape[::-1]).astype(np.float32)
    # Burned-in text makes its whole rise in one step, where tissue and film labels take several pixels.
    step = steepness > 0.8 * cv2.morphologyEx(pixels, cv2.MORPH_GRADIENT, _square(7)).astype(np.float32)
    faint = step & (steepness > np.maximum(FAINTEST_INK, 3.5 * grain))
    crowded = cv2.dilate(cv2.blur(faint.astype(np.float32), (side, side)), _square(side)) > 0.25
    ink = cv2.dilate(((pixels >= 253) | (pixels <= 2)).astype(np.uint8), _square(3)) > 0
    bold = (steepness > np.maximum(60, 8 * grain)) | (step & (steepness > np.where(ink, 110, 150)))
    return np.asarray(thin & (bold | (faint & crowded)), np.uint8)


def painted_over(pixels: Grey, cover: Grey) -> Grey:
    """The image with the covered part replaced by a smooth blend of its surroundings."""
    if not cover.any():
        return pixels
    kept = (cover == 0).astype(np.float32)
    coarse = (24, 24)
    total, weight = (
        cv2.GaussianBlur(cv2.resize(plane, coarse, interpolation=cv2.INTER_AREA), (0, 0), 1.2)
        for plane in (pixels * kept, kept)
    )
    blend = cv2.resize(total / (weight + 1e-6), pixels.shape[::-1])
    return np.where(cover > 0, blend, pixels).astype(np.uint8)


def _square(side: int) -> Grey:
    return np.ones((side, side), np.uint8)
