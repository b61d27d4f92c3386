"""Burned-in text."""

import cv2
import numpy as np


def written(pixels, centre, degrees=0, *, height=14, ink=255, blur=0, mirrored=False):
    """The pixels with a name and an ID about `centre`."""
    words, thickness = "DOE^JANE 0042917", max(height // 7, 1)
    scale = cv2.getFontScaleFromHeight(0, height)
    (width, _), _ = cv2.getTextSize(words, 0, scale, thickness)
    line = cv2.putText(np.zeros((2 * height, width), np.uint8), words, (0, height * 3 // 2), 0, scale, 255, thickness)
    matrix = cv2.getRotationMatrix2D((width / 2, height), degrees, 1)
    matrix[:, 2] += np.subtract(centre, (width / 2, height))
    cover = cv2.warpAffine(line[:, :: -1 if mirrored else 1], matrix, pixels.shape[::-1]) / 255
    cover = cv2.GaussianBlur(cover, (0, 0), blur) if blur else cover
    return (pixels + cover * (float(ink) - pixels)).round().astype(pixels.dtype)
