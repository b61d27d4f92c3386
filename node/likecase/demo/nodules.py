"""Seeded synthetic lung nodules on a CT slice. They prove plumbing, never accuracy."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from likecase.cases import Box, Volume

SIDE = 448


@dataclass(frozen=True)
class NodulePhantom:
    volume: Volume
    """Three slices. The nodule is largest on the middle one."""
    box: Box
    clear_lung: Box
    name: str
    """What a radiologist might call it."""


def _chest(rng: np.random.Generator) -> NDArray[np.float32]:
    """Fat, muscle, two lungs, the heart and a vertebra, and the sections of some small vessels."""
    pixels = np.full((SIDE, SIDE), -1000, np.float32)
    for x, y, width, height, hounsfield in (
        (0.5, 0.5, 0.94, 0.7, -90),
        (0.5, 0.5, 0.87, 0.63, 40),
        (0.29, 0.5, 0.32, 0.47, -850),
        (0.71, 0.5, 0.32, 0.47, -850),
        (0.53, 0.39, 0.24, 0.24, 40),
        (0.5, 0.72, 0.1, 0.1, 500),
    ):
        cv2.ellipse(pixels, ((SIDE * x, SIDE * y), (SIDE * width, SIDE * height), 0), (hounsfield,), cv2.FILLED)
    pixels[(abs(pixels + 850) < 1) & (rng.random(pixels.shape) < 0.004)] = 300
    return np.asarray(cv2.GaussianBlur(pixels, (0, 0), 0.9), np.float32)


def nodule(seed: int, suspicious: bool) -> NodulePhantom:
    """A chest with a large spiculated nodule in its left lung, or a small smooth one."""
    rng, mm = np.random.default_rng(seed), 0.8
    plain = _chest(rng)
    x, y = SIDE * (0.73 + rng.uniform(-0.01, 0.01)), SIDE * rng.uniform(0.48, 0.55)
    radius = (rng.uniform(8, 12) if suspicious else rng.uniform(2.5, 3.5)) / mm
    down, across = np.ogrid[:SIDE, :SIDE]
    angle, distance = np.arctan2(down + 0.5 - y, across + 0.5 - x), np.hypot(down + 0.5 - y, across + 0.5 - x)
    spicules = 0.3 * np.cos(4.5 * angle + rng.uniform(0, 7)) ** 8 + 0.08 * np.cos(3 * angle + rng.uniform(0, 7))
    edge = radius * (0.85 + spicules if suspicious else 1)
    slices = [
        plain + (40 - plain) * np.clip((scale * edge - distance) / 1.5 + 0.5, 0, 1) + rng.normal(0, 20, plain.shape)
        for scale in (0.6, 1, 0.6)
    ]
    side = round(2.3 * radius)
    return NodulePhantom(
        Volume(np.clip(slices, -1024, 3071).astype(np.int16), (radius * mm * 0.8, mm, mm)),
        Box(round(x - side / 2), round(y - side / 2), side, side),
        Box(round(SIDE * 0.27), round(SIDE * 0.5), 20, 20),
        "suspicious solid spiculated nodule" if suspicious else "benign solid smooth nodule",
    )
