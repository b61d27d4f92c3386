"""Measures a nodule's longest diameter, once the network has found it."""

import cv2
import numpy as np

from likecase.cases import Box
from likecase.nodules.patches import Patch, square, view

SIZE, CONTEXT = 72, 1.5
SOFT_TISSUE = 50
"""Calcium is counted as this many Hounsfield units, or its bloom would set the edge."""
LEAST_CONTRAST = 60
OUTLINE_MARGIN = 1.5
"""How many pixels wider than a nodule the box of its readers' outlines is."""


def diameter_mm(patch: Patch, found: Box) -> float:
    """The longest diameter at half the nodule's contrast with the lung, within the square that the network gave.

    Vessels and the pleura are cut off at that square. A nodule too faint to have such an edge gets the square's size.
    """
    by_network = max(found.width - OUTLINE_MARGIN * min(patch.spacing), found.width / 2)
    pixels = np.minimum(view(patch, square(found.centre, CONTEXT * found.width), SIZE), SOFT_TISSUE)
    steps = (np.arange(SIZE) + 0.5 - SIZE / 2) * CONTEXT * found.width / SIZE
    radius = np.hypot(steps[:, None], steps) / (by_network / 2)
    core, lung = np.percentile(pixels[radius < 0.6], 70), np.percentile(pixels[radius > 1.2], 25)
    inside = ((pixels > (core + lung) / 2) & (radius < 1.12)).astype(np.uint8)
    opened = cv2.morphologyEx(inside, cv2.MORPH_OPEN, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5)))
    outlines, _ = cv2.findContours(opened, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if core - lung < LEAST_CONTRAST or not outlines:
        return by_network
    corners = cv2.convexHull(max(outlines, key=cv2.contourArea))[:, 0]
    longest = np.linalg.norm(corners[:, None] - corners, axis=2).max() + 0.5
    # Of a part-solid nodule, this edge may enclose the solid part alone.
    return max(float(longest) * CONTEXT * found.width / SIZE, 0.8 * by_network)
