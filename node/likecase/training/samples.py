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
from likecase.training import films as film_scale
from likecase.training.augment import cut, overlaid, pose, rescanned
from likecase.training.films import Film
from likecase.training.foreign import foreign_picture

SHAPES = ("round", "oval", "lobulated", "irregular", "architectural_distortion")
MARGINS = ("circumscribed", "obscured", "microlobulated", "ill_defined", "spiculated")
TRAITS = (*SHAPES, *MARGINS, "malignant")
PROPOSER_CROP = 128

T = TypeVar("T")
Batch = dict[str, Floats]
Spot = tuple[Film, Box]


class Samples:
    """Draws from a set of films. A target that is NaN is unknown, and costs nothing."""

    def __init__(self, films: Sequence[Film], rng: Generator, false_marks: Sequence[Spot] = ()) -> None:
        self._films, self._rng = films, rng
        self._masses = [(film, mass) for film in films for mass in film.masses]
        self._normals = [(film, region.box) for film in films for region in film.regions if region.label == "normal"]
        self._false_marks = false_marks or self._normals

    def for_encoder(self) -> Batch:
        masses = [self._mass() for _ in range(13)]
        normals = [self._normal(*self._pick(self._normals)) for _ in range(9)]
        marks = [self._normal(*self._pick(self._false_marks)) for _ in range(7)]
        return _stacked([*masses, *normals, *marks, self._normal(*self._anywhere()), self._foreign(), self._foreign()])

    def for_proposer(self) -> Batch:
        masses = [(film, mass.box) for film, mass in (self._pick(self._masses) for _ in range(12))]
        return _stacked([self._crop(*spot) for spot in (*masses, *(self._anywhere() for _ in range(4)))])

    def _mass(self) -> Batch:
        film, mass = self._pick(self._masses)
        picture, box = self._drawn(film, mass.box.centre, max(mass.box.width, mass.box.height))
        return _targets(picture, mass=1, box=box, traits=_traits(mass))

    def _normal(self, film: Film, box: Box) -> Batch:
        # Sizes borrowed from masses keep size from telling the classes apart.
        like = box if self._rng.random() < 0.5 else self._pick(self._masses)[1].box
        return _targets(self._drawn(film, box.centre, max(like.width, like.height))[0], mass=0)

    def _foreign(self) -> Batch:
        return _targets(foreign_picture(self._rng, ENCODER_SIZE), foreign=1)

    def _drawn(self, film: Film, centre: tuple[float, float], side: float) -> tuple[Floats, list[float]]:
        """A region as someone might box it, and where it truly lies: x, y and log size, in units of that box."""
        rng = self._rng
        loose = rng.random() < 0.45
        scale = rng.uniform(0.85, 1.7) if loose else math.exp(rng.normal(0, 0.1))
        offset = rng.uniform(-0.18, 0.18, 2) if loose else rng.normal(0, 0.03, 2)
        mm = side * scale * ENCODER_CONTEXT / ENCODER_SIZE
        matrix = pose(rng, mm)
        middle = centre - matrix @ offset * ENCODER_SIZE / ENCODER_CONTEXT
        return self._picture(film, middle, matrix, mm, ENCODER_SIZE), [*offset, -math.log(scale)]

    def _crop(self, film: Film, box: Box) -> Batch:
        """A piece of breast that holds a box, with maps of how central each cell is to a mass, and of that mass."""
        mm = PROPOSER_MM * math.exp(self._rng.normal(0, 0.17))
        matrix = pose(self._rng, mm)
        middle = box.centre + matrix @ self._rng.uniform(-0.36, 0.36, 2) * PROPOSER_CROP
        cells = np.arange(0, PROPOSER_CROP, PROPOSER_STRIDE) + (PROPOSER_STRIDE - PROPOSER_CROP) / 2
        heat = np.zeros((len(cells), len(cells)), np.float32)
        boxes = np.full((3, *heat.shape), np.nan, np.float32)
        for mass in film.masses:
            x, y = np.linalg.solve(matrix, mass.box.centre - middle)
            side = max(mass.box.width, mass.box.height) / mm
            across, down = np.meshgrid(x - cells, y - cells)
            distance = np.hypot(across, down)
            bell = np.exp(-0.5 * (distance / (0.3 * side + 2)) ** 2)
            core = distance <= max(0.2 * side, 0.75 * PROPOSER_STRIDE)
            heat = np.maximum(heat, np.where(core, 1, bell))
            near = bell > 0.4
            boxes[:, near] = np.stack([across / 16, down / 16, np.full_like(down, math.log(side / 32))])[:, near]
        picture = flattened(self._picture(film, middle, matrix, mm, PROPOSER_CROP))
        return {"picture": picture[None], "heat": heat, "box": boxes}

    def _picture(
        self, film: Film, middle: NDArray[np.float64], matrix: NDArray[np.float64], mm: float, size: int
    ) -> Floats:
        picture = cut(film.pixels, middle, matrix, size)
        if self._rng.random() < 0.35:
            other, box = self._anywhere()
            picture = overlaid(self._rng, picture, cut(other.pixels, np.array(box.centre), pose(self._rng, mm), size))
        return rescanned(self._rng, picture, mm)

    def _anywhere(self) -> Spot:
        """A box on tissue without a mass."""
        for _ in range(20):
            film = self._pick(self._films)
            row, column = self._rng.integers(film.pixels.shape)
            x, y = column * film_scale.MM, row * film_scale.MM
            if film.pixels[row, column] > 10 and film.clear_at((x, y)):
                return film, Box(x - 8, y - 8, 16, 16)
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
    foreign: float = 0,
    box: Sequence[float] = (math.nan,) * 3,
    traits: Sequence[float] = (math.nan,) * len(TRAITS),
) -> Batch:
    named = {"picture": standardised(picture)[None], "mass": mass, "foreign": foreign, "box": box, "traits": traits}
    return {name: np.asarray(value, np.float32) for name, value in named.items()}


def _stacked(samples: Sequence[Batch]) -> Batch:
    return {name: np.stack([sample[name] for sample in samples]).astype(np.float32) for name in samples[0]}
