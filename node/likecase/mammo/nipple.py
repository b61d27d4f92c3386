"""Finds the nipple on a breast's outline. A lesion lies about as far from it in every view."""

import math

import cv2
import numpy as np

from likecase.mammo.breast import MASK_MM, Grey

OBLIQUE_DEGREES = 20.0
"""How far below the horizontal the nipple points in an oblique view, where the chest wall slants."""
TIP_MM = 2.0


def find_nipple(mask: Grey, *, oblique: bool) -> tuple[float, float] | None:
    """The place in millimetres where the breast reaches farthest from the chest wall, or None without a skin line.

    `mask` is the outline at MASK_MM a pixel. The image may be mirrored, but must be upright.
    """
    # Opening removes the skin fold and the arm, which are thin but may reach further.
    solid = cv2.morphologyEx(mask, cv2.MORPH_OPEN, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (31, 31)))
    rows, columns = np.nonzero(solid)
    if not 0 < len(rows) < 0.97 * mask.size:
        return None
    # A breast is widest at the chest wall.
    outward = 1 if columns.mean() < (columns.min() + columns.max()) / 2 else -1
    angle = math.radians(OBLIQUE_DEGREES if oblique else 0)
    reach = outward * columns * math.cos(angle) + rows * math.sin(angle)
    tip = reach >= reach.max() - TIP_MM / MASK_MM
    return float(columns[tip].mean()) * MASK_MM, float(rows[tip].mean()) * MASK_MM
