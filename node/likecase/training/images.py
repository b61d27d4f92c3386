"""The training set in memory: each breast cut out at one scale, with its labelled regions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from likecase.cases import Box, Region
from likecase.mammo.breast import Grey
from likecase.mammo.patches import Mammogram

MM = 0.2


@dataclass(frozen=True, eq=False)
class TrainingImage:
    """One breast at MM a pixel. Its regions' boxes are in millimetres from its top left corner."""

    pixels: Grey
    regions: tuple[Region, ...]

    @classmethod
    def of(cls, mammogram: Mammogram, regions: Sequence[Region]) -> "TrainingImage":
        pixels, (left, top) = mammogram.whole_breast(MM)
        boxes = [mammogram.in_mm(region.box) for region in regions]
        moved = [Box(box.x - left, box.y - top, box.width, box.height) for box in boxes]
        return cls(pixels, tuple(replace(region, box=box) for region, box in zip(regions, moved, strict=True)))

    @property
    def masses(self) -> list[Region]:
        return [region for region in self.regions if region.label == "mass"]

    def is_far_from_masses(self, point: tuple[float, float]) -> bool:
        """Whether a point is well away from every mass."""
        return all(
            max(abs(point[0] - mass.box.centre[0]), abs(point[1] - mass.box.centre[1]))
            > 0.6 * max(mass.box.width, mass.box.height) + 6
            for mass in self.masses
        )
