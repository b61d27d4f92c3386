"""Seeded synthetic mammograms and chest CT. They prove plumbing, never accuracy."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import fft

from likecase.cases import Box, Image, Volume

FILM_HEIGHT_MM = 230
REPORTED = {
    "normal": "The lungs are clear. No pleural effusion. No nodules.",
    "effusion": "There is a pleural effusion. No nodules.",
    "nodule": "There are several pulmonary nodules. No pleural effusion.",
    "ground glass": "There are ground-glass opacities in both lungs. No pleural effusion.",
    "consolidation": "There is consolidation in a lower lobe. No pleural effusion.",
    "emphysema": "There is emphysema in both lungs. No nodules.",
}
"""The findings that a chest phantom can have, and what its report says of each."""

Field = NDArray[np.float32]


@dataclass(frozen=True)
class Phantom:
    image: Image
    mass: Box | None
    normals: tuple[Box, ...]
    spiculated: bool


def mammogram(seed: int, mass: bool, size: int = 800) -> Phantom:
    """A left breast, `size` pixels high and three quarters as wide, with at most one mass and four normal regions."""
    rng = np.random.default_rng(seed)
    rows, columns, mm = size, size * 3 // 4, FILM_HEIGHT_MM / size
    y, x = _grid(rows, columns)
    reach, half_height = rng.uniform(0.8, 0.92) * columns, rng.uniform(0.42, 0.47) * rows
    radius = np.hypot(x / reach, (y - rows / 2) / half_height)
    thickness = np.sqrt(np.clip((1 - radius) * 5, 0, 1))
    gland = np.exp(-(((x / reach - 0.45) / 0.42) ** 2) - ((y - rows / 2) / half_height / 0.65) ** 2)
    tissue = (
        rng.uniform(85, 105)
        + gland * rng.uniform(25, 50)
        + (4 + 7 * gland) * _power_law(rng, (rows, columns), 3.0)
        + (0.6 + gland) * _fibres(rng, (rows, columns), (reach, rows / 2), mm)
    )

    boxes = []
    for place, turn in enumerate(rng.permutation([-1.15, -0.55, 0.0, 0.55, 1.15])):
        distance = 0.62 if abs(turn) != 0.55 else 0.4 + 0.02 * place
        side = rng.uniform(17, 26) / mm
        centre = distance * reach * np.cos(turn), rows / 2 + distance * half_height * np.sin(turn)
        boxes.append(Box(round(centre[0] - side / 2), round(centre[1] - side / 2), round(side), round(side)))
    spiculated = _add_mass(rng, tissue, boxes[0]) if mass else False

    film = cv2.GaussianBlur(tissue * thickness, (0, 0), 0.6) + 1.3 * rng.standard_normal((rows, columns), np.float32)
    pixels = np.where(radius < 1, film.clip(1, 255), 0).astype(np.uint8)
    return Phantom(Image(pixels, (mm, mm)), boxes[0] if mass else None, tuple(boxes[1:]), spiculated)


def chest(seed: int, finding: str = "normal") -> tuple[Volume, str]:
    """A small chest with one of the findings in `REPORTED`, and its report."""
    report = f"History:\nCough.\nFindings:\n{REPORTED[finding]}"
    rng = np.random.default_rng(seed)
    shape = (24, 128, 128)
    z, y, x = (axis / (length - 1) * 2 - 1 for axis, length in zip(_grid(*shape), shape, strict=True))
    x, y = x / rng.uniform(0.92, 1.04), y / rng.uniform(0.92, 1.04)

    def ball(cz: float, cy: float, cx: float, rz: float, ry: float, rx: float) -> NDArray[np.bool_]:
        return ((z - cz) / rz) ** 2 + ((y - cy) / ry) ** 2 + ((x - cx) / rx) ** 2 < 1

    lungs = ball(0.1, 0, -0.42, 1.05, 0.5, 0.33) | ball(0.1, 0, 0.42, 1.05, 0.5, 0.33)
    lungs &= ~ball(0.35, -0.2, 0.08, 0.6, 0.28, 0.27)
    lung = -850 + 18 * _power_law(rng, shape, 2.0)
    vessels = np.hypot(_power_law(rng, shape, 3.5), _power_law(rng, shape, 3.5))
    lung += 750 * np.exp(-((vessels / 0.17) ** 2))
    patches, side = _power_law(rng, shape, 4.0), rng.choice([-0.42, 0.42])
    if finding == "effusion":
        lung = np.where((y > rng.uniform(0.15, 0.25)) & (x * side > 0), 10, lung)
    elif finding == "nodule":
        for _ in range(8):
            place = rng.uniform(-0.4, 0.6), rng.uniform(-0.25, 0.25), rng.choice([-1, 1]) * rng.uniform(0.33, 0.55)
            lung[ball(*place, 0.14, 0.07, 0.07)] = 40
    elif finding == "ground glass":
        lung += 330 * np.clip(patches * 2, 0, 1)
    elif finding == "consolidation":
        lung[ball(0.3, 0.18, side, 0.55, 0.22, 0.22) & (patches > -1)] = 20
    elif finding == "emphysema":
        lung[_power_law(rng, shape, 2.5) > 0.3] = -990

    voxels = np.full(shape, -1000, np.float32)
    voxels[ball(0, 0, 0, 9, 0.7, 0.92)] = -90
    voxels[ball(0, 0, 0, 9, 0.63, 0.85)] = 40
    voxels[ball(0, 0.45, 0, 9, 0.11, 0.1)] = 500
    voxels[lungs] = lung[lungs]
    voxels += 10 * rng.standard_normal(shape, np.float32)
    return Volume(voxels.clip(-1024, 3071).astype(np.int16), (10.0, 2.75, 2.75)), report


def _grid(*shape: int) -> tuple[Field, ...]:
    return np.meshgrid(*(np.arange(length, dtype=np.float32) for length in shape), indexing="ij", sparse=True)


def _power_law(rng: np.random.Generator, shape: tuple[int, ...], beta: float) -> Field:
    """Noise of unit variance whose power falls as 1 / f^beta. Breast tissue has beta near 3."""
    axes = [*(fft.fftfreq(length) for length in shape[:-1]), fft.rfftfreq(shape[-1])]
    squared = sum(axis.astype(np.float32) ** 2 for axis in np.meshgrid(*axes, indexing="ij", sparse=True))
    spectrum = fft.rfftn(rng.standard_normal(shape, np.float32)) * (squared + (8 / max(shape)) ** 2) ** (-beta / 4)
    noise = fft.irfftn(spectrum, shape)
    return (noise - noise.mean()) / noise.std()


def _fibres(rng: np.random.Generator, shape: tuple[int, int], nipple: tuple[float, float], mm: float) -> Field:
    """Wavering strands that run towards the nipple."""
    starts = rng.uniform((0, 0), shape[::-1], (1200, 2))
    towards = np.arctan2(nipple[1] - starts[:, 1], nipple[0] - starts[:, 0]) + rng.normal(0, 0.45, len(starts))
    headings = towards[:, None] + rng.normal(0, 0.22, (len(starts), 8)).cumsum(1)
    steps = np.stack([np.cos(headings), np.sin(headings)], -1) * rng.uniform(1, 4, (len(starts), 1, 1)) / mm
    strands = (starts[:, None] + steps.cumsum(1)).astype(np.int32)
    total = np.zeros(shape, np.float32)
    for group, width_mm in zip(np.array_split(strands, 3), (0.25, 0.45, 0.9), strict=True):
        layer = cv2.polylines(np.zeros(shape, np.uint8), list(group), False, (255,), 1, cv2.LINE_AA)
        total += cv2.GaussianBlur(layer.astype(np.float32), (0, 0), width_mm / mm) * (width_mm / mm / 25)
    return total


def _add_mass(rng: np.random.Generator, tissue: Field, box: Box) -> bool:
    """Adds a lobulated ball, half of the time with spicules, and says whether it has them."""
    side = int(box.width)
    top, left = max(int(box.y) - side // 2, 0), max(int(box.x) - side // 2, 0)
    patch = tissue[top : top + 2 * side, left : left + 2 * side]
    y, x = _grid(*patch.shape)
    y, x = y + top - box.centre[1], x + left - box.centre[0]
    angle, radius = np.arctan2(y, x), np.hypot(x, y) / (0.42 * side)
    outline = 1 + sum(rng.uniform(0, 0.2) / lobes * np.cos(lobes * angle + rng.uniform(0, 7)) for lobes in range(2, 7))
    density = np.clip(1 - (radius / outline) ** 2, 0, 1) ** 0.55
    if spiculated := rng.random() < 0.5:
        for heading in rng.uniform(-np.pi, np.pi, 18):
            across = np.sin(angle - heading) * radius
            fading = np.clip(1 - radius / rng.uniform(1.5, 2.3), 0, 1) * (np.cos(angle - heading) > 0)
            density = np.maximum(density, 0.7 * fading * np.exp(-((across / 0.06) ** 2)))
    patch += rng.uniform(45, 65) * cv2.GaussianBlur(density.astype(np.float32), (0, 0), side / 60)
    return spiculated
