"""Tells the breast from what else is on a mammogram: background and film labels."""

import cv2
import numpy as np
from numpy.typing import NDArray

Grey = NDArray[np.uint8]

MASK_MM = 1.0
"""The pixel size at which the breast is outlined."""


def outline(small: Grey) -> Grey:
    """255 on the breast and 0 elsewhere, for an image of MASK_MM a pixel. A crop without background is all breast."""
    smooth = np.asarray(cv2.GaussianBlur(small, (0, 0), 1), np.uint8)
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
    flat = cv2.morphologyEx(smooth, cv2.MORPH_GRADIENT, _square(7)) <= 2
    levels = smooth[flat & (smooth < 0.4 * np.percentile(smooth[::2, ::2], 95))]
    return float(np.percentile(levels, 80)) if levels.size > 0.08 * smooth.size else 0.0


def _disc(diameter: int) -> Grey:
    return np.asarray(cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (diameter, diameter)), np.uint8)


def _square(side: int) -> Grey:
    return np.ones((side, side), np.uint8)
