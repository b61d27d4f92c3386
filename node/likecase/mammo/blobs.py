"""Finds bright, roundish spots of ordinary breast tissue, which stand in for a detector's false marks."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from likecase.cases import Box
from likecase.mammo.patches import Mammogram

MM = 1.0
LEAST_TISSUE = 0.9
SIGMAS_IN_A_SIDE = 5.0
"""A blob's box is this many times the narrower Gaussian's sigma."""


def blobs_away_from(mammogram: Mammogram, masses: Sequence[Box], count: int) -> list[Box]:
    """Up to `count` boxes on the strongest difference-of-Gaussian blobs that touch no mass and no other of them.

    They take the masses' own sizes in turn, so that size does not tell the two apart. Boxes are in the image's pixels.
    """
    pixels, (left, top) = mammogram.whole_breast(MM)
    tissue, grey = (pixels > 0).astype(np.float32), pixels.astype(np.float32)
    xs, ys = left + (np.arange(pixels.shape[1]) + 0.5) * MM, top + (np.arange(pixels.shape[0]) + 0.5)[:, None] * MM
    marked = [mammogram.in_mm(mass) for mass in masses]
    found: list[Box] = []

    def blurred(sigma: float) -> np.ndarray:
        return cv2.GaussianBlur(grey, (0, 0), sigma) / (cv2.GaussianBlur(tissue, (0, 0), sigma) + 1e-6)

    for place in range(count):
        width, height = marked[place % len(marked)].width, marked[place % len(marked)].height
        sigma = math.sqrt(width * height) / SIGMAS_IN_A_SIDE / MM
        window = (max(round(width / MM), 1), max(round(height / MM), 1))
        free = cv2.blur(tissue, window, borderType=cv2.BORDER_CONSTANT) >= LEAST_TISSUE
        # A mass may reach beyond its box, so it is given a wider berth.
        for other, berth in [*((mass, 0.7) for mass in marked), *((box, 0.4) for box in found)]:
            x, y = other.centre
            free &= (abs(xs - x) > berth * (width + other.width)) | (abs(ys - y) > berth * (height + other.height))
        if free.any():
            row, column = np.unravel_index(
                np.where(free, blurred(sigma) - blurred(1.6 * sigma), -np.inf).argmax(), free.shape
            )
            found.append(Box(float(xs[column]) - width / 2, float(ys[row, 0]) - height / 2, width, height))
    return [mammogram.in_pixels(box) for box in found]
