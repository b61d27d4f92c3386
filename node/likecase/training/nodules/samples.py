"""Draws batches for the nodule network: nodules in boxes as people draw them, and boxes that hold none."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator

from likecase.cases import Box
from likecase.nodules.network import SIZE, field_around
from likecase.nodules.patches import Floats, Patch, longer_side, square, view
from likecase.nodules.traits import TRAITS

NODULES, OTHERS = 39, 9
"""How many of each a batch holds."""
ERASABLE_MM = 11


@dataclass(frozen=True, eq=False)
class Example:
    """A nodule in a tight box, with what its readers said of it."""

    patch: Patch
    rating: float
    """From 1 to 5, or NaN."""
    traits: Mapping[str, str]


class Sampler:
    def __init__(self, examples: Sequence[Example], rng: Generator) -> None:
        self.examples, self.rng = examples, rng
        self.sides = np.array([longer_side(example.patch.box) for example in examples])
        # Large nodules are few and hold most of the cancers, so they are drawn more often.
        self.chances = np.sqrt(self.sides) / np.sqrt(self.sides).sum()
        self.smallest = np.flatnonzero(self.sides <= max(ERASABLE_MM, self.sides.min()))

    def batch(self) -> dict[str, Floats]:
        """Pictures and their targets. The nodules come first, and only they have a box, a rating and traits."""
        chosen = [self.examples[i] for i in self.rng.choice(len(self.examples), NODULES, p=self.chances)]
        places = [(patch, self._drawn(patch.box)) for patch in (self._grown(example.patch) for example in chosen)]
        places += [self._without_nodule() for _ in range(OTHERS)]
        pictures, sides, boxes = [], [], []
        for patch, drawn in places:
            field, pose = field_around(drawn), self._pose()
            pictures.append(view(self._rescanned(patch), field, SIZE, pose)[None])
            sides.append([field.width])
            offset = np.linalg.solve(pose, np.subtract(patch.box.centre, field.centre)) / field.width
            boxes.append([*offset, math.log(longer_side(patch.box) / field.width)])
        batch = {"picture": pictures, "side": sides, "box": boxes[:NODULES], "rating": [e.rating for e in chosen]}
        for trait, values in TRAITS.items():
            batch[trait] = [[example.traits.get(trait) == value for value in values] for example in chosen]
        return {name: np.array(values, np.float32) for name, values in batch.items()}

    def _grown(self, patch: Patch) -> Patch:
        """Now and then a large nodule at the size of a mass, since the table holds few of those."""
        if longer_side(patch.box) < 22 or self.rng.random() > 0.15:
            return patch
        scale = self.rng.uniform(1, 1.8)
        spacing = (scale * patch.spacing[0], scale * patch.spacing[1])
        return Patch(patch.hounsfield, spacing, Box(*(scale * length for length in astuple(patch.box))))

    def _drawn(self, box: Box) -> Box:
        """The box as a person might draw it: mostly close, sometimes loose and off centre."""
        rng, side = self.rng, longer_side(box)
        if rng.random() < 0.6:
            scale, shift = math.exp(rng.normal(0, 0.1)), 0.05
        else:
            scale = math.exp(rng.uniform(-0.35, 0.95 if side < 12 else 0.6))
            shift = 0.12 + 0.14 * max(scale - 1, 0)
        x, y = box.centre + side * shift * rng.uniform(-1.4, 1.4, 2)
        return square((x, y), scale * side)

    def _pose(self) -> np.ndarray:
        angle, squeeze = self.rng.uniform(0, 2 * math.pi), math.exp(self.rng.normal(0, 0.04))
        cos, sin = math.cos(angle), math.sin(angle)
        return np.array([[cos, -sin], [sin, cos]]) @ np.diag([squeeze * self.rng.choice([-1, 1]), 1 / squeeze])

    def _rescanned(self, patch: Patch) -> Patch:
        """The patch with another dose or reconstruction kernel."""
        rng, pixels = self.rng, patch.hounsfield.astype(np.float32)
        if rng.random() < 0.25:
            pixels += rng.uniform(-0.7, 0.7) * (pixels - cv2.GaussianBlur(pixels, (5, 5), 0.9))
        if rng.random() < 0.25:
            pixels += rng.uniform(0, 45) * rng.standard_normal(pixels.shape, np.float32)
        return replace(patch, hounsfield=(pixels + rng.normal(0, 12)).astype(np.int16))

    def _without_nodule(self) -> tuple[Patch, Box]:
        """A box on the lung, vessels or chest wall around a small nodule, which is painted over if it is near."""
        rng = self.rng
        patch = self.examples[rng.choice(self.smallest)].patch
        side = rng.choice(self.sides) if rng.random() < 0.5 else rng.uniform(8, 45)
        extent = np.array(patch.hounsfield.shape[::-1]) * patch.spacing
        x, y = extent * rng.uniform(0.12, 0.88, 2)
        if math.dist((x, y), patch.box.centre) < 0.75 * (side + longer_side(patch.box)):
            patch = self._erased(patch)
        if side > 15 and rng.random() < 0.3:
            patch = self._with_diffuse_disease(patch)
        return patch, square((x, y), side)

    def _erased(self, patch: Patch) -> Patch:
        """The patch with its nodule covered by the darkest tissue beside it."""
        (xs, ys), (x, y), side = patch.centres, patch.box.centre, longer_side(patch.box)
        cover = np.clip((0.6 * side + 2 - np.hypot(xs - x, ys - y)) / 2, 0, 1)
        step = math.ceil((1.2 * side + 2) / min(patch.spacing))
        shifted = [np.roll(patch.hounsfield, sign * step, axis) for sign in (-1, 1) for axis in (0, 1)]
        beside = min(shifted, key=lambda pixels: float((pixels * cover).sum()))
        return replace(patch, hounsfield=(cover * beside + (1 - cover) * patch.hounsfield).astype(np.int16))

    def _with_diffuse_disease(self, patch: Patch) -> Patch:
        """The patch with uneven ground glass or consolidation all through its lung."""
        rng, shape = self.rng, patch.hounsfield.shape[::-1]
        filled = np.full(shape[::-1], rng.uniform(0.15, 0.7))
        for cells in (rng.integers(3, 7), rng.integers(10, 30)):
            noise = cv2.resize(rng.standard_normal((cells, cells)), shape, interpolation=cv2.INTER_CUBIC)
            filled += rng.uniform(0.03, 0.18) * noise
        air = np.maximum(30 - patch.hounsfield, 0)
        return replace(patch, hounsfield=(patch.hounsfield + filled.clip(0, 1) * air).astype(np.int16))
