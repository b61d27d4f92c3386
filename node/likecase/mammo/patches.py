"""Cuts the square of tissue around a box: all that the library keeps of an image, and all that a search sees."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from likecase.cases import Box, Image
from likecase.errors import UnusableError
from likecase.lettering.tissue import STROKE_MM, lettering_cover, painted_over
from likecase.mammo import breast, networks
from likecase.mammo.breast import Grey
from likecase.mammo.nipple import find_nipple

SIZE = 256
CONTEXT = 3.0
"""A patch's side, in longer sides of its box."""
FILM_MM = 240.0
"""The longer side of a usual mammogram, which gives the scale where the spacing is unknown."""
WORKING_MM = 0.2
"""Finer images are averaged down to about this, which also evens out the sharpness of detectors."""


@dataclass(frozen=True, eq=False)
class Patch:
    """Square pixels around a box, with everything but breast tissue blanked."""

    pixels: Grey
    facts: tuple[float, ...]
    """Measurements that the pixels cannot give, as the library stores them. The properties name each."""

    @property
    def tissue(self) -> float:
        """The share of the box that is breast tissue."""
        return self.facts[0]

    @property
    def image_non_breast_logit(self) -> float:
        """The encoder's logit that the whole image is not a mammogram."""
        return self.facts[1]

    @property
    def extent_mm(self) -> float:
        """The box's longer side, which is a guess where the image states no spacing. 0 in a patch of release 0.1.0."""
        return self.facts[2] if self.facts[2:] else 0

    @property
    def size_mm(self) -> float | None:
        """The box's longer side, where that is known."""
        return self.extent_mm if self.facts[3:] and self.facts[3] else None

    @property
    def breast_share(self) -> float:
        """The share of the whole breast that the box covers."""
        return self.facts[4] if self.facts[4:] else 0


class Mammogram:
    """An image with its breast outlined."""

    def __init__(self, image: Image) -> None:
        height, width = image.pixels.shape
        self.image = image
        self.extent = Box(0, 0, width, height)
        self.spacing = _plausible_spacing(image)
        """Millimetres a pixel of the image along x and y."""
        step_x, step_y = (
            min(side, max(1, int(1.1 * WORKING_MM / mm)))
            for side, mm in zip((width, height), self.spacing, strict=True)
        )
        # Whole steps take OpenCV's fast path.
        whole = image.pixels[: height - height % step_y, : width - width % step_x]
        self._pixels = resized(whole, width // step_x, height // step_y)
        self._mm = self.spacing[0] * step_x, self.spacing[1] * step_y
        self._size_mm = self._pixels.shape[1] * self._mm[0], self._pixels.shape[0] * self._mm[1]
        self._small = resized(self._pixels, *(side / breast.MASK_MM for side in self._size_mm))
        self._mask = breast.outline(self._small)

    def check(self, box: Box) -> None:
        """Raises UnusableError for a box that no patch can be cut around."""
        if not all(map(math.isfinite, (box.x, box.y, box.width, box.height))) or min(box.width, box.height) <= 0:
            raise UnusableError("the region has no size, or a coordinate that is not a number")
        if not self.extent.overlap(box) > 0:
            raise UnusableError("the region lies outside its image")
        if max(box.width, box.height) > 4 * max(self.extent.width, self.extent.height):
            raise UnusableError("the region is many times larger than its image")

    def patch(self, box: Box) -> Patch:
        self.check(box)
        region = self.in_mm(box)
        longer = max(region.width, region.height, 0.1)
        side = CONTEXT * longer
        x, y = region.centre
        pixels, tissue = self._cut(Box(x - side / 2, y - side / 2, side, side), SIZE, SIZE)
        across, down = (max(1, round(SIZE / 2 * length / side)) for length in (region.width, region.height))
        inside = tissue[SIZE // 2 - down : SIZE // 2 + down, SIZE // 2 - across : SIZE // 2 + across]
        filled, measured = float(inside.mean()) / 255, self.spacing == self.image.spacing
        share = filled * region.width * region.height / max(cv2.countNonZero(self._mask) * breast.MASK_MM**2, 1)
        return Patch(pixels, (filled, self._non_breast_logit, longer, measured, share))

    def distance_from_nipple(self, box: Box, *, oblique: bool) -> float | None:
        """The millimetres from the nipple to a box's centre, or None if the image shows no skin line."""
        nipple = find_nipple(self._mask, oblique=oblique)
        return math.dist(nipple, self.in_mm(box).centre) if nipple else None

    def whole_breast(self, mm: float) -> tuple[Grey, tuple[float, float]]:
        """The breast alone at `mm` a pixel, and where its top left corner lies in millimetres."""
        left, top, columns, rows = cv2.boundingRect(self._mask)
        across, down = self._size_mm[0] / self._mask.shape[1], self._size_mm[1] / self._mask.shape[0]
        width, height = max(1, round(columns * across / mm)), max(1, round(rows * down / mm))
        area = Box(left * across, top * down, width * mm, height * mm)
        return self._cut(area, width, height)[0], (area.x, area.y)

    def in_mm(self, box: Box) -> Box:
        across, down = self.spacing
        return Box(box.x * across, box.y * down, box.width * across, box.height * down)

    def in_pixels(self, box: Box) -> Box:
        """The part of a box in millimetres that lies on the image."""
        across, down = self.spacing
        left, top = max(0.0, box.x / across), max(0.0, box.y / down)
        right = min(self.extent.width, (box.x + box.width) / across)
        return Box(left, top, right - left, min(self.extent.height, (box.y + box.height) / down) - top)

    @cached_property
    def _non_breast_logit(self) -> float:
        """The logit that the whole image is no breast: a piece of lung can pass for fat, but a chest cannot."""
        left, top, columns, rows = cv2.boundingRect(self._mask)
        if not columns:
            return 0.0
        subject = (self._small & self._mask)[top : top + rows, left : left + columns]
        picture = networks.standardised(resized(subject, networks.ENCODER_SIZE, networks.ENCODER_SIZE))
        return float(networks.session("encoder").run(None, {"picture": picture[None, None]})[1][0, 1])

    def _cut(self, area: Box, width: int, height: int) -> tuple[Grey, Grey]:
        """The cleaned pixels of an area given in millimetres, and the mask of real tissue among them."""
        # The margin shows enough of a word at the area's edge to know it for one.
        margin = 3 * STROKE_MM
        left, top = (max(0, int((start - margin) / mm)) for start, mm in zip((area.x, area.y), self._mm, strict=True))
        right = math.ceil((area.x + area.width + margin) / self._mm[0])
        bottom = math.ceil((area.y + area.height + margin) / self._mm[1])
        crop = self._pixels[top : max(bottom, top + 1), left : max(right, left + 1)]
        covered = Box(left * self._mm[0], top * self._mm[1], crop.shape[1] * self._mm[0], crop.shape[0] * self._mm[1])
        cover = lettering_cover(crop, min(self._mm))
        pixels = _warped(painted_over(crop, cover), covered, area, width, height)
        mask = _warped(self._mask, Box(0, 0, *self._size_mm), area, width, height, cv2.BORDER_CONSTANT)
        tissue = cv2.subtract(mask, _warped(cover, covered, area, width, height)) if cover.any() else mask
        return np.asarray(cv2.multiply(pixels, mask, scale=1 / 255), np.uint8), np.asarray(tissue, np.uint8)


def view(patch: Patch, context: float, size: int) -> Grey:
    """The middle of a patch, `context` times as wide as its box, at `size` pixels."""
    side = len(patch.pixels)
    margin = max(0, round(side * (1 - context / CONTEXT) / 2))
    return resized(patch.pixels[margin : side - margin, margin : side - margin], size, size)


def resized(pixels: Grey, width: float, height: float) -> Grey:
    size = max(1, round(width)), max(1, round(height))
    shrinks = size[0] * size[1] < pixels.size
    return np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR), np.uint8)


def _warped(pixels: Grey, covered: Box, area: Box, width: int, height: int, border: int = cv2.BORDER_REPLICATE) -> Grey:
    """`area` at width x height, out of pixels that cover `covered`."""
    wanted = covered.width * width / area.width, covered.height * height / area.height
    if wanted[0] < 0.7 * pixels.shape[1] or wanted[1] < 0.7 * pixels.shape[0]:  # interpolation alone would alias
        pixels = resized(pixels, min(wanted[0], pixels.shape[1]), min(wanted[1], pixels.shape[0]))
    across, down = pixels.shape[1] / covered.width, pixels.shape[0] / covered.height
    step_x, step_y = area.width / width * across, area.height / height * down
    matrix = np.array(
        [
            [step_x, 0, (area.x - covered.x) * across + (step_x - 1) / 2],
            [0, step_y, (area.y - covered.y) * down + (step_y - 1) / 2],
        ]
    )
    flags = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
    return np.asarray(cv2.warpAffine(pixels, matrix, (width, height), flags=flags, borderMode=border), np.uint8)


def _plausible_spacing(image: Image) -> tuple[float, float]:
    """The image's spacing, unless it has none or one that no mammogram can have, such as a scanner's default of 1."""
    height, width = image.pixels.shape
    if image.spacing:
        across, down = image.spacing
        if min(across, down) >= 0.01 and width * across <= 2.5 * FILM_MM and height * down <= 2.5 * FILM_MM:
            return across, down
    guess = min(FILM_MM / max(width, height), 0.5)
    return guess, guess
