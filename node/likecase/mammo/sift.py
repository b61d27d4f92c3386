"""SIFT descriptors of a region, at the paper's DoG keypoints or on a dense grid."""

from functools import cache

import cv2
import numpy as np

from likecase.mammo.kmeans import Descriptors
from likecase.mammo.patches import Patch, view

DOG_CONTEXT, DOG_SIZE = 1.5, 128
DENSE_CONTEXT, DENSE_SIZE = 2.0, 64
GRID = 8
GRID_REACH = 0.42
"""How much of the view the grid covers: most of the box. Each descriptor sees well beyond it."""
KEYPOINT_SIZE = 5.0


def describe(patch: Patch, keypoints: str) -> Descriptors:
    """SIFT descriptors, one row for each keypoint. `keypoints` is "dense" or "dog"."""
    if keypoints == "dense":
        return describe_grid(_stretched(patch, DENSE_CONTEXT, DENSE_SIZE))
    _, descriptors = _sift().detectAndCompute(_stretched(patch, DOG_CONTEXT, DOG_SIZE), None)
    return np.empty((0, 128), np.uint8) if descriptors is None else descriptors.astype(np.uint8)


def describe_grid(picture: Descriptors) -> Descriptors:
    """Dense SIFT descriptors of a lesion in the middle of a picture of `DENSE_SIZE` pixels a side."""
    return np.asarray(_sift().compute(picture, _radial_grid())[1], np.uint8)


def _stretched(patch: Patch, context: float, size: int) -> Descriptors:
    pixels = view(patch, context, size)
    return np.asarray(cv2.normalize(pixels, np.empty_like(pixels), 0, 255, cv2.NORM_MINMAX), np.uint8)


@cache
def _sift() -> cv2.SIFT:
    # Tissue has far less contrast than the photographs that the default threshold suits.
    return cv2.SIFT.create(contrastThreshold=0.01)


@cache
def _radial_grid() -> list[cv2.KeyPoint]:
    """A grid of keypoints that face away from the centre, so that a margin gives the same words all round."""
    middle = (DENSE_SIZE - 1) / 2
    steps = np.linspace(-1, 1, GRID) * GRID_REACH * middle
    return [
        cv2.KeyPoint(middle + x, middle + y, KEYPOINT_SIZE, np.degrees(np.arctan2(y, x)) % 360)
        for y in steps
        for x in steps
    ]
