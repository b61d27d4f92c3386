"""Tells the breast from what else is on a mammogram: background, film labels and burned-in text."""

import cv2
import numpy as np
from numpy.typing import NDArray

Grey = NDArray[np.uint8]

MASK_MM = 1.0
"""The pixel size at which the breast is outlined."""
STROKE_MM = 3.0
"""The widest stroke that counts as lettering."""


def outline(small: Grey) -> Grey:
    """255 on the breast and 0 elsewhere, for an image of MASK_MM a pixel. A crop without background is all breast."""
    smooth = cv2.GaussianBlur(small, (0, 0), 1)
    exposed = (smooth > _background(smooth) + 4).astype(np.uint8)
    # Opening cuts off lettering and film edges, also where they touch the skin.
    solid = cv2.morphologyEx(exposed, cv2.MORPH_OPEN, _disc(13))
    contours, _ = cv2.findContours(solid, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    areas = [cv2.contourArea(contour) for contour in contours]
    mask = np.zeros_like(small)
    for contour, area in zip(contours, areas, strict=True):
        if area >= 0.4 * max(areas):  # one film may hold both breasts
            cv2.drawContours(mask, [contour], -1, (255,), cv2.FILLED)
    return np.asarray(cv2.dilate(mask, _disc(3)), np.uint8)


def _background(smooth: Grey) -> float:
    """The grey level of unexposed film, which is dark, flat and widespread. Fat is dark too, but has texture."""
    flat = cv2.morphologyEx(smooth, cv2.MORPH_GRADIENT, np.ones((7, 7), np.uint8)) <= 2
    levels = smooth[flat & (smooth < 0.4 * np.percentile(smooth[::2, ::2], 95))]
    return float(np.percentile(levels, 80)) if levels.size > 0.08 * smooth.size else 0.0


def lettering(pixels: Grey, mm: float) -> Grey:
    """255 on blocks that cover light or dark lettering, in an image of `mm` a pixel.

    Lettering is made of thin strokes with edges steeper than any tissue's. Specks, such as calcifications, stay.
    Whole words are covered, since strokes filled one by one can still be read.
    """
    side = max(5, round(STROKE_MM / mm) | 1)
    stroke, step = np.ones((side, side), np.uint8), np.ones((3, 3), np.uint8)
    steepness = cv2.morphologyEx(pixels, cv2.MORPH_GRADIENT, step)
    light = cv2.morphologyEx(pixels, cv2.MORPH_TOPHAT, stroke)
    dark = cv2.morphologyEx(pixels, cv2.MORPH_BLACKHAT, stroke)
    steep = (np.maximum(light, dark) > 60) & (steepness > 60)
    # White text on dense tissue and black text on fat have little contrast, but lie at the end of the grey scale.
    extreme = (((pixels >= 253) & (light > 20)) | ((pixels <= 2) & (dark > 20))) & (steepness > 20)
    edges = (steep | extreme).astype(np.uint8)
    cover = np.zeros_like(pixels)
    if edges.any():
        words, _ = cv2.findContours(cv2.dilate(edges, stroke), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        for word in words:
            x, y, width, height = cv2.boundingRect(word)
            strokes = int(edges[y : y + height, x : x + width].sum())
            if max(width, height) > 2 * side and strokes > 4 * side:
                window = np.s_[y : y + height, x : x + width]
                cover[window] |= cv2.morphologyEx(
                    cv2.dilate(edges[window] * 255, _disc(side // 2 | 1)), cv2.MORPH_CLOSE, stroke
                )
    return cover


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


def _disc(diameter: int) -> Grey:
    return np.asarray(cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (diameter, diameter)), np.uint8)
