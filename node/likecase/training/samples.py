"""Endless batches of freshly posed pictures with their targets."""

import math
from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from likecase.cases import Box, Region
from likecase.mammo.networks import (
    ENCODER_CONTEXT,
    ENCODER_SIZE,
    PROPOSER_MM,
    PROPOSER_STRIDE,
    Floats,
    flattened,
    standardised,
)
from likecase.training import images as image_scale
from likecase.training.augment import cut, enhanced, overlaid, pose, rescanned
from likecase.training.images import TrainingImage
from likecase.training.non_breast import non_breast_picture

SHAPES = ("round", "oval", "lobulated", "irregular", "architectural_distortion")
MARGINS = ("circumscribed", "obscured", "microlobulated", "ill_defined", "spiculated")
TRAITS = (*SHAPES, *MARGINS, "malignant")
PROPOSER_CROP = 128

T = TypeVar("T")
Batch = dict[str, Floats]
Location = tuple[TrainingImage, Box]


class Sampler:
    """Draws from a set of images. A target that is NaN is unknown, and costs nothing."""

    def __init__(
        self,
        images: Sequence[TrainingImage],
        rng: Generator,
        false_marks: Sequence[Location] = (),
        context: float = ENCODER_CONTEXT,
        enhanced_share: float = 0,
    ) -> None:
        """`context` is a picture's side, in sides of its box. `enhanced_share` of the pictures look digital."""
        self._images, self._rng = images, rng
        self._context, self._enhanced_share = context, enhanced_share
        self._masses = [(image, mass) for image in images for mass in image.masses]
        self._normals = [
            (image, region.box) for image in images for region in image.regions if region.label == "normal"
        ]
        self._false_marks = false_marks or self._normals

    def for_encoder(self) -> Batch:
        masses = [self._mass() for _ in range(13)]
        normals = [self._normal(*self._pick(self._normals)) for _ in range(9)]
        marks = [self._normal(*self._pick(self._false_marks)) for _ in range(7)]
        return _stacked(
            [*masses, *normals, *marks, self._normal(*self._random_location()), self._non_breast(), self._non_breast()]
        )

    def for_classifier(self) -> Batch:
        masses = [self._mass() for _ in range(15)]
        normals = [self._normal(*self._pick(self._normals)) for _ in range(9)]
        return _stacked([*masses, *normals, *(self._normal(*self._pick(self._false_marks)) for _ in range(8))])

    def for_proposer(self) -> Batch:
        masses = [(image, mass.box) for image, mass in (self._pick(self._masses) for _ in range(12))]
        return _stacked([self._crop(*spot) for spot in (*masses, *(self._random_location() for _ in range(4)))])

    def _mass(self) -> Batch:
        image, mass = self._pick(self._masses)
        picture, box = self._jittered(image, mass.box.centre, max(mass.box.width, mass.box.height))
        return _targets(picture, mass=1, box=box, traits=_traits(mass))

    def _normal(self, image: TrainingImage, box: Box) -> Batch:
        # Sizes borrowed from masses keep size from telling the classes apart.
        like = box if self._rng.random() < 0.5 else self._pick(self._masses)[1].box
        return _targets(self._jittered(image, box.centre, max(like.width, like.height))[0], mass=0)

    def _non_breast(self) -> Batch:
        return _targets(non_breast_picture(self._rng, ENCODER_SIZE), non_breast=1)

    def _jittered(self, image: TrainingImage, centre: tuple[float, float], side: float) -> tuple[Floats, list[float]]:
        """A region as someone might box it, and where it truly lies: x, y and log size, in units of that box."""
        rng = self._rng
        loose = rng.random() < 0.45
        scale = rng.uniform(0.85, 1.7) if loose else math.exp(rng.normal(0, 0.1))
        offset = rng.uniform(-0.18, 0.18, 2) if loose else rng.normal(0, 0.03, 2)
        mm = side * scale * self._context / ENCODER_SIZE
        matrix = pose(rng, mm)
        middle = centre - matrix @ offset * ENCODER_SIZE / self._context
        return self._picture(image, middle, matrix, mm, ENCODER_SIZE), [*offset, -math.log(scale)]

    def _crop(self, image: TrainingImage, box: Box) -> Batch:
        """A piece of breast that holds a box, with maps of how central each cell is to a mass, and of that mass."""
        mm = PROPOSER_MM * math.exp(self._rng.normal(0, 0.17))
        matrix = pose(self._rng, mm)
        middle = box.centre + matrix @ self._rng.uniform(-0.36, 0.36, 2) * PROPOSER_CROP
        cells = np.arange(0, PROPOSER_CROP, PROPOSER_STRIDE) + (PROPOSER_STRIDE - PROPOSER_CROP) / 2
        heat = np.zeros((len(cells), len(cells)), np.float32)
        boxes = np.full((3, *heat.shape), np.nan, np.float32)
        for mass in image.masses:
            x, y = np.linalg.solve(matrix, mass.box.centre - middle)
            side = max(mass.box.width, mass.box.height) / mm
            across, down = np.meshgrid(x - cells, y - cells)
            distance = np.hypot(across, down)
            bell = np.exp(-0.5 * (distance / (0.3 * side + 2)) ** 2)
            core = distance <= max(0.2 * side, 0.75 * PROPOSER_STRIDE)
            heat = np.maximum(heat, np.where(core, 1, bell))
            near = bell > 0.4
            boxes[:, near] = np.stack([across / 16, down / 16, np.full_like(down, math.log(side / 32))])[:, near]
        picture = flattened(self._picture(image, middle, matrix, mm, PROPOSER_CROP))
        return {"picture": picture[None], "heat": heat, "box": boxes}

    def _picture(
        self, image: TrainingImage, middle: NDArray[np.float64], matrix: NDArray[np.float64], mm: float, size: int
    ) -> Floats:
        picture = cut(image.pixels, middle, matrix, size)
        if self._rng.random() < 0.35:
            other, box = self._random_location()
            picture = overlaid(self._rng, picture, cut(other.pixels, np.array(box.centre), pose(self._rng, mm), size))
        if self._enhanced_share and self._rng.random() < self._enhanced_share:
            picture = enhanced(self._rng, picture, mm)
        return rescanned(self._rng, picture, mm)

    def _random_location(self) -> Location:
        """A box on tissue without a mass."""
        for _ in range(20):
            image = self._pick(self._images)
            row, column = self._rng.integers(image.pixels.shape)
            x, y = column * image_scale.MM, row * image_scale.MM
            if image.pixels[row, column] > 10 and image.is_far_from_masses((x, y)):
                return image, Box(x - 8, y - 8, 16, 16)
        return self._pick(self._normals)

    def _pick(self, items: Sequence[T]) -> T:
        return items[int(self._rng.integers(len(items)))]


def _traits(mass: Region) -> list[float]:
    """Each of TRAITS as a share, where the radiologist named several, or NaN where she named none."""
    shares = []
    for terms, named in ((SHAPES, mass.shape), (MARGINS, mass.margins)):
        found = [term in named.split("-") for term in terms]
        shares += [present / sum(found) if any(found) else math.nan for present in found]
    return [*shares, float(mass.pathology == "malignant") if mass.pathology else math.nan]


def _targets(
    picture: Floats,
    mass: float = math.nan,
    non_breast: float = 0,
    box: Sequence[float] = (math.nan,) * 3,
    traits: Sequence[float] = (math.nan,) * len(TRAITS),
) -> Batch:
    named = {
        "picture": standardised(picture)[None],
        "mass": mass,
        "non_breast": non_breast,
        "box": box,
        "traits": traits,
    }
    return {name: np.asarray(value, np.float32) for name, value in named.items()}


def _stacked(samples: Sequence[Batch]) -> Batch:
    return {name: np.stack([sample[name] for sample in samples]).astype(np.float32) for name in samples[0]}
