"""Random changes of pose and scanner, so that the networks learn neither."""

import math

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from likecase.mammo.breast import Grey
from likecase.mammo.networks import Floats
from likecase.training import images


def pose(rng: Generator, mm: float) -> NDArray[np.float64]:
    """A turn, flip and slight squeeze, as the 2 x 2 matrix from a picture's pixels to the image's millimetres."""
    angle, squeeze = rng.uniform(0, 2 * math.pi), math.exp(rng.normal(0, 0.06))
    cos, sin = math.cos(angle), math.sin(angle)
    return mm * np.array([[cos, -sin], [sin, cos]]) @ np.diag([squeeze * rng.choice([-1, 1]), 1 / squeeze])


def cut(pixels: Grey, centre: NDArray[np.float64], matrix: NDArray[np.float64], size: int) -> Floats:
    """The picture around `centre` in a pose, sampled finely and then averaged so as not to alias."""
    fine = min(3, math.ceil(math.sqrt(abs(np.linalg.det(matrix))) / 0.3))
    linear = matrix / (images.MM * fine)
    shift = centre / images.MM - 0.5 - linear @ np.full(2, (size * fine - 1) / 2)
    flags = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
    large = cv2.warpAffine(pixels, np.column_stack([linear, shift]), (size * fine, size * fine), flags=flags)
    return np.asarray(cv2.resize(large.astype(np.float32), (size, size), interpolation=cv2.INTER_AREA), np.float32)


def overlaid(rng: Generator, picture: Floats, other: Floats) -> Floats:
    """The picture with another breast's texture added. A mammogram is a projection, so tissues add up."""
    if other.min() < 3:  # a skin line or film edge is no texture
        return picture
    detail = other - cv2.GaussianBlur(other, (0, 0), rng.uniform(3, 9))
    middle = picture[len(picture) // 4 : -len(picture) // 4, len(picture) // 4 : -len(picture) // 4]
    gain = min(rng.uniform(0.3, 1.0), 0.45 * middle.std() / (detail.std() + 1e-3))
    return np.asarray(picture + gain * detail * (picture > 3), np.float32)


def enhanced(rng: Generator, picture: Floats, mm: float) -> Floats:
    """The picture as digital processing shows it: faint detail raised at every scale, and broad shading damped."""
    tissue = picture > 2
    if not tissue.any():
        return picture
    level, power = picture[tissue].mean(), rng.uniform(0.6, 1)
    coarser, result = np.where(tissue, picture, level), np.zeros_like(picture)
    for scale_mm, most in ((0.5, 2.5), (1.5, 2.2), (4.5, 1.6)):
        finer, coarser = coarser, cv2.GaussianBlur(coarser, (0, 0), min(scale_mm / mm, len(picture) / 6))
        band = finer - coarser
        spread = band.std() + 1e-3
        result += rng.uniform(1, most) * spread * np.sign(band) * np.abs(band / spread) ** power
    result += level + rng.uniform(0.4, 1) * (coarser - level)
    return np.asarray(result.clip(3, 255) * tissue, np.float32)


def rescanned(rng: Generator, picture: Floats, mm: float) -> Floats:
    """The picture, of `mm` a pixel, as another detector and its processing might show it."""
    tissue = picture > 2
    if not tissue.any():
        return picture
    if rng.random() < 0.25:  # digital processing evens out thickness and sharpens
        small = cv2.resize(np.where(tissue, picture, picture[tissue].mean()), (12, 12), interpolation=cv2.INTER_AREA)
        broad = cv2.resize(cv2.GaussianBlur(small, (0, 0), 2.5), picture.shape)
        picture = picture - rng.uniform(0.3, 0.9) * (broad - broad.mean())
    chance = rng.random()
    if chance < 0.3:
        picture = picture + rng.uniform(0.3, 1.6) * (picture - cv2.GaussianBlur(picture, (0, 0), rng.uniform(0.7, 3)))
    elif chance < 0.45:
        picture = np.asarray(cv2.GaussianBlur(picture, (0, 0), rng.uniform(0.1, 0.35) / mm), np.float32)
    picture = 255 * (picture.clip(0, 255) / 255) ** math.exp(rng.normal(0, 0.3))
    if rng.random() < 0.25:  # a narrow window, which flattens fat or saturates dense tissue
        level, spread = picture[tissue].mean(), picture[tissue].std() + 1
        slope = (picture - level) / (spread * rng.uniform(1, 2.5)) + rng.uniform(-1.8, 0.8)
        picture = 15 + 240 / (1 + np.exp(-slope.clip(-20, 20)))
    if rng.random() < 0.4:
        grain = min(len(picture), max(8, round(len(picture) * mm / rng.uniform(0.1, 0.35))))
        noise = cv2.resize(rng.standard_normal((grain, grain), np.float32), picture.shape)
        picture = picture + noise * rng.uniform(0, 7) * min(1, 0.25 / mm)
    return np.asarray(picture.clip(0, 255) * tissue, np.float32)
