"""The ways in which another hospital's queries may differ: how people draw, and how the image was made."""

from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from likecase.cases import Box, Image
from likecase.mammo.patches import resized

Perturbation = Callable[[Generator, Image, list[Box]], tuple[Image, list[Box]]]


def _loose(rng: Generator, image: Image, boxes: list[Box]) -> tuple[Image, list[Box]]:
    drawn = []
    for box in boxes:
        size = np.array([box.width, box.height])
        centre, wider = box.centre + rng.uniform(-0.15, 0.15, 2) * size, size * rng.uniform(0.9, 1.6)
        drawn.append(Box(*(centre - wider / 2).tolist(), *wider.tolist()))
    return image, drawn


def _gamma(rng: Generator, image: Image, boxes: list[Box]) -> tuple[Image, list[Box]]:
    curve = 255 * np.linspace(0, 1, 256) ** rng.choice([0.6, 1.6])
    return replace(image, pixels=curve.round().astype(np.uint8)[image.pixels]), boxes


def _noise(rng: Generator, image: Image, boxes: list[Box]) -> tuple[Image, list[Box]]:
    noisy = image.pixels + 5 * rng.standard_normal(image.pixels.shape, np.float32)
    return replace(image, pixels=noisy.round().clip(0, 255).astype(np.uint8)), boxes


def _resolution(rng: Generator, image: Image, boxes: list[Box]) -> tuple[Image, list[Box]]:
    factor = float(rng.choice([0.7, 2.0]))
    height, width = image.pixels.shape
    spacing = (image.spacing[0] / factor, image.spacing[1] / factor) if image.spacing else None
    scaled = [Box(box.x * factor, box.y * factor, box.width * factor, box.height * factor) for box in boxes]
    return Image(resized(image.pixels, width * factor, height * factor), spacing), scaled


def _enhanced(_: Generator, image: Image, boxes: list[Box]) -> tuple[Image, list[Box]]:
    """Applies local histogram equalisation, unseen in training, in place of a vendor's processing."""
    equalised = cv2.createCLAHE(3.0, (8, 8)).apply(image.pixels)
    return replace(image, pixels=np.where(image.pixels > 2, equalised, 0).astype(np.uint8)), boxes


PERTURBATIONS: dict[str, Perturbation] = {
    "Boxes 0.9-1.6 times the size, up to 15% off centre": _loose,
    "Gamma 0.6 or 1.6": _gamma,
    "Noise of 5 grey levels": _noise,
    "Resolution x 0.7 or x 2": _resolution,
    "Local contrast enhancement (CLAHE)": _enhanced,
}
