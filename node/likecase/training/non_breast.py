"""Drawn pictures of what is not breast tissue, which teach the encoder when to doubt."""

import string

import cv2
import numpy as np
from numpy.random import Generator

from likecase.lettering.tissue import lettering_cover, painted_over
from likecase.mammo.networks import Floats


def non_breast_picture(rng: Generator, size: int) -> Floats:
    draw = (_noise, _text, _pattern, _organs, _organs, _section, _section, _section)[rng.integers(8)]
    drawn = cv2.GaussianBlur(draw(rng, size), (0, 0), rng.uniform(0.3, 2))
    picture = (drawn + rng.normal(0, rng.uniform(0, 2), drawn.shape)).clip(0, 255).astype(np.uint8)
    if rng.random() < 0.5:  # in use, the sharpest edges are taken for lettering before the encoder sees them
        picture = painted_over(picture, lettering_cover(picture, rng.uniform(0.3, 0.6)))
    return picture.astype(np.float32)


def _fractal_noise(rng: Generator, size: int, slope: float) -> Floats:
    """Noise of unit variance whose amplitude falls as frequency to the power of `slope`."""
    frequency = np.hypot(np.fft.fftfreq(size)[:, None], np.fft.rfftfreq(size))
    frequency[0, 0] = np.inf
    field = np.fft.irfft2(np.fft.rfft2(rng.standard_normal((size, size))) / frequency**slope)
    return np.asarray(field / field.std(), np.float32)


def _noise(rng: Generator, size: int) -> Floats:
    cells = round(size / np.exp(rng.uniform(0, 1.4)))
    field = rng.normal(rng.uniform(40, 200), np.exp(rng.uniform(1, 4.3)), (cells, cells)).astype(np.float32)
    return np.asarray(cv2.resize(field, (size, size)), np.float32)


def _text(rng: Generator, size: int) -> Floats:
    page = np.full((size, size), rng.choice([0, 0, 40, 128, 240]), np.uint8)
    ink, scale = (int(page[0, 0]) + int(rng.integers(70, 186))) % 256, rng.uniform(0.4, 2.2)
    for baseline in range(int(rng.integers(10, 60)), size + 10, int(scale * rng.uniform(28, 60))):
        word = "".join(rng.choice(list(string.ascii_uppercase + string.digits + "   "), 14))
        cv2.putText(page, word, (int(rng.integers(-20, 20)), baseline), int(rng.integers(5)), scale, (ink,), 2)
    return np.rot90(page, int(rng.integers(4))).astype(np.float32)


def _pattern(rng: Generator, size: int) -> Floats:
    """Ramps, stripes and grids, as on test cards and flat fields."""
    y, x = np.mgrid[:size, :size] / size
    waves = [np.sin(rng.normal(0, 1, 2) @ [x.ravel(), y.ravel()] * np.exp(rng.uniform(-1, 4))) for _ in range(2)]
    field = waves[0] * waves[1] if rng.random() < 0.4 else waves[0]
    field = np.sign(field) if rng.random() < 0.4 else field
    return np.asarray(128 + rng.uniform(0, 120) * field.reshape(size, size), np.float32)


def _organs(rng: Generator, size: int) -> Floats:
    """Even areas that hide one another behind sharp edges, as in sections and photographs but never in projections."""
    picture = np.full((size, size), rng.uniform(0, 255), np.float32)
    for _ in range(rng.integers(2, 6)):
        picture[_fractal_noise(rng, size, rng.uniform(1.8, 3.2)) > rng.uniform(-0.3, 1.2)] = rng.uniform(0, 255)
    for _ in range(rng.integers(0, 25)):
        centre, axes = rng.integers(0, size, 2).tolist(), np.exp(rng.uniform(0, 3, 2)).astype(int).tolist()
        cv2.ellipse(picture, centre, axes, rng.uniform(0, 180), 0, 360, (rng.uniform(0, 255),), cv2.FILLED)
    return picture + rng.uniform(0, 12) * _fractal_noise(rng, size, rng.uniform(0.1, 1.3))


def _section(rng: Generator, size: int) -> Floats:
    """A slice through an airy organ: vessels cut across and along, haze, and often a solid wall with bone in it."""
    air, solid = rng.uniform(5, 110), rng.uniform(150, 280)
    vessels = np.zeros((size, size), np.float32)
    for _ in range(rng.integers(5, 60)):
        start = rng.integers(0, size, 2)
        end = (start + rng.normal(0, np.exp(rng.uniform(0, 2.6)), 2)).astype(int)
        cv2.line(vessels, start.tolist(), end.tolist(), (rng.uniform(0.1, 1),), int(np.exp(rng.uniform(0, 1.8))))
    haze = rng.uniform(0, 0.5) * (_fractal_noise(rng, size, 1.8) - rng.uniform(0, 1.5)).clip(0, 1.5)
    picture = air + (solid - air) * (vessels + haze).clip(0, 1)
    depth = _fractal_noise(rng, size, rng.uniform(2.6, 4)) - rng.uniform(-0.8, 2)
    wall = solid + rng.uniform(0, 35) * np.sign(_fractal_noise(rng, size, 2.2) - 0.5)
    grain = rng.uniform(1, 12) * _fractal_noise(rng, size, rng.uniform(0.2, 1))
    return np.asarray(np.where(depth > 0, wall, picture) + grain, np.float32)
