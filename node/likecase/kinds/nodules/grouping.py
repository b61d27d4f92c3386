"""Tells which drawings on CT slices mark one nodule: several readers', or one reader's on several slices."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from likecase.cases import Drawing, Side
from likecase.storage.instances import StoredInstance

WHOLE_CHEST_MM = 250
"""A slice this wide shows both lungs, so its middle is near the midline."""
MIDLINE_MM = 15


@dataclass(frozen=True, eq=False)
class DrawnSlice:
    """A drawing with the slice that it lies on."""

    drawing: Drawing
    image: StoredInstance
    uid: str = ""
    """The object that holds the drawing."""

    @property
    def size_mm(self) -> float | None:
        return self.drawing.size_mm(self.image.instance.spacing)

    @property
    def measured_mm(self) -> float | None:
        """The nodule's size by a ruler or an outline. A box or an ellipse is often drawn loosely, and gives none."""
        return self.size_mm if self.drawing.shape in ("ruler", "axes", "outline", "segmentation") else None

    @property
    def area(self) -> float:
        return self.drawing.box.width * self.drawing.box.height * math.prod(self.image.instance.spacing or (1, 1))

    def _in_patient(self, point: tuple[float, float]) -> np.ndarray | None:
        planes = self.image.instance.planes[self.drawing.frame :]
        if not (planes and planes[0].spacing):
            return None
        return planes[0].position + (np.subtract(point, 0.5) * planes[0].spacing) @ np.reshape(
            planes[0].orientation, (2, 3)
        )

    @cached_property
    def centre(self) -> np.ndarray | None:
        """Its centre in the patient's coordinates, if the slice says where it lies."""
        return self._in_patient(self.drawing.box.centre)

    @property
    def side(self) -> Side:
        """The lung that it lies in, unless it is near the midline."""
        image = self.image.instance
        middle = self._in_patient((image.size[0] / 2, image.size[1] / 2))
        if self.centre is None or middle is None or not image.spacing:
            return ""
        leftwards = self.centre[0] - (middle[0] if image.size[0] * image.spacing[0] >= WHOLE_CHEST_MM else 0)
        return "" if abs(leftwards) < MIDLINE_MM else "L" if leftwards > 0 else "R"

    def is_same_nodule(self, other: "DrawnSlice") -> bool:
        mine, theirs = self.drawing, other.drawing
        # A small nodule may lie inside the box around a large area, so each must hold the other's centre.
        overlaps = mine.box.holds(theirs.box.centre) and theirs.box.holds(mine.box.centre)
        if mine.image_uid == theirs.image_uid:
            if mine.frame == theirs.frame:
                return overlaps
        elif overlaps and {mine.image_uid, *mine.other_images} & {theirs.image_uid, *theirs.other_images}:
            return True
        if self.centre is None or other.centre is None or self._frame_of_reference != other._frame_of_reference:
            return False
        sizes, apart = (self.size_mm or 0, other.size_mm or 0), self.centre - other.centre
        return math.hypot(*apart[:2]) <= min(sizes) / 2 and abs(apart[2]) <= max(sizes) / 2

    @property
    def _frame_of_reference(self) -> tuple[str, str]:
        return self.image.instance.study_uid, self.image.instance.planes[0].frame_of_reference


def by_nodule(drawn: Iterable[DrawnSlice]) -> list[list[DrawnSlice]]:
    """The drawings of each nodule. Nodules and their drawings keep the order given."""
    order = {one: place for place, one in enumerate(drawn)}
    groups: list[list[DrawnSlice]] = []
    for one in order:
        joined = [group for group in groups if any(map(one.is_same_nodule, group))]
        merged = sorted([one, *(member for group in joined for member in group)], key=order.__getitem__)
        groups = [*(group for group in groups if group not in joined), merged]
    return sorted(groups, key=lambda group: order[group[0]])


def largest(group: Iterable[DrawnSlice]) -> DrawnSlice:
    """The drawing on the slice where the nodule is largest. Of equals, the last."""
    return max(reversed(list(group)), key=lambda one: one.area)
